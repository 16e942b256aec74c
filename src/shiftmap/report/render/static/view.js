// What the browser shows, and its address: #items?f.FACET=VALUE&q=TEXT&sort=COLUMN&item=ID
// Where several rows share an id, `of.COLUMN=VALUE` tells them apart.

function viewAt(address) {
  const match = address.match(/^#items(?:\?(.*))?$/);
  if (!match) return null;
  const pairs = new URLSearchParams(match[1]);
  const filters = new Map();
  const item = pairs.has("item") ? [["id", pairs.get("item")]] : null;
  for (const [name, value] of pairs) {
    if (name.startsWith("f.")) filters.set(name.slice(2), pairs.getAll(name));
    if (name.startsWith("of.")) item?.push([name.slice(3), value]);
  }
  return { filters, query: pairs.get("q") ?? "", order: pairs.get("sort") ?? "", item };
}

function addressOf({ filters, query, order, item }) {
  const pairs = new URLSearchParams();
  for (const [facet, values] of filters)
    for (const value of values) pairs.append(`f.${facet}`, value);
  if (query) pairs.set("q", query);
  if (order) pairs.set("sort", order);
  for (const [name, value] of item ?? []) pairs.set(name === "id" ? "item" : `of.${name}`, value);
  return `#items?${pairs}`.replace(/\?$/, "");
}

// A notebook's frame has no address of its own.
const HAS_ADDRESS = location.protocol !== "about:";

function remember(view, { asNewPage = !viewAt(location.hash) } = {}) {
  if (HAS_ADDRESS) history[asNewPage ? "pushState" : "replaceState"](null, "", addressOf(view));
}
