// The chosen items as a file, with the columns and the care for spreadsheets of items.py.

const FORMULA = /^\s*[=+\-@＝＋－＠]|^[\t\r]/;
const PLAIN_NUMBER = /^[+-]?(?:\d+|\d*\.\d+)$/;
const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

function csvLine(cells) {
  const field = (cell) => {
    if (typeof cell !== "string") return cell ?? "";
    const text = cell.replace(CONTROL, "\ufffd");
    const inert = FORMULA.test(text) && !PLAIN_NUMBER.test(text) ? `'${text}` : text;
    return `"${inert.replaceAll('"', '""')}"`;
  };
  return `${cells.map(field).join(",")}\r\n`;
}

async function downloadCsv(items, rows) {
  const asked = items.sides.length > 1 ? ["input", "input_b", "expected"] : ["input", "expected"];
  const first = (await items.text(0)) ?? {};
  const listOf = (name) => (name === "calls" ? name : `${name}s`);
  const extras = ["reason", "calls"].filter((name) => `${listOf(name)}_a` in first);
  const repeated = ["output", "answer", "error", ...extras].flatMap((name) =>
    items.sides.map((side) => [name, side]),
  );
  const texts = [...asked, ...repeated.map((parts) => parts.join("_")), "note"];
  const columns = [...items.columns.keys()].filter((name) => !texts.includes(name));
  const distinct = (all) => [...new Set(all)].filter((text) => text !== null).join(BETWEEN_REPEATS);
  const line = (row, text) =>
    csvLine([
      ...columns.map((name) => items.cell(name, row)),
      ...asked.map((name) => text[name]),
      ...repeated.map(([name, side]) => distinct(text[`${listOf(name)}_${side}`] ?? []) || null),
      text.note,
    ]);

  const lines = new Map(rows.map((row) => [row, null]));
  await items.eachText((row, text) => lines.has(row) && lines.set(row, line(row, text)));
  const body = rows.map(
    (row) => lines.get(row) ?? line(row, { note: "text left out of the report" }),
  );
  saveCsv("items.csv", [csvLine([...columns, ...texts]), ...body]);
}

function saveCsv(name, lines) {
  // Without the byte order mark, Excel reads UTF-8 as a legacy encoding.
  const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
