// The form of an answer, and the correct ones.

const FORMS = [["choice", "A choice"], ["number", "A number"], ["text", "Short text"]];
const RULES = [
  ["none", "Not known", call("set_answer", [], { correct: null })],
  ["given", "Given below", call("set_answer", [], { correct: "" })],
  ["computed", "Computed", call("set_answer", [], { correct: { expression: "" } })],
];

function answerCard(view) {
  const { type, field, choices, rule, rows, moreRows } = view.answer;
  const faulty = view.problem?.key.startsWith("answer");
  const path = input("JSON field", field, call("set_answer", [], { field: VALUE_OR_NONE }), { placeholder: "none" });
  return part(
    "answer", { class: `card ${faulty ? "faulty" : ""}`, "aria-label": "Answers" },
    el(
      "div", { class: "line" },
      labelled("Answer", select("Answer", type, FORMS, call("set_answer", [], { type: VALUE }))),
      labelled("JSON field", path),
    ),
    el("div", { class: "line", role: "group", "aria-label": "Choices" }, type === "choice" && choiceList(choices)),
    el(
      "div", { class: "line" },
      labelled("Correct", select("Correct answer", rule, RULES)),
      rule === "none" && el("span", { class: "hint" }, "So it should never change."),
    ),
    el("div", { class: "line", role: "group", "aria-label": "Depends on" }, rule === "given" && dependencies(view)),
    el("div", { class: "values" }, rows.map((row) => correctRow(view, row))),
    moreRows && el("p", { class: "hint" }, `These are the first ${rows.length}. Set the rest in the YAML or from Python.`),
  );
}

function choiceList(choices) {
  const fields = choices.map((choice, at) =>
    el(
      "span", { class: "choice", "data-row": "" },
      input(`Choice ${at + 1}`, choice, call("edit_choice", [choice, VALUE]), { size: Math.max(choice.length, 3) }),
      iconButton("✕", `Remove choice ${at + 1}`, call("edit_choice", [choice, ""]), { "data-shifts": "out" }),
    ));
  const edit = call("edit_choice", [null, VALUE]);
  return [
    el("span", { class: "caption lead" }, "Choices"),
    el("span", { class: "choices" }, fields),
    input("New choice", "", edit, { placeholder: "Add one", size: 7, "data-submit": "" }),
  ];
}

function dependencies(view) {
  const { deciding } = view.answer;
  const known = view.variables.flatMap(({ name, attributes }) => [name, ...attributes.map((key) => `${name}.${key}`)]);
  const ticks = [...new Set([...known, ...deciding])].map((name) =>
    tick(name, chip(view, name), deciding.includes(name), call("decide_by", TICKED)));
  return [el("span", { class: "caption lead" }, "Depends on"), ticks];
}

function correctRow(view, { where, answer }) {
  const { choices } = view.answer;
  const label = `Correct answer ${where.length ? `for ${where.map((pair) => pair.join("=")).join(", ")}` : "of every variant"}`;
  const edit = (given) => call("set_correct", [given], Object.fromEntries(where));
  const levels = where.map(([name, level]) => chip(view, name, level));
  let control;
  if (answer && typeof answer === "object") {
    const hint = "such as: 'refund' if days <= 30 else 'decline'";
    control = input(label, answer.expression, edit({ expression: VALUE }), { class: "code", placeholder: hint });
  } else if (choices.length) {
    const options = [...new Set(["", ...choices, answer ?? ""])].map((choice) => [choice, choice || "Choose…"]);
    control = select(label, answer ?? "", options, edit(VALUE));
  } else {
    control = input(label, answer ?? "", edit(VALUE));
  }
  const always = !where.length && view.answer.rule === "given" && "Always";
  return el("div", { class: "correct" }, el("span", { class: "levels" }, levels, always), control);
}
