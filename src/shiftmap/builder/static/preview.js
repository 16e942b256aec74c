// What the spec would ask, or why it cannot yet; and saving it.

const STOPPED = "The kernel has stopped, so this form cannot change. Run its cell again, and restore your draft there.";
const WAITING = "Waiting for the kernel, which will make your edits when it is free. If it has restarted, run this cell again.";

function toolbar(view, state) {
  const step = (text, method, isPossible) =>
    button(text, call(method), { class: "quiet", "aria-disabled": isPossible ? null : "true", "data-repeats": "" });
  const isSaved = view.saved && state.isSettled;
  const line = el(
    "div", { class: "line" },
    el("span", { class: "brand", role: "img", "aria-label": "shiftmap" }),
    input("Name of the scenario", view.name, call("set", [], { name: VALUE_OR_NONE }), { class: "title" }),
    step("Undo", "undo", view.canUndo),
    step("Redo", "redo", view.canRedo),
    el("span", { class: `saved ${isSaved ? "good" : "hint"}`, role: "status" }, isSaved ? "Saved" : "Not saved"),
    input("File", view.path, call("save", [VALUE], { unfinished: true }), { class: "code file", "data-submit": "deliberate" }),
    button(view.problem ? "Save draft" : "Save", null, { class: "primary", "data-submits": "" }),
  );
  const question = (...content) => el("div", { class: "line" }, content);
  const { isStopped, obstacle, conflict } = state;
  const questions = isStopped ? [question(note("bad", STOPPED))] : [
    obstacle && question(
      note("bad", `Not saved: ${obstacle.refusal.message}`, `Mend “${obstacle.control.ariaLabel}”, or discard what you typed there.`),
      button("Discard it", null, { "data-discards": "" }),
    ),
    conflict && question(
      note("unknown", conflict.refusal.message, "Choose another name, or replace that file."),
      button("Replace it", null, { "data-submits": "overwrite" }),
    ),
    view.leftDraft && question(
      note("unknown", `A draft that was last edited on ${view.leftDraft} was never saved.`),
      button("Restore it", call("restore_draft")),
      button("Delete it", call("discard_draft")),
    ),
  ];
  return part("toolbar", { class: "toolbar" }, line, el("div", { class: "stack", "aria-live": "polite" }, questions), el("p", { class: "waiting hint" }, WAITING));
}

function statusOf(view) {
  const { problem, preview } = view;
  const isUntouched = problem?.key === "vary" && !view.variables.length;
  if (isUntouched) return el("p", { class: "hint" }, "Nothing is varied yet.");
  if (problem) return note("unknown", el("strong", {}, problem.message), problem.found, problem.fix);
  const { cases, prompts, fewestCalls, mostCalls } = preview;
  const figure = (amount, noun) => el("div", {}, el("dd", {}, amount), el("dt", {}, noun));
  const calls = [...new Set([fewestCalls, mostCalls])].map((count) => NUMBERS.format(count)).join("–");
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
    preview.warnings.map((warning) => note("unknown", warning)),
  );
}

function previewCard(view) {
  const tab = (text, yaml) =>
    button(text, call("show", [], { yaml }), { class: "tab", "aria-pressed": String(view.showsYaml === yaml) });
  return part(
    "preview", { class: "card preview", "aria-label": "Preview" },
    el("div", { role: "status" }, statusOf(view)),
    el("div", { class: "line tabs" }, tab("Variants", false), tab("YAML", true), !view.showsYaml && view.preview && pager(view.preview)),
    refusalPlace(),
    yamlField(view),
    !view.showsYaml && variantList(view),
  );
}

function pager({ case: at, cases }) {
  const step = (symbol, label, to) =>
    iconButton(symbol, label, call("show", [], { case: to }), { "aria-disabled": to < 0 || to >= cases ? "true" : null, "data-repeats": "" });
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
  const items = variants.map(({ levels, perturbed, system, turns, prompt, correct }) =>
    el(
      "li", {},
      el(
        "div", { class: "levels" },
        levels.map(([axis, level]) => chip(view, axis, level)),
        perturbed.map((kind) => chip(view, kind)),
        correct && el("bdi", { class: "expected", title: "The correct answer" }, `→ ${correct}`),
      ),
      system && el("p", { class: "said hint" }, system),
      turns.map(({ role, text }) => el("p", { class: "said hint" }, el("b", {}, `${role}: `), text)),
      el("p", { class: "said" }, prompt),
    ));
  const rest = variantCount - variants.length;
  return el(
    "div", { class: "scrolling", tabindex: 0, role: "group", "aria-label": "Variants of this case" },
    el("ul", { class: "variants" }, items),
    rest > 0 && el("p", { class: "hint" }, `And ${NUMBERS.format(rest)} more. builder.prompts has them all.`),
  );
}
