// The prompt, and the variables that are cut out of it.

const KINDS = [["", "Not varied"], ["nominal", "Varied"], ["ordinal", "Varied in order"]];

function promptCard(view, selection) {
  const template = (key, label, placeholder) => [
    el("span", { class: "caption" }, label),
    el("div", { class: "template" }, textField(label, view[key], call("set", [], { [key]: VALUE }), { "data-template": key, placeholder })),
    selectionBar(selection?.within === key ? selection : null, key),
  ];
  const defining = view.undefined.map((name) => button(`Give {${name}} values`, call("add_variable", [name])));
  return part(
    "prompt", { class: "card", "aria-label": "Prompts" },
    template("system", "System prompt", "Optional. State the rule, and the form of the answer."),
    template("prompt", "Prompt", "Type or paste one example"),
    el("div", { class: "line" }, defining),
  );
}

function selectionBar(selection, within) {
  const hint = within === "prompt" && el("span", { class: "hint" }, "Select text to make it a variable.");
  if (!selection) return el("div", { class: `selection ${within}` }, hint);
  const { text, start } = selection;
  const edit = call("add_variable", [VALUE, text], { within, start });
  return el(
    "div", { class: `selection ${within} active`, "data-key": "active" },
    clipped(text, "quoted"),
    input("Name of the new variable", "", edit, { placeholder: "name", "data-submit": "" }),
    button("Make variable", null, { class: "primary", "data-submits": "" }),
  );
}

function firstSteps() {
  const steps = [
    "Select the words that should change, and name them.",
    "Give each variable more values.",
    "Say which answers are correct, and save.",
  ];
  return el("ol", { class: "steps" }, steps.map((step) => el("li", {}, step)));
}

function variableCard(view, variable) {
  const { name, attributes, range, values, count } = variable;
  const kind = (axis) => select(`Use of ${axis}`, view.vary[axis] ?? "", KINDS, call("vary", [axis, VALUE_OR_NONE]));
  const faulty = [`slots.${name}`, `vary.${name}`].some((key) => `${view.problem?.key}.`.startsWith(`${key}.`));
  const unlisted = !range && (count === 0 || count > values.length);
  return part(
    `variable ${name}`,
    { class: `card variable ${colourOf(view, name)} ${faulty ? "faulty" : ""}`, "aria-label": `Variable ${name}`, "data-row": "" },
    el(
      "div", { class: "line" },
      input(`Name of ${name}`, name, call("rename_variable", [name, VALUE]), { class: "title" }),
      roleBadge(view, name),
      kind(name),
      iconButton("✕", `Remove ${name}`, call("remove_variable", [name]), { "data-shifts": "out" }),
    ),
    el("div", { class: "line" }, attributes.map((key) => [labelled(key, kind(`${name}.${key}`)), roleBadge(view, `${name}.${key}`)])),
    range ? rangeFields(variable) : count > 0 && valueList(view, variable),
    faulty && el("p", { class: "hint unknown" }, view.problem.message),
    unlisted && el("p", { class: "hint" }, count
      ? `These are the first ${values.length} of ${counted(count, "value")}. Edit the rest in the YAML or from Python.`
      : "These values cannot be read. Mend them in the YAML."),
  );
}

function roleBadge(view, axis) {
  const role = view.preview?.axes.find((known) => known.name === axis)?.role;
  const title = role === "causal" ? "The correct answer changes with it" : "The answer should not change with it";
  return el("span", { class: `role ${role}`, title, hidden: flag(!role) }, role);
}

function rangeFields({ name, range, count }) {
  const field = (key) =>
    labelled(key, input(`${name} ${key}`, range[key], call("set_values", [name, FIELDS]), { name: key, class: "short" }));
  const size = el("span", { class: "hint" }, counted(count, "value"));
  return el("div", { class: "line", role: "group", "aria-label": `Range of ${name}` }, ["from", "to", "step"].map(field), size);
}

function valueList(view, { name, attributes, values, count }) {
  const rows = values.map(({ record, defaultLabel }, at) => {
    const which = `${name} value ${at + 1}`;
    // By label, as an edit that is still on its way may change what a position means.
    const edit = (key) => call("edit_value", [name, record.label], { [key]: VALUE });
    const move = (symbol, way, to) =>
      iconButton(symbol, `Move ${which} ${way}`, call("move_value", [name, record.label, to]), {
        "aria-disabled": to < 0 || to >= count ? "true" : null,
        "data-shifts": way,
      });
    return el(
      "div", { class: "value", "data-row": "" },
      textField(`Text of ${which}`, record.text, edit("text"), { placeholder: "(nothing)" }),
      input(`Label of ${which}`, record.label === defaultLabel ? "" : record.label, edit("label"), { placeholder: defaultLabel }),
      attributes.map((key) => input(`${key} of ${which}`, record[key], edit(key))),
      el(
        "span", { class: "tools" },
        move("↑", "up", at - 1),
        move("↓", "down", at + 1),
        iconButton("✕", `Remove ${which}`, call("remove_value", [name, record.label]), {
          "aria-disabled": count === 1 ? "true" : null,
          "data-shifts": "out",
        }),
      ),
    );
  });
  const first = { nominal: "Text (baseline first)", ordinal: "Text (in rising order)" }[view.vary[name]];
  const headings = [first ?? "Text", "Label", ...attributes].map((heading) => el("span", {}, heading));
  return [
    el("div", { class: "values" }, el("div", { class: "value caption", "aria-hidden": "true" }, headings, el("span", { class: "tools" })), rows),
    el(
      "div", { class: "line adding" },
      textField(`New value of ${name}`, "", call("add_value", [name, VALUE]), { placeholder: "Another value, or nothing", "data-submit": "" }),
      button("Add", null, { "data-submits": "", "aria-label": `Add to ${name}` }),
    ),
  ];
}

function designCard(view) {
  const reworded = view.perturbations.map((kind) =>
    tick(kind, kind.replace("_", " "), view.perturb.includes(kind), call("set", [], { perturb: TICKED })));
  const cases = input("Cases", view.cases, call("set", [], { cases: VALUE_OR_NONE }), { class: "short", placeholder: "auto", inputmode: "numeric" });
  return part(
    "design", { class: "card", "aria-label": "Cases and rewording" },
    el("div", { class: "line" }, labelled("Cases", cases), el("span", { class: "hint" }, "Drawn from what is not varied.")),
    el("div", { class: "line", role: "group", "aria-label": "Also vary" }, el("span", { class: "caption lead" }, "Also vary"), reworded),
    view.otherKeys.length > 0 && el("p", { class: "hint" }, `Kept as they are, and edited in the YAML: ${view.otherKeys.join(", ")}.`),
  );
}
