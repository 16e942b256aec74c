// One item: as a row of the list, and in full.

const TONE_SIGNS = { good: "✓", bad: "✕", unknown: "?" };
const MOST_LISTED_REPEATS = 10;
const LONGEST_LISTED_ANSWER = 18;
const BRIEF_TEXT = 80;

/** A side's repeats, each with its output, answer, value and error. */
function repeatsOf(text, side) {
  const [outputs, answers, values, errors] = ["outputs", "answers", "values", "errors"].map(
    (name) => text?.[`${name}_${side}`] ?? [],
  );
  return outputs.map((output, at) => ({
    output,
    answer: answers[at],
    span: text[`spans_${side}`]?.[at],
    calls: text[`calls_${side}`]?.[at],
    lines: text[`lines_${side}`]?.[at],
    value: values[at] ?? null,
    error: errors[at],
    reason: text[`reasons_${side}`]?.[at],
  }));
}

/** Whether a search finds anything in what the page shows of a repeat. */
function isFoundIn(repeat, pattern) {
  const said = repeat.lines ? linesOf(repeat).map((line) => line.text) : [repeat.output];
  return hasMatch([...said, repeat.error, repeat.reason], pattern);
}

/** A score in the report's words if it has any, or else as a number. */
function scoreOf(items, value, { error = null, inWords = false } = {}) {
  const word = error ? { text: "failed", tone: "unknown" } : items.scores.get(value);
  if (!word)
    return value === null ? null : el("span", { class: "score numeric" }, NUMBERS.format(value));
  const sign = error ? "!" : TONE_SIGNS[word.tone];
  const attributes = { class: `score ${word.tone}` };
  if (inWords || !sign) return el("span", attributes, [sign, word.text].filter(Boolean).join(" "));
  return el(
    "span",
    { ...attributes, role: "img", "aria-label": word.text, title: word.text },
    sign,
  );
}

function nameOf(items, row, pattern) {
  const [id, variant] = ["id", "variant"].map((name) =>
    markFound(String(items.cell(name, row) ?? ""), pattern),
  );
  return items.cell("variant", row)
    ? [el("bdi", {}, variant), " ", el("bdi", { class: "case" }, id)]
    : el("bdi", {}, id);
}

/** What the user first said, in a conversation that was logged with no input. */
function openingOf(text) {
  return linesOf(repeatsOf(text, "a")[0]).find((line) => line.kind === "user")?.text ?? "";
}

function listRow(items, row, text) {
  const sides = items.sides.map((name) => {
    const repeats = repeatsOf(text, name);
    const signed = repeats.every(({ error, value }) => error || items.scores.has(value));
    const each = signed && repeats.length > 0 && repeats.length <= MOST_LISTED_REPEATS;
    const scores = each
      ? repeats.map((repeat) => scoreOf(items, repeat.value, repeat))
      : scoreOf(items, items.cell(`score_${name}`, row));
    const said = [...new Set(repeats.map(({ answer, calls, output }) => answer ?? calls ?? output))]
      .filter(Boolean)
      .join(" / ");
    return {
      scores,
      said,
      wide: said.length > LONGEST_LISTED_ANSWER || (each && repeats.length > 2),
    };
  });
  // Two sides have room for their answers only when both are short.
  const crowded = sides.length > 1 && sides.some((side) => side.wide);
  const [a, b] = sides.map(({ scores, said }) => {
    const shown = [
      scores && el("span", { class: "score" }, scores),
      said && !(crowded && scores) && clipped(said),
    ];
    return el("span", {}, shown.some(Boolean) ? shown : "–");
  });
  const badges = [...items.badges].map(([facet, tones]) => {
    const value = facet !== items.labelFacet && items.cell(facet, row);
    return value && el("bdi", { class: tones.get(value) }, value);
  });
  return [
    el(
      "div",
      {},
      el("span", { class: "id clipped" }, nameOf(items, row)),
      el("span", { class: "sides" }, a, b && [el("span", { class: "arrow" }, "→"), b]),
    ),
    el(
      "div",
      {},
      text
        ? clipped(text.input ?? openingOf(text), "asked")
        : clipped("text left out", "asked absent"),
      el("span", { class: "badges clipped" }, badges),
    ),
    items.labelFacet && el("div", {}, clipped(items.cell(items.labelFacet, row), "source")),
  ];
}

class Detail {
  constructor(root, items) {
    Object.assign(this, { root, items, diffing: "when alike" });
  }

  showNone() {
    this.root.replaceChildren(el("p", { class: "absent" }, "No item to show."));
  }

  show(row, text, pattern) {
    Object.assign(this, { row, text, pattern });
    this.repeats = this.items.sides.map((side) => repeatsOf(text, side));
    // Open on the repeats that the search found, and of those on the ones that show the change best.
    const [a, b] = SIDES.map((side) => this.items.cell(`score_${side}`, row));
    this.chosen = this.repeats.map((repeats, side) => {
      const direction = a === null || b === null ? 0 : Math.sign(side ? b - a : a - b);
      const rank = ({ value }) => (value === null ? -Infinity : direction * value);
      const found = repeats.filter((repeat) => isFoundIn(repeat, pattern));
      const [first, ...rest] = found.length ? found : repeats;
      const best = rest.reduce(
        (lead, repeat) => (rank(repeat) > rank(lead) ? repeat : lead),
        first,
      );
      return repeats.indexOf(best);
    });
    this.draw();
  }

  /** `focus` selects the control that had the focus before it was drawn again. */
  draw(focus) {
    const { items, row, text, pattern } = this;
    const head = el("header", {}, el("h3", {}, nameOf(items, row, pattern)), this.facts());
    const note = text?.note && el("p", { class: "remark" }, markFound(text.note, pattern));
    const expected =
      text?.expected != null &&
      el(
        "section",
        { class: text.expected.length <= BRIEF_TEXT ? "input brief" : "input" },
        el("h4", {}, "Expected"),
        this.passage(text.expected),
      );
    const absent = el(
      "p",
      { class: "absent" },
      "This item's text is left out to keep the page small.",
    );
    const parts = text ? [note, this.inputs(), expected, ...this.outputs()] : [absent];
    this.root.replaceChildren(head, ...parts.filter(Boolean));
    for (const passage of this.root.querySelectorAll(".text, .remark, .line > div")) {
      const first = [".found", "mark", ".differs"]
        .map((selector) => passage.querySelector(selector))
        .find(Boolean);
      if (first && first.offsetTop + 40 > passage.clientHeight)
        passage.scrollTop = first.offsetTop - passage.clientHeight / 2;
    }
    scrollToParting(this.root.querySelector(".conversations"));
    if (focus) this.root.querySelector(focus)?.focus({ preventScroll: true });
  }

  facts() {
    const { items, row } = this;
    const shownElsewhere = this.text ? /^(id|variant|(score|answer)_[ab])$/ : /^(id|variant)$/;
    const write = (name) => {
      const value = items.cell(name, row);
      return typeof value === "number"
        ? NUMBERS.format(value)
        : items.valuesIn(name, value).join(", ");
    };
    const fact = (title, words, tone, pattern) =>
      el(
        "div",
        {},
        el("dt", {}, el("bdi", {}, title)),
        el("dd", {}, el("bdi", { class: tone }, markFound(words, pattern))),
      );
    const facts = [...items.columns.keys()].map((name) => {
      const [title, words] = [items.title(name), write(name)];
      const pattern = items.searchedColumns.includes(name) ? this.pattern : null;
      const isImplied = items.implied.includes(name) && !hasMatch([words], pattern);
      // Columns that the report titles "X of A" and "X of B" make one fact.
      const [, stem, side] = items.titles.get(name)?.match(/^(.*) of ([AB])$/) ?? [];
      if (isImplied || (!stem && shownElsewhere.test(name))) return null;
      if (!stem) return words && fact(title, words, items.badges.get(name)?.get(words), pattern);
      const both = [words, write(name.replace(/a$/, "b"))];
      const change = both.map((value) => value || "–").join(" → ");
      return side === "A" && both.some(Boolean) && fact(stem, change, null, pattern);
    });
    return el("dl", { class: "facts" }, facts);
  }

  passage(text, { answer = null, differing = [] } = {}) {
    const layers = [
      ["mark", answer?.[1] - answer?.[0] > BRIEF_TEXT ? "long" : null, answer ? [answer] : []],
      ["span", "found", foundRanges(text, this.pattern)],
      ["span", "differs", differing],
    ];
    const empty = el("span", { class: "absent" }, text ? "only white space" : "empty");
    return el(
      "div",
      { class: text.length > BRIEF_TEXT * 4 ? "text lengthy" : "text" },
      text.trim() ? marked(text, layers) : empty,
    );
  }

  /** The ranges to mark in each text, if any, and whether there were too many to find. */
  compared(a, b) {
    const found = this.diffing === "never" ? undefined : differences(a, b);
    const shown = found && (this.diffing === "always" || found.shared >= LEAST_SHARED);
    return { differing: shown ? found.ranges : null, tooMany: found === null };
  }

  inputs() {
    const { input, input_b: other } = this.text;
    const section = (title, passage) =>
      el("section", { class: "input" }, el("h4", {}, title), passage);
    if (input == null) return null;
    if (other == null) return section("Input", this.passage(input));
    const { differing } = this.compared(input, other);
    const sections = [input, other].map((text, side) =>
      section(
        ["Input to ", el("bdi", {}, this.items.label(side, this.row))],
        this.passage(text, { differing: differing?.[side] }),
      ),
    );
    return el("div", { class: "pair" }, sections);
  }

  outputs() {
    const shown = this.repeats.map((repeats, side) => repeats[this.chosen[side]]);
    if (shown.some((repeat) => repeat?.lines)) return this.conversations(shown);
    const [a, b] = shown.map((repeat) => repeat?.output);
    const paired = a != null && b != null;
    const { differing, tooMany } = paired ? this.compared(a, b) : {};
    const sections = shown.map((repeat, side) => this.output(side, repeat, differing?.[side]));
    const toggle = () => {
      this.diffing = box.checked ? "always" : "never";
      this.draw("footer input");
    };
    const box = el("input", { type: "checkbox", checked: differing ? "" : null, change: toggle });
    const remark =
      a === b ? "The outputs are identical." : tooMany && "Too many words differ to mark them.";
    const footer = el(
      "footer",
      { class: "hint" },
      paired &&
        !remark &&
        el("label", {}, box, "Mark", el("span", { class: "differs" }, "words that differ")),
      sections.some((section) => section.querySelector("mark")) &&
        el("span", {}, el("mark", {}, "Answer"), " as the scorer read it"),
      paired && remark && el("span", {}, remark),
    );
    return [el("div", { class: "pair outputs" }, sections), footer];
  }

  conversations(shown) {
    const heads = shown.map((repeat, side) => this.output(side, repeat));
    for (const head of heads) head.querySelector(".text").remove();
    const compare = (a, b) => this.compared(a, b);
    return [
      el("div", { class: "pair heads" }, heads),
      drawConversations(shown, this.pattern, compare),
    ];
  }

  output(side, repeat, differing) {
    const { items } = this;
    const repeats = this.repeats[side];
    const label = items.label(side, this.row);
    const single = repeats.length === 1 ? repeat : null;
    const mean = items.cell(`score_${SIDES[side]}`, this.row);
    const score = scoreOf(items, mean, { error: single?.error, inWords: true });
    if (score && repeats.length > 1 && !items.scores.has(mean)) score.prepend("mean ");
    const choice = (other, at) => {
      const click = () => {
        this.chosen[side] = at;
        this.draw(`.output:nth-child(${side + 1}) [aria-pressed="true"]`);
      };
      const attributes = {
        type: "button",
        title: `Repeat ${at + 1}`,
        "aria-pressed": at === this.chosen[side],
        click,
      };
      return el(
        "button",
        attributes,
        scoreOf(items, other.value, other),
        clipped(other.answer ?? `#${at + 1}`),
      );
    };
    const group = { class: "repeats", role: "group", "aria-label": `Repeats of ${label}` };
    const read = el(
      "div",
      { class: "read" },
      repeats.length > 1 && el("div", group, repeats.map(choice)),
      single?.answer != null &&
        el("p", { title: single.answer }, "Read as ", el("bdi", {}, single.answer)),
      repeat?.reason &&
        el("div", { class: "remark reason" }, markFound(repeat.reason, this.pattern)),
    );
    let body = el("div", { class: "text absent" }, repeat ? "no output was recorded" : "not asked");
    if (repeat?.error)
      body = el(
        "div",
        { class: "text unknown" },
        "The call failed: ",
        markFound(repeat.error, this.pattern),
      );
    else if (repeat?.output != null)
      body = this.passage(repeat.output, {
        answer: rangeOfSpan(repeat.output, repeat.span),
        differing,
      });
    return el("section", { class: "output" }, el("h4", {}, clipped(label), score), read, body);
  }
}
