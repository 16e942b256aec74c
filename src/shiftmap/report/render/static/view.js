// What the browser shows, and its address: #items?f.FACET=VALUE&q=TEXT&sort=COLUMN&item=ROW

function viewAt(address) {
  const match = address.match(/^#items(?:\?(.*))?$/);
  if (!match) return null;
  const pairs = new URLSearchParams(match[1]);
  const filters = new Map();
  for (const name of pairs.keys())
    if (name.startsWith("f.")) filters.set(name.slice(2), pairs.getAll(name));
  const row = /^\d+$/.test(pairs.get("item")) ? Number(pairs.get("item")) : null;
  return { filters, query: pairs.get("q") ?? "", order: pairs.get("sort") ?? "", row };
}

function addressOf({ filters, query, order, row }) {
  const pairs = new URLSearchParams();
  for (const [facet, values] of filters)
    for (const value of values) pairs.append(`f.${facet}`, value);
  if (query) pairs.set("q", query);
  if (order) pairs.set("sort", order);
  if (row !== null) pairs.set("item", row);
  return `#items?${pairs}`.replace(/\?$/, "");
}

function remember(view, { asNewPage }) {
  // A notebook's frame has no address of its own.
  if (location.protocol === "about:") return;
  history[asNewPage ? "pushState" : "replaceState"](null, "", addressOf(view));
}
