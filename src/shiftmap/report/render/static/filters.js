// A menu of values for each facet.

const MOST_MENU_VALUES = 200;
const LONG_MENU = 12;

class Filters {
  /** `browser` has the view and the search's hits, and is told of each change. */
  constructor(root, items, browser) {
    Object.assign(this, { root, items, browser, menus: new Map() });
    this.clear = el("button", { type: "button", class: "quiet" }, "Clear");
    this.clear.addEventListener("click", () => browser.change({ filters: new Map(), query: "" }));
    root.append(this.clear);
    const open = () => root.querySelector("details[open]");
    document.addEventListener("click", (event) => {
      if (!event.composedPath().includes(open())) open()?.removeAttribute("open");
    });
    root.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      open()?.querySelector("summary").focus();
      open()?.removeAttribute("open");
    });
  }

  show({ filters, query }) {
    for (const facet of new Set([...this.items.facets, ...filters.keys(), ...this.menus.keys()])) {
      if (!this.menus.has(facet)) this.add(facet);
      const { menu, dividing } = this.menus.get(facet);
      const chosen = filters.get(facet);
      const title = this.items.title(facet);
      menu.hidden = !chosen && !dividing;
      menu.classList.toggle("active", Boolean(chosen));
      menu.firstChild.replaceChildren(clipped(chosen ? `${title}: ${chosen.join(", ")}` : title));
    }
    this.clear.hidden = !filters.size && !query;
  }

  add(facet) {
    const { values = [], codes = [] } = this.items.columns.get(facet) ?? {};
    const menu = el("details", { class: "filter", name: "filter" }, el("summary"), el("div"));
    menu.firstChild.addEventListener("click", () => menu.open || this.fill(facet, menu));
    this.menus.set(facet, {
      menu,
      dividing: values.length > 1 || (values.length && codes.includes(null)),
    });
    this.clear.before(menu);
  }

  /** Each value with the number of items that it has under the other filters. */
  fill(facet, menu) {
    const { items, browser } = this;
    const chosen = () => browser.view.filters.get(facet) ?? [];
    const cells = items.columns.get(facet)?.values ?? [];
    const values = [
      ...new Set([...cells.flatMap((cell) => items.valuesIn(facet, cell)), ...chosen()]),
    ];
    const counts = new Map();
    const others = [...browser.view.filters].filter(([name]) => name !== facet);
    for (const row of items.select(others, browser.hits))
      for (const value of items.valuesIn(facet, items.cell(facet, row)))
        counts.set(value, (counts.get(value) ?? 0) + items.weight(row));
    if (!items.badges.has(facet)) values.sort(ALPHABET.compare);

    const choose = (value, checked) => {
      const filters = new Map(browser.view.filters);
      const now = checked ? [...chosen(), value] : chosen().filter((other) => other !== value);
      if (now.length) filters.set(facet, now);
      else filters.delete(facet);
      browser.change({ filters });
    };
    const option = (value) => {
      const box = el("input", { type: "checkbox", change: () => choose(value, box.checked) });
      box.checked = chosen().includes(value);
      const amount = el("span", { class: "count" }, NUMBERS.format(counts.get(value) ?? 0));
      return el("label", {}, box, el("bdi", {}, value.slice(0, 200) || "(blank)"), amount);
    };
    const options = el("div");
    const list = (query) => {
      const pattern = searchPattern(query);
      const found = values.filter((value) => pattern?.test(value) ?? true);
      const shown = found.filter((value, at) => at < MOST_MENU_VALUES || chosen().includes(value));
      const more = found.length - shown.length;
      options.replaceChildren(...shown.map(option));
      if (more)
        options.append(
          el("p", { class: "hint" }, `${counted(more, "more value")}: type to find one.`),
        );
    };
    list("");
    const finder = { type: "search", placeholder: "Find a value", "aria-label": "Find a value" };
    const leftward = menu.getBoundingClientRect().left > window.innerWidth / 2;
    menu.lastChild.replaceWith(
      el(
        "div",
        {
          class: leftward ? "menu leftward" : "menu",
          role: "group",
          "aria-label": items.title(facet),
        },
        values.length > LONG_MENU &&
          el("input", { ...finder, input: (event) => list(event.target.value) }),
        options,
      ),
    );
  }
}
