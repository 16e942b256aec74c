// The evidence as packing.py wrote it: columns in memory, and text opened a chunk at a time.

const MOST_OPEN_CHUNKS = 80;
const SIDES = ["a", "b"];
const BETWEEN_REPEATS = "\n---\n";
const ALPHABET = new Intl.Collator("en", { numeric: true });

async function unpacked(base64) {
  const bytes =
    Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

class Items {
  static async open(root) {
    const parts = root.querySelector("[data-index]").textContent.split(" ");
    return new Items(root, ...(await Promise.all(parts.map(unpacked))));
  }

  constructor(root, [head, ...columns], places) {
    this.root = root;
    this.labels = head.labels;
    this.sides = SIDES.slice(0, head.labels.length);
    this.facets = head.facets;
    this.labelFacet = head.labelFacet;
    this.searchedColumns = ["id", "variant", ...head.tags];
    // Rows past `listed` each stand for a number of items that the page leaves out.
    this.listed = head.listed;
    this.standIns = head.standIns;
    this.implied = head.implied;
    this.titles = new Map(Object.entries(head.titles));
    this.scores = new Map(head.scores.map(([score, text, tone]) => [score, { text, tone }]));
    this.badges = new Map(head.badges.map(([facet, tones]) => [facet, new Map(tones)]));
    this.columns = new Map(columns.map((column) => [column.name, column]));

    this.chunkRows = [];
    this.chunkOf = new Int32Array(this.listed).fill(-1);
    this.placeInChunk = new Int32Array(this.listed);
    let start = 0;
    places.sizes.forEach((size, chunk) => {
      this.chunkRows.push(places.rows.slice(start, (start += size)));
      this.chunkRows[chunk].forEach((row, place) => {
        this.chunkOf[row] = chunk;
        this.placeInChunk[row] = place;
      });
    });
    this.openChunks = new Map();
  }

  cell(name, row) {
    const column = this.columns.get(name);
    return (column?.cells ? column.cells[row] : column?.values[column.codes[row]]) ?? null;
  }

  /** The values that a cell stands for: an answer or a flag can differ between repeats. */
  valuesIn(name, cell) {
    if (cell === null) return [];
    return /^(answer|flag)_[ab]$/.test(name) ? cell.split(BETWEEN_REPEATS) : [cell];
  }

  /** The columns and values that tell a row from all others, whatever their order. */
  identify(row) {
    const cells = ["id", "variant", this.labelFacet].map((name) => [name, this.cell(name, row)]);
    return cells.filter(([name, cell]) => cell || name === "id");
  }

  title(name) {
    if (this.titles.has(name)) return this.titles.get(name);
    const [, stem, side] = name.match(/^(score|answer|flag)_([ab])$/) ?? [];
    const words = (stem ?? name).replace(/^tag:/, "").replaceAll("_", " ");
    const whose = side && this.sides.length > 1 ? ` of ${this.labels[SIDES.indexOf(side)]}` : "";
    return words.charAt(0).toUpperCase() + words.slice(1) + whose;
  }

  /** Among several versions or targets, each row names its own last side. */
  label(side, row) {
    return (side === this.sides.length - 1 && this.cell(this.labelFacet, row)) || this.labels[side];
  }

  weight(row) {
    return row < this.listed ? 1 : this.standIns[row - this.listed];
  }

  /** An item's text, or null if the page leaves it out. */
  async text(row) {
    const chunk = this.chunkOf[row];
    return chunk < 0 ? null : (await this.chunk(chunk))[this.placeInChunk[row]];
  }

  chunk(number) {
    const opening = this.openChunks.get(number) ?? this.openChunk(number);
    this.openChunks.delete(number);
    this.openChunks.set(number, opening);
    if (this.openChunks.size > MOST_OPEN_CHUNKS)
      this.openChunks.delete(this.openChunks.keys().next().value);
    return opening;
  }

  async openChunk(number) {
    // A chunk is whole once the element after it has been parsed.
    const find = () =>
      this.root.querySelector(`[data-chunk="${number}"] + wbr`)?.previousElementSibling;
    while (!find() && document.readyState === "loading")
      await new Promise((wake) => setTimeout(wake, 10));
    if (!find()) throw new Error("this file is cut short");
    return unpacked(find().textContent);
  }

  /** Calls `visit(row, text)` for every item that has text, until `stopped()`. */
  async eachText(visit, stopped = () => false) {
    for (const [number, rows] of this.chunkRows.entries()) {
      if (stopped()) return;
      const texts = await this.chunk(number);
      rows.forEach((row, place) => visit(row, texts[place]));
    }
  }

  /** For each listed row, whether any of the user's or the models' text matches. */
  async search(pattern, stopped) {
    const hits = new Uint8Array(this.listed);
    for (const { name, cells, values, codes } of this.columns.values()) {
      if (!this.searchedColumns.includes(name)) continue;
      const found = (cells ?? values).map((cell) => hasMatch([cell], pattern));
      for (let row = 0; row < this.listed; row++) hits[row] ||= found[cells ? row : codes[row]];
    }
    const isFound = (text) =>
      hasMatch([text.input, text.input_b, text.expected, text.note], pattern) ||
      this.sides.some((side) => repeatsOf(text, side).some((repeat) => isFoundIn(repeat, pattern)));
    await this.eachText((row, text) => (hits[row] ||= isFound(text)), stopped);
    return hits;
  }

  /** The rows, stand-ins included, that pass each filter and are among the search's hits. */
  select(filters, hits) {
    let rows = Array.from({ length: this.listed + this.standIns.length }, (_, row) => row);
    if (hits) rows = rows.filter((row) => hits[row]);
    for (const [name, values] of filters) {
      const isWanted = (cell) => this.valuesIn(name, cell).some((value) => values.includes(value));
      const wanted = new Set([
        ...values,
        ...(this.columns.get(name)?.values?.filter(isWanted) ?? []),
      ]);
      rows = rows.filter((row) => wanted.has(this.cell(name, row)));
    }
    return rows;
  }

  /** `order` is a column's name, after a minus sign for descending. Blanks come last. */
  sorted(rows, order) {
    const [name, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
    if (!this.columns.has(name)) return rows;
    const compare = (x, y) => (typeof x === "number" ? x - y : ALPHABET.compare(x, y));
    const keyed = rows.map((row) => [this.cell(name, row), row]);
    keyed.sort(([x], [y]) =>
      x === null || y === null ? (x === null) - (y === null) : sign * compare(x, y),
    );
    return keyed.map(([, row]) => row);
  }
}
