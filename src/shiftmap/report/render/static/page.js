// The page around the browser: the theme, the readings of marks, quotations, and starting up.

const THEME_KEY = "shiftmap-theme";

/** Storage is refused in a notebook's frame, and the choice then lasts only for the visit. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

const tooltip = el("div", { class: "tooltip", "aria-hidden": "true" });

function showReading({ target, clientX }) {
  const mark = target.closest?.("[data-reading]");
  if (!mark) return tooltip.remove();
  tooltip.textContent = mark.dataset.reading;
  document.body.append(tooltip);
  const box = (mark.querySelector(".dot, .bar") ?? mark).getBoundingClientRect();
  const left = (clientX ?? box.left + box.width / 2) - tooltip.offsetWidth / 2;
  const room = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
  tooltip.style.left = `${Math.max(4, Math.min(left, room))}px`;
  tooltip.style.top = `${Math.max(4, box.top - tooltip.offsetHeight - 10)}px`;
}

/** Where the findings quote two texts side by side, marks the words that differ. */
function markQuotedPairs(report) {
  for (const card of report.querySelectorAll(":not(.quoted) + .quoted:has(+ .quoted)")) {
    const quotes = [card, card.nextElementSibling].map((side) => side.querySelector("pre"));
    const found = differences(...quotes.map((quote) => quote.textContent));
    if (!found || found.shared < LEAST_SHARED) continue;
    quotes.forEach((quote, side) =>
      quote.replaceChildren(
        el("span", {}, marked(quote.textContent, [["span", "differs", found.ranges[side]]])),
      ),
    );
  }
}

const savedTheme = withStorage((storage) => storage.getItem(THEME_KEY));
if (savedTheme) document.documentElement.dataset.theme = savedTheme;
document.addEventListener(
  "click",
  ({ target }) => target.closest("[data-theme-switch]") && switchTheme(),
);
document.addEventListener("pointerover", showReading);
document.addEventListener("focusin", showReading);
document.addEventListener("scroll", () => tooltip.remove());

// An element, so that a report starts whether it was parsed with the page or put in later.
customElements.define(
  "shiftmap-start",
  class extends HTMLElement {
    connectedCallback() {
      const root = this.closest(".browser");
      markQuotedPairs(root.closest(".report"));
      Items.open(root).then((items) => new Browser(root, items));
    }
  },
);
