// What the spec would ask, or why it cannot yet; and saving it.

function toolbar(view, state) {
  const conflict = state.refusals.get("toolbar")?.code === "exists";
  const save = (overwrite) => call("save", [VALUE], { overwrite, unfinished: true });
  const line = el(
    "div", { class: "line" },
    el("span", { class: "brand", role: "img", "aria-label": "shiftmap" }),
    input("Name of the scenario", view.name, call("set", [], { name: VALUE_OR_NONE }), { class: "title" }),
    button("Undo", call("undo"), { class: "quiet", "aria-disabled": view.canUndo ? null : "true" }),
    button("Redo", call("redo"), { class: "quiet", "aria-disabled": view.canRedo ? null : "true" }),
    el("span", { class: "waiting hint" }, "Waiting for the kernel…"),
    el("span", { class: `saved ${view.saved ? "good" : "hint"}`, role: "status" }, view.saved ? "Saved" : "Not saved"),
    input("File", view.path, save(false), { class: "code file", "data-submit": "deliberate" }),
    button(view.problem ? "Save draft" : "Save", null, { class: "primary", "data-submits": "" }),
  );
  if (!conflict) return part(state, "toolbar", { class: "toolbar" }, line);
  // The path is the one that was refused, whatever has been typed since.
  const { message, call: refused } = state.refusals.get("toolbar");
  const replace = button("Replace it", call("save", refused.args, { overwrite: true, unfinished: true }), { "data-then": "File" });
  const asking = el("div", { role: "alert", class: "line" }, note("unknown", message, "Choose another name, or replace that file."), replace);
  return el("section", { "data-part": "toolbar", class: "toolbar" }, line, asking);
}

function statusOf(view) {
  const { problem, preview } = view;
  const isUntouched = problem?.key === "vary" && !view.variables.length;
  if (isUntouched) return el("p", { class: "hint" }, "Nothing is varied yet.");
  if (problem) return note("unknown", el("strong", {}, problem.message), problem.found, problem.fix);
  const { cases, prompts, fewestCalls, mostCalls } = preview;
  const figure = (amount, noun) => el("div", {}, el("dd", {}, amount), el("dt", {}, noun));
  const calls = [...new Set([fewestCalls, mostCalls])].map((it) => NUMBERS.format(it)).join("–");
  return el(
    "div", { class: "stack" },
    el(
      "dl", { class: "figures" },
      figure(NUMBERS.format(cases), cases === 1 ? "case" : "cases"),
      figure(NUMBERS.format(prompts), "prompts"),
      figure(calls, "calls to each model"),
    ),
    el("ul", { class: "axes" }, preview.axes.map(({ name, role }) =>
      el("li", {}, chip(view, name), ` is ${role}: the answer should ${role === "causal" ? "follow it" : "not change with it"}.`))),
    preview.warnings.map((it) => note("unknown", it)),
  );
}

function previewCard(view, state) {
  const tab = (text, yaml) =>
    button(text, call("show", [], { yaml }), { class: "tab", "aria-pressed": String(view.showsYaml === yaml) });
  return part(
    state, "preview", { class: "card preview", "aria-label": "Preview" },
    el("div", { role: "status" }, statusOf(view)),
    el("div", { class: "line tabs" }, tab("Variants", false), tab("YAML", true), !view.showsYaml && view.preview && pager(view.preview)),
    yamlField(view),
    !view.showsYaml && variantList(view),
  );
}

function pager({ case: at, cases }) {
  const step = (symbol, label, to) =>
    iconButton(symbol, label, call("show", [], { case: to }), { "aria-disabled": to < 0 || to >= cases ? "true" : null });
  const position = `Case ${NUMBERS.format(at + 1)} of ${NUMBERS.format(cases)}`;
  return el("span", { class: "pager hint" }, step("‹", "Previous case", at - 1), position, step("›", "Next case", at + 1));
}

/** Hidden rather than left out, so that YAML which was refused is still there to mend. */
function yamlField({ yaml, showsYaml }) {
  const field = textField("YAML", yaml ?? "", call("set_yaml", [VALUE]), { "data-lines": "", dir: "ltr" });
  const hint = yaml === null ? "This spec is too long to edit here. builder.yaml has its text." : "Changes apply when you leave the field.";
  return [
    el("div", { class: "scrolling yaml", hidden: flag(yaml === null) }, field),
    el("p", { class: "hint", hidden: flag(!showsYaml) }, hint),
  ];
}

function variantList(view) {
  if (!view.preview) return el("p", { class: "hint" }, "Every prompt will be listed here.");
  const { variants, variantCount } = view.preview;
  const items = variants.map(({ levels, perturbed, system, prompt, correct }) =>
    el(
      "li", {},
      el(
        "div", { class: "levels" },
        levels.map(([axis, level]) => chip(view, axis, level)),
        perturbed.map((kind) => chip(view, kind)),
        correct && el("bdi", { class: "expected", title: "The correct answer" }, `→ ${correct}`),
      ),
      system && el("p", { class: "said hint" }, system),
      el("p", { class: "said" }, prompt),
    ));
  const rest = variantCount - variants.length;
  return el(
    "div", { class: "scrolling", tabindex: 0, role: "group", "aria-label": "Variants of this case" },
    el("ul", { class: "variants" }, items),
    rest > 0 && el("p", { class: "hint" }, `And ${NUMBERS.format(rest)} more. builder.prompts has them all.`),
  );
}
