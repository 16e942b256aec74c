// Labelling a blind sheet, an item at a time. Its labels are kept in the browser, and saved as CSV.

const byId = (id) => document.getElementById(id);

class LabelSheet {
  constructor({ name, fileName, columns, cells, labelColumns, choices }) {
    const rows = cells.map((row) => Object.fromEntries(row.map((cell, at) => [columns[at], cell])));
    Object.assign(this, { name, fileName, rows, labelColumns, choices });
    this.asksWinner = labelColumns[0] === "winner";
    this.hasUnsaved = false;
    this.isKept = withStorage((storage) => (storage.setItem(name, ""), true));
    byId("not-kept").hidden = this.isKept;
    this.restore();
    this.goTo(Math.max(this.findUnlabelled(-1), 0));

    byId("previous").onclick = () => this.goTo(this.place - 1);
    byId("next").onclick = () => this.goTo(this.place + 1);
    byId("save").onclick = () => this.save();
    addEventListener("keydown", (event) => this.press(event));
    // Another tab may be labelling the same sheet.
    addEventListener("storage", () => (this.restore(), this.showLabels()));
    addEventListener("beforeunload", (event) => {
      if (this.hasUnsaved && !this.isKept) event.preventDefault();
    });
  }

  get row() {
    return this.rows[this.place];
  }

  /** The columns that a row needs filled. Versions that gave the same output share one. */
  columnsOf(row) {
    return this.labelColumns.filter((_, side) => row[`output_${side + 1}`] !== null);
  }

  isLabelled(row) {
    return this.columnsOf(row).every((column) => row[column]);
  }

  /** The first unlabelled item after this place, going round; -1 if there is none. */
  findUnlabelled(after) {
    const later = this.rows.findIndex((row, place) => place > after && !this.isLabelled(row));
    return later < 0 ? this.rows.findIndex((row) => !this.isLabelled(row)) : later;
  }

  restore() {
    if (!this.isKept) return;
    for (const row of this.rows)
      for (const column of this.labelColumns)
        row[column] = localStorage.getItem(`${this.name} ${row.key} ${column}`) || null;
  }

  write(label) {
    const column = this.labelColumns[this.side];
    const key = `${this.name} ${this.row.key} ${column}`;
    this.row[column] = label;
    this.hasUnsaved = true;
    this.isKept &&= withStorage((storage) => (storage.setItem(key, label ?? ""), true));
    byId("not-kept").hidden = this.isKept;
  }

  choose(side, label) {
    const wasLabelled = this.isLabelled(this.row);
    this.side = side;
    this.write(label);
    const open = this.columnsOf(this.row).findIndex((column) => !this.row[column]);
    const next = this.findUnlabelled(this.place);
    // A correction stays in view, so that the item's other labels can be changed too.
    if (open < 0 && !wasLabelled && next >= 0) {
      this.cameFrom = { place: this.place, to: next };
      return this.goTo(next);
    }
    if (open < 0 && !wasLabelled) scrollTo(0, 0);
    if (open >= 0) this.moveTo(open);
    else this.showLabels();
  }

  /** Clears the item's last label or, if it has none, goes back to the one given just before. */
  takeBack() {
    const findLast = () => this.columnsOf(this.row).findLastIndex((column) => this.row[column]);
    if (findLast() < 0)
      this.goTo(this.cameFrom?.to === this.place ? this.cameFrom.place : this.place - 1);
    this.side = Math.max(findLast(), 0);
    this.write(null);
    this.showLabels();
  }

  press(event) {
    const key = event.key.toLowerCase();
    const isForControl = key === " " && event.target.matches("button, summary");
    if (event.ctrlKey || event.metaKey || event.altKey || isForControl) return;
    const choice = this.choices.find((each) => each.key === key);
    const actions = {
      arrowleft: () => this.goTo(this.place - 1),
      arrowright: () => this.goTo(this.place + 1),
      backspace: () => this.takeBack(),
      u: () => this.goTo(this.findUnlabelled(this.place)),
      s: () => this.save(),
    };
    if (!this.asksWinner)
      actions[" "] = () => this.moveTo((this.side + 1) % this.columnsOf(this.row).length);
    const act = choice ? () => this.choose(this.side, choice.label) : actions[key];
    if (!act) return;
    event.preventDefault();
    // A key that is held down must not label outputs that nobody has read.
    if (!event.repeat || key.startsWith("arrow")) act();
  }

  moveTo(side) {
    this.side = side;
    this.showLabels();
    byId("outputs").children[side].scrollIntoView({ block: "nearest" });
  }

  goTo(place) {
    if (!this.rows[place]) return;
    this.place = place;
    const open = this.columnsOf(this.row).findIndex((column) => !this.row[column]);
    this.side = Math.max(open, 0);
    this.showItem();
    this.showLabels();
    scrollTo(0, 0);
  }

  showItem() {
    const { key, ...cells } = this.row;
    const given = Object.entries(cells).filter(([, text]) => text !== null);
    const outputs = given.filter(([name]) => /^output_\d+$/.test(name)).map(([, text]) => text);
    const isOfSide = (name) => /_\d+$/.test(name) || name === "winner";
    const text = (content) => el("div", { class: "text" }, content);
    const asked = given.filter(([name]) => !isOfSide(name) && (name !== "id" || !cells.input));
    byId("asked").replaceChildren(
      el("dl", {}, ...asked.map(([name, cell]) => [el("dt", {}, name), el("dd", {}, text(cell))])),
    );

    const found = outputs.length === 2 && differences(...outputs);
    const ranges = found && found.shared >= LEAST_SHARED ? found.ranges : [];
    const card = (output, side) => {
      const own = given.filter(
        ([name]) => name.endsWith(`_${side + 1}`) && !/^(output|label)_\d+$/.test(name),
      );
      const title = `Output ${side + 1}`;
      return el(
        "section",
        { class: "card" },
        el("h2", {}, title),
        text(ranges[side] ? marked(output, [["span", "differs", ranges[side]]]) : output),
        own.map(([name, cell]) =>
          el(
            "details",
            { open: "" },
            el("summary", {}, `Its ${name.replace(/_\d+$/, "")}`),
            text(cell),
          ),
        ),
        !this.asksWinner &&
          el("div", { class: "choices", role: "group", "aria-label": title }, this.buttons(side)),
      );
    };
    byId("outputs").replaceChildren(...outputs.map(card));
    if (this.asksWinner) byId("winner").replaceChildren(...this.buttons(0));
  }

  buttons(side) {
    return this.choices.map(({ label, text, key }) =>
      el(
        "button",
        { type: "button", value: label, "data-side": side, click: () => this.choose(side, label) },
        text,
        key !== text && el("kbd", { "aria-hidden": "true" }, key.toUpperCase()),
      ),
    );
  }

  showLabels() {
    for (const button of document.querySelectorAll(".choices button"))
      button.ariaPressed = this.row[this.labelColumns[button.dataset.side]] === button.value;
    if (!this.asksWinner)
      [...byId("outputs").children].forEach((card, side) => (card.ariaCurrent = side === this.side));
    const [done, total] = [this.rows.filter((row) => this.isLabelled(row)).length, this.rows.length];
    Object.assign(document.querySelector("progress"), { max: total, value: done });
    byId("position").textContent = `${NUMBERS.format(this.place + 1)} of ${NUMBERS.format(total)}`;
    byId("tally").textContent = `${NUMBERS.format(done)} labelled`;
    byId("finished").hidden = done < total;
    byId("previous").disabled = this.place === 0;
    byId("next").disabled = this.place === total - 1;
  }

  save() {
    const columns = ["id", ...this.labelColumns, "key"];
    saveCsv(this.fileName, [
      csvLine(columns),
      ...this.rows.map((row) => csvLine(columns.map((column) => row[column]))),
    ]);
    this.hasUnsaved = false;
    byId("tally").textContent = `Saved as ${this.fileName}`;
  }
}

addEventListener("DOMContentLoaded", () => new LabelSheet(JSON.parse(byId("sheet").textContent)));
