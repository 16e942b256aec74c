// Replies that call tools, side by side, with matching steps on one row.

const KIND_TITLES = {
  text: "says",
  reasoning: "thinks",
  tool_call: "calls",
  tool_result: "Result",
  tool_error: "Tool error",
  user: "User",
  failure: "The call failed",
};
const OWN_KINDS = new Set(["text", "reasoning", "tool_call"]);
// An agent in a loop makes thousands of rows, which would stall the page.
const MOST_ROWS = 400;

// Lines are matched by the first of these, then those in between by the next. Null matches nothing.
const LINE_KEYS = [
  ({ kind, text }) => (kind === "tool_call" ? text : null),
  ({ kind, text }) => (kind === "tool_call" ? text.split("(", 1)[0] : null),
  ({ kind }) => (kind === "tool_error" ? "tool_result" : kind),
];

/** A repeat's lines, each with its kind, its text and, if it is the model's own, its step. */
function linesOf(repeat) {
  const lines = (repeat?.lines ?? []).map((line) => {
    const colon = line.indexOf(":");
    return { kind: line.slice(0, colon), text: line.slice(colon + 1) };
  });
  // A log may give the answer apart, and a reply of calls alone may have them as its output.
  const output = repeat?.output ?? "";
  const isShown =
    (repeat?.calls && output.startsWith('[{"name"')) ||
    lines.some(({ kind, text }) => kind === "text" && output.includes(text.slice(0, 200)));
  if (output && !isShown) lines.push({ kind: "text", text: output });
  if (repeat?.error) lines.push({ kind: "failure", text: repeat.error });
  let step = 0;
  lines.forEach((line, at) => {
    if (OWN_KINDS.has(line.kind)) line.step = lines[at - 1]?.step ?? ++step;
  });
  return lines;
}

/** Rows of two lines, of which one may be undefined. */
function alignLines(a, b, level = 0) {
  if (!a.length || !b.length || level === LINE_KEYS.length)
    return Array.from({ length: Math.max(a.length, b.length) }, (_, at) => [a[at], b[at]]);
  const codes = new Map();
  const code = (line) => {
    const key = LINE_KEYS[level](line);
    return codes.get(key) ?? codes.set(key, codes.size).get(key);
  };
  const keyed = [a, b].map((lines) =>
    [...lines.keys()].filter((at) => LINE_KEYS[level](lines[at]) !== null),
  );
  const edits = shortestEdit(
    ...[a, b].map((lines, side) => Int32Array.from(keyed[side], (at) => code(lines[at]))),
  );
  const [inA, inB] = keyed.map((places, side) => {
    const unmatched = new Set(edits?.[side] ?? places.keys());
    return places.filter((_, at) => !unmatched.has(at));
  });
  const between = (at) => {
    const gap = (lines, places) => lines.slice((places[at - 1] ?? -1) + 1, places[at]);
    return alignLines(gap(a, inA), gap(b, inB), level + 1);
  };
  const matched = inA.flatMap((place, at) => [...between(at), [a[place], b[inB[at]]]]);
  return [...matched, ...between(inA.length)];
}

function linesDiffer([a, b]) {
  return a?.kind !== b?.kind || a?.text !== b?.text;
}

/** The first row whose calls differ. Wording counts only where the calls are all the same. */
function findParting(rows) {
  const hasCall = (row) => row.some((line) => line?.kind === "tool_call");
  const ofCalls = rows.findIndex((row) => hasCall(row) && linesDiffer(row));
  if (ofCalls >= 0) return { place: ofCalls, title: "The calls first differ here" };
  return { place: rows.findIndex(linesDiffer), title: "The replies first differ here" };
}

/** The replies of one or two sides. `compare` gives the ranges to mark in two texts. */
function drawConversations(repeats, pattern, compare) {
  const [a, b] = repeats.map(linesOf);
  const rows = b ? alignLines(a, b) : a.map((line) => [line]);
  const parting = b ? findParting(rows) : { place: -1 };
  const found = rows.findIndex((row) => row.some((line) => hasMatch([line?.text], pattern)));
  const focus = found < 0 ? parting.place : found;
  const start = Math.max(0, Math.min(focus - MOST_ROWS / 4, rows.length - MOST_ROWS));
  const drawLine = (line, differing = []) => {
    if (!line) return el("div", { class: "line gap" });
    const layers = [
      ["span", "found", foundRanges(line.text, pattern)],
      ["span", "differs", differing],
    ];
    const title = `${line.step ? `Step ${line.step} ` : ""}${KIND_TITLES[line.kind]}`;
    const body = line.text ? marked(line.text, layers) : el("span", { class: "absent" }, "empty");
    return el(
      "div",
      { class: `line ${line.kind === "text" ? "said" : line.kind}` },
      el("h5", {}, title),
      el("div", {}, body),
    );
  };
  const drawn = rows.slice(start, start + MOST_ROWS).map((row, at) => {
    const [left, right] = row;
    const ranges = left && right && linesDiffer(row) && compare(left.text, right.text).differing;
    return [
      start + at === parting.place && el("p", { class: "parting" }, parting.title),
      el(
        "div",
        { class: b && linesDiffer(row) ? "row unlike" : "row" },
        row.map((line, side) => drawLine(line, ranges?.[side])),
      ),
    ];
  });
  const omit = (amount) =>
    amount > 0 && el("p", { class: "absent" }, `${counted(amount, "more row")} left out`);
  return el(
    "div",
    { class: "conversations", tabindex: 0, role: "group", "aria-label": "The steps" },
    omit(start),
    drawn,
    omit(rows.length - start - MOST_ROWS),
  );
}

function scrollToParting(conversations) {
  const first = conversations?.querySelector(".found") ?? conversations?.querySelector(".parting");
  if (!first) return;
  const top = first.getBoundingClientRect().top - conversations.getBoundingClientRect().top;
  conversations.scrollTop = top - conversations.clientHeight / 4;
}
