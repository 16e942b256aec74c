// The item browser: keeps the list, the filters and the open item in step with the view.

const PAGE_ROWS = 50;
const TYPING_PAUSE = 150;
const STEPS = { j: 1, k: -1 };
const LIST_STEPS = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: PAGE_ROWS,
  PageUp: -PAGE_ROWS,
  End: Infinity,
  Home: -Infinity,
};

class Browser {
  constructor(root, items) {
    Object.assign(this, {
      root,
      items,
      rows: [],
      place: 0,
      hits: null,
      searched: "",
      origin: null,
      listAddress: null, // where Back leads from an item that covers the list
    });
    for (const name of ["status", "panes", "list", "range"])
      this[name] = root.querySelector(`.${name}`);
    this.panes.classList.toggle("one-sided", items.sides.length === 1);
    this.search = root.querySelector("[name=search]");
    this.sort = root.querySelector("[name=sort]");
    this.filters = new Filters(root.querySelector(".filters"), items, this);
    this.detail = new Detail(root.querySelector(".detail"), items);
    this.sort.append(...this.orders().map(([value, text]) => el("option", { value }, text)));
    this.listen();
    const linked = viewAt(location.hash);
    if (linked) this.go(linked);
    else this.show(viewAt("#items"));
  }

  orders() {
    const numeric = [...this.items.columns.values()].filter((column) =>
      column.cells?.some((cell) => typeof cell === "number"),
    );
    const both = ({ name }) => [
      [name, `${this.items.title(name)}, lowest first`],
      [`-${name}`, `${this.items.title(name)}, highest first`],
    ];
    const facets = this.items.facets.filter(
      (name) => this.items.columns.get(name)?.values?.length > 1,
    );
    return [
      ["", "Most telling first"],
      ["id", "Id"],
      ...numeric.flatMap(both),
      ...facets.map((name) => [name, this.items.title(name)]),
    ];
  }

  listen() {
    const actions = {
      return: () => this.leave(),
      download: () => this.download().catch((error) => this.fail(error)),
      close: () => this.close(),
      previous: () => this.choose(this.place - 1),
      next: () => this.choose(this.place + 1),
      "previous-page": () => this.choose(this.first - PAGE_ROWS),
      "next-page": () => this.choose(this.first + PAGE_ROWS),
    };
    for (const [name, action] of Object.entries(actions))
      this.button(name).addEventListener("click", action);
    this.sort.addEventListener("change", () => this.change({ order: this.sort.value }));
    this.search.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.change(), TYPING_PAUSE);
    });
    document.addEventListener("click", (event) => {
      const link = event.target.closest('a[href^="#items"]');
      if (!link || !this.root.isConnected || event.ctrlKey || event.metaKey || event.shiftKey)
        return;
      event.preventDefault();
      const view = viewAt(link.getAttribute("href"));
      this.origin = link;
      remember(view, { asNewPage: true });
      this.go(view);
    });
    window.addEventListener("hashchange", () => {
      const view = viewAt(location.hash);
      if (!this.root.isConnected) return;
      if (!view || location.hash === this.listAddress) this.uncover();
      else this.go(view);
    });
    document.addEventListener("keydown", (event) => this.root.isConnected && this.press(event));
  }

  button(name) {
    return this.root.querySelector(`[data-do="${name}"]`);
  }

  press(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const typing = target.matches("input:not([type=checkbox]), select, textarea");
    const step = (target === this.list && LIST_STEPS[key]) || (!typing && STEPS[key]);
    if (step) {
      if (this.root.getBoundingClientRect().top > window.innerHeight / 2) scrollWindowTo(this.root);
      this.choose(this.place + step);
    } else if (key === "/" && !typing) {
      scrollWindowTo(this.root);
      this.search.select();
    } else if (target === this.search && (key === "Enter" || key === "ArrowDown"))
      this.list.focus({ preventScroll: true });
    else if (target === this.list && key === "Enter") this.open();
    else if (key === "Escape" && this.panes.contains(target)) this.close();
    else return;
    event.preventDefault();
  }

  /** Shows a view that was linked to, and brings it on screen. */
  go(view) {
    this.listAddress = null;
    this.panes.classList.toggle("opened", view.item !== null);
    scrollWindowTo(this.root);
    this.list.focus({ preventScroll: true });
    this.show(view);
  }

  leave() {
    if (this.origin) scrollWindowTo(this.origin, window.innerHeight / 3);
    else window.scrollTo(0, 0);
    this.origin?.focus({ preventScroll: true });
  }

  // On a narrow screen the item takes the list's place, as a page that Back leaves.
  open() {
    this.panes.classList.add("opened");
    if (this.list.offsetParent) return;
    if (HAS_ADDRESS) {
      clearTimeout(this.stepping);
      if (viewAt(location.hash)) remember({ ...this.view, item: null });
      this.listAddress = location.hash;
      this.view.item = this.items.identify(this.rows[this.place]);
      remember(this.view, { asNewPage: true });
    }
    this.draw(this.place);
    scrollWindowTo(this.panes, 8);
    this.button("close").focus({ preventScroll: true });
  }

  close() {
    if (this.listAddress !== null) return history.back();
    if (!this.list.offsetParent) remember({ ...this.view, item: null });
    this.uncover();
  }

  uncover() {
    const covered = !this.list.offsetParent;
    clearTimeout(this.stepping);
    this.listAddress = null;
    this.panes.classList.remove("opened");
    this.list.focus({ preventScroll: true });
    const chosen = this.list.children[this.place - this.first];
    if (covered && chosen) scrollWindowTo(chosen, window.innerHeight / 3);
  }

  change(parts) {
    const view = { ...this.view, query: this.search.value, item: null, ...parts };
    clearTimeout(this.typing);
    this.listAddress = null;
    this.panes.classList.remove("opened");
    remember(view);
    this.show(view);
  }

  /** Saves the view that was asked for last, once any search for it has ended. */
  async download() {
    if (this.search.value !== this.view.query) this.change();
    for (let awaited; awaited !== this.showing;) await (awaited = this.showing);
    if (this.searched === this.view.query) await downloadCsv(this.items, this.rows);
  }

  show(view) {
    this.showing = this.fill(view);
  }

  async fill(view) {
    const { items } = this;
    const stale = () => this.view !== view;
    this.view = view;
    this.root.setAttribute("aria-busy", "true");
    if (this.search.value !== view.query) this.search.value = view.query;
    this.sort.value = view.order;
    this.filters.show(view);
    if (view.query !== this.searched) {
      const pattern = searchPattern(view.query);
      this.status.textContent = "Searching…";
      const hits =
        pattern && (await items.search(pattern, stale).catch((error) => this.fail(error)));
      if (stale() || hits === undefined) return;
      Object.assign(this, { hits, searched: view.query });
    }
    const selected = items.select(view.filters, this.hits);
    this.rows = items.sorted(
      selected.filter((row) => row < items.listed),
      view.order,
    );
    const isLinked = (row) =>
      view.item.every(([name, cell]) => `${items.cell(name, row)}` === cell);
    const place = view.item ? this.rows.findIndex(isLinked) : 0;
    this.status.textContent =
      this.summary(selected.reduce((sum, row) => sum + items.weight(row), 0)) +
      (place < 0 ? "; the linked item is not among them" : "");
    this.first = null;
    await this.draw(Math.max(place, 0));
  }

  summary(amount) {
    const { items, rows } = this;
    const total = Number(this.root.dataset.items);
    const parts = [
      amount === total
        ? counted(total, "item")
        : `${NUMBERS.format(amount)} of ${counted(total, "item")}`,
    ];
    if (rows.length === amount && items.columns.has("variant")) {
      const cases = new Set(rows.map((row) => items.cell("id", row)));
      parts.push(`variants of ${counted(cases.size, "case")}`);
    }
    const withText = items.chunkRows.reduce((sum, chunk) => sum + chunk.length, 0);
    if (rows.length < amount) parts.push(`${NUMBERS.format(rows.length)} of them are listed here`);
    else if (items.listed < total && !items.standIns.length)
      parts.push("only listed items are counted");
    if (this.hits && withText < total)
      parts.push(`searched the text of ${NUMBERS.format(withText)}`);
    return parts.join("; ");
  }

  choose(wanted) {
    if (!this.rows.length) return;
    const place = Math.min(Math.max(wanted, 0), this.rows.length - 1);
    this.view.item = this.items.identify(this.rows[place]);
    // Browsers limit how often an address may change, and a held key repeats faster.
    clearTimeout(this.stepping);
    this.stepping = setTimeout(() => remember(this.view), TYPING_PAUSE);
    this.draw(place);
  }

  async draw(place) {
    const { items, list } = this;
    const drawing = (this.drawing = Symbol());
    const first = place - (place % PAGE_ROWS);
    const rows = this.rows.slice(first, first + PAGE_ROWS);
    this.place = place;
    const texts = await Promise.all(rows.map((row) => items.text(row))).catch((error) =>
      this.fail(error),
    );
    if (drawing !== this.drawing || !texts) return;
    if (first !== this.first) this.drawPage(first, rows, texts);

    const chosen = list.children[place - first];
    for (const option of list.children) option.setAttribute("aria-selected", option === chosen);
    list.setAttribute("aria-activedescendant", chosen?.id ?? "");
    this.button("previous").disabled = place === 0;
    this.button("next").disabled = place >= this.rows.length - 1;
    if (chosen) {
      reveal(chosen, list);
      this.detail.show(rows[place - first], texts[place - first], searchPattern(this.view.query));
    } else this.detail.showNone();
    this.root.setAttribute("aria-busy", this.searched !== this.view.query);
  }

  drawPage(first, rows, texts) {
    const option = (row, at) => {
      const click = () => {
        this.choose(first + at);
        this.open();
      };
      return el(
        "li",
        { role: "option", id: `item-${row}`, click },
        listRow(this.items, row, texts[at]),
      );
    };
    this.first = first;
    this.list.replaceChildren(...rows.map(option));
    this.list.scrollTop = 0;
    const [from, to, all] = [first + 1, first + rows.length, this.rows.length].map(NUMBERS.format);
    this.range.textContent = rows.length ? `${from}–${to} of ${all}` : "No items match";
    this.button("previous-page").disabled = first === 0;
    this.button("next-page").disabled = first + PAGE_ROWS >= this.rows.length;
    this.button("download").disabled = !rows.length;
  }

  fail(error) {
    this.status.textContent = `The items cannot be opened: ${error.message}.`;
  }
}
