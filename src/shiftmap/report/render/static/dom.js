// Building elements. Text only ever becomes a text node, never markup.

// The characters that core/text.py spells out, but for the carriage return of a Windows line end.
const UNPRINTABLE = /([\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n))/;
// Past this many in one text boxes would stall the page, so each run becomes one \ufffd.
const MOST_BOXES = 500;

const NUMBERS = new Intl.NumberFormat("en", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

function printable(text) {
  const parts = text.split(UNPRINTABLE);
  if (parts.length === 1) return text;
  const spelt = (part) => `\\u${part.charCodeAt(0).toString(16).padStart(4, "0")}`;
  if (parts.length > 2 * MOST_BOXES)
    return text.replace(new RegExp(`${UNPRINTABLE.source}+`, "g"), "\ufffd");
  const fragment = document.createDocumentFragment();
  fragment.append(
    ...parts.map((part, at) => (at % 2 ? el("span", { class: "spelt" }, spelt(part)) : part)),
  );
  return fragment;
}

/** The start of a text, on one line. */
function clipped(text, className = "") {
  return el(
    "bdi",
    { class: `clipped ${className}` },
    text.trimStart().slice(0, 200).replace(/\s+/g, " "),
  );
}

function counted(amount, noun) {
  return `${NUMBERS.format(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Unlike scrollIntoView, this leaves a notebook around the report where it is. */
function scrollWindowTo(element, gap = 0) {
  window.scrollTo(0, window.scrollY + element.getBoundingClientRect().top - gap);
}

function reveal(child, scroller) {
  const above = child.offsetTop - scroller.scrollTop;
  const below = above + child.offsetHeight - scroller.clientHeight;
  if (above < 0) scroller.scrollTop += above;
  else if (below > 0) scroller.scrollTop += Math.min(below, above);
}
