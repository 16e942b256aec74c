// Controls. Each states its edit as a call of the Python editor, in which VALUE is what it holds.

const VALUE = "\0value";
const VALUE_OR_NONE = "\0value or none";
// What a group of controls shows, which is ahead of the kernel's copy while that is busy.
const TICKED = "\0ticked";
const FIELDS = "\0fields";
const COLOURS = 5;

function call(method, args = [], keywords = {}) {
  return JSON.stringify({ method, args, keywords });
}

function callOf(control) {
  const value = control.value?.toWellFormed();
  const group = [...(control.closest("[role=group]")?.querySelectorAll("[name]") ?? [])];
  const filled = {
    [VALUE]: value,
    [VALUE_OR_NONE]: value?.trim() || null,
    [TICKED]: group.filter((box) => box.checked).map((box) => box.name),
    [FIELDS]: Object.fromEntries(group.map((field) => [field.name, field.value])),
  };
  const fill = (_, part) => (typeof part === "string" && Object.hasOwn(filled, part) ? filled[part] : part);
  return JSON.parse(control.dataset.call, fill);
}

function flag(on) {
  return on ? "" : null;
}

function input(label, value, edit, more = {}) {
  return el("input", { "aria-label": label, value, "data-call": edit, spellcheck: "false", autocomplete: "off", ...more });
}

/** A text area over a copy of its text, which gives it its height and marks its variables. */
function textField(label, value, edit, more = {}) {
  const area = el("textarea", { "aria-label": label, value, "data-call": edit, rows: 1, spellcheck: "false", dir: "auto", ...more });
  return el("div", { class: "field" }, el("div", { class: "mirror", "data-own-content": "", "aria-hidden": "true", dir: "auto" }), area);
}

function select(label, value, options, edit, more = {}) {
  const choices = options.map(([choice, text, own]) => el("option", { value: choice, "data-call": own }, text));
  return el("select", { "aria-label": label, value, "data-call": edit, ...more }, choices);
}

function button(text, edit, more = {}) {
  return el("button", { type: "button", "data-call": edit, ...more }, text);
}

function iconButton(symbol, label, edit, more = {}) {
  return button(symbol, edit, { class: "quiet icon", "aria-label": label, title: label, ...more });
}

function tick(name, text, checked, edit) {
  const box = el("input", { type: "checkbox", name, checked: flag(checked), "data-call": edit });
  return el("label", { class: "tick" }, box, text);
}

function labelled(text, control) {
  return el("label", { class: "labelled" }, el("span", {}, text), control);
}

function colourOf(view, variable) {
  const at = view.variables.findIndex((known) => known.name === variable.split(".")[0]);
  return at < 0 ? "colour-none" : `colour-${at % COLOURS}`;
}

function chip(view, variable, text = variable) {
  return el("bdi", { class: `chip ${colourOf(view, variable)}`, title: variable }, text);
}

function note(tone, title, ...details) {
  const lines = details.filter(Boolean).map((detail) => el("span", { class: "detail" }, detail));
  const sign = el("span", { class: `sign ${tone}`, "aria-hidden": "true" });
  return el("p", { class: `note note-${tone}` }, sign, el("span", {}, title, lines));
}

/** A part of the form. An edit that is refused is explained in the part where it was made. */
function part(name, attributes, ...children) {
  const hasPlace = children.some((child) => child?.role === "alert");
  return el("section", { "data-part": name, ...attributes }, children, !hasPlace && refusalPlace());
}

/** Where a part's refusals are written, once it is drawn. */
function refusalPlace() {
  return el("div", { role: "alert", "data-own-content": "" });
}

const mirrored = new WeakMap();

function mirror(area, view) {
  const names = [...view.variables.map((variable) => variable.name), ...view.computed];
  const shown = `${names}\n${area.value}`;
  if (mirrored.get(area) === shown) return;
  mirrored.set(area, shown);
  const pieces = area.value.split(/(\{\{[^{}\s]+\}\}|\{[^{}\s]+\})/).map((piece, at) => {
    const name = piece.slice(1, -1);
    if (at % 2 === 0 || !names.includes(name.split(".")[0])) return piece;
    return el("mark", { class: colourOf(view, name) }, piece);
  });
  const text = el("span");
  text.append(...pieces);
  // The last character gives a final empty line its height.
  area.previousSibling.replaceChildren(text, "\u200b");
}
