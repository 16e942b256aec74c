// Finding what to mark in a text. A range is [start, end).

// Scripts written without spaces are compared a character at a time.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}";
const WORD = `[${UNSPACED}]\\p{M}*|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])+`;
const TOKENS = new RegExp(
  `\\d+(?:[.,]\\d+)+|${WORD}|\\S[\\p{M}\\p{EMod}]*(?:\\u200d\\S\\p{M}*)*`,
  "gu",
);

// These bound the time and the memory of one diff, whatever the texts.
const MOST_EDITS = 3000;
const MOST_STEPS = 20_000_000;
// Below this the few matches are chance and the marks are noise, so they wait to be asked for.
const LEAST_SHARED = 0.4;
const MOST_FOUND = 200;

/** The words that only one text has, and the share that both have; null if too many differ. */
function differences(textA, textB) {
  const [a, b] = [textA, textB].map((text) => [...text.matchAll(TOKENS)]);
  const codes = new Map();
  const code = ([word]) => codes.get(word) ?? codes.set(word, codes.size).get(word);
  const edits = shortestEdit(Int32Array.from(a, code), Int32Array.from(b, code));
  if (!edits) return null;
  const shared = 1 - (edits[0].length + edits[1].length) / (a.length + b.length || 1);
  return { ranges: [joined(a, edits[0]), joined(b, edits[1])], shared };
}

/** Myers' O(ND) difference algorithm: the places in `a` to delete, and those in `b` to insert. */
function shortestEdit(a, b) {
  const rounds = [];
  const fromAbove = (last, at) => at === 0 || (at < last.length && last[at - 1] < last[at]);
  let steps = 0;
  for (let d = 0; d <= MOST_EDITS && steps < MOST_STEPS; d++) {
    const last = rounds[d - 1] ?? [0];
    const reach = (rounds[d] = new Int32Array(d + 1));
    for (let at = 0; at <= d; at++) {
      let x = fromAbove(last, at) ? last[at] : last[at - 1] + 1;
      let y = x - (2 * at - d);
      for (; x < a.length && y < b.length && a[x] === b[y]; steps++) (x++, y++);
      reach[at] = x;
      if (x < a.length || y < b.length) continue;
      const [deleted, inserted] = [[], []];
      for (let back = d - 1; back >= 0; back--) {
        if (fromAbove(rounds[back], at)) inserted.push(rounds[back][at] - (2 * at - back));
        else deleted.push(rounds[back][--at]);
      }
      return [deleted.reverse(), inserted.reverse()];
    }
  }
  return null;
}

function joined(tokens, places) {
  const ranges = [];
  places.forEach((place, at) => {
    const [start, end] = rangeOf(tokens[place]);
    if (at && places[at - 1] === place - 1) ranges.at(-1)[1] = end;
    else ranges.push([start, end]);
  });
  return ranges;
}

function rangeOf(match) {
  return [match.index, match.index + match[0].length];
}

/** A span, which counts characters, as a range. JavaScript counts an emoji as two. */
function rangeOfSpan(text, span) {
  const characters = span && Array.from(text);
  return span?.map((offset) => characters.slice(0, offset).join("").length) ?? null;
}

function searchPattern(query) {
  const literal = query.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return literal ? new RegExp(literal.replace(/\s+/g, "\\s+"), "iu") : null;
}

function hasMatch(texts, pattern) {
  return texts.some((text) => typeof text === "string" && pattern?.test(text));
}

/** A text as nodes, with what a search found in it marked. */
function markFound(text, pattern) {
  return marked(text, [["span", "found", foundRanges(text, pattern)]]);
}

function foundRanges(text, pattern) {
  return pattern
    ? [...text.matchAll(new RegExp(pattern, "giu"))].slice(0, MOST_FOUND).map(rangeOf)
    : [];
}

/** A text as nodes. Each layer is [tag, class, ranges in order], and holds the layers after it. */
function marked(text, layers, start = 0, end = text.length) {
  if (!layers.length) return text.slice(start, end);
  const [[tag, className, ranges], ...inner] = layers;
  const nodes = [];
  let at = start;
  for (const range of ranges) {
    const [from, to] = [Math.max(range[0], start), Math.min(range[1], end)];
    if (from >= to) continue;
    nodes.push(
      marked(text, inner, at, from),
      el(tag, { class: className }, marked(text, inner, from, to)),
    );
    at = to;
  }
  return [...nodes, marked(text, inner, at, end)];
}
