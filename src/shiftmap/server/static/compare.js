// The upload form: dropped files and folders, the example, and errors shown in place.

const form = document.querySelector("#compare");
const problem = document.querySelector("#problem");
const status = document.querySelector("#status");
const swap = document.querySelector("#swap");
const submit = form.querySelector(".primary");
// For each file input, its [file, path] pairs. An input cannot hold a dropped folder itself.
const chosen = new Map();

const EXAMPLE_LABELS = { labelA: "full prompt", labelB: "brief prompt" };

/** The example's names must not end up on the user's own results. */
function leaveExample() {
  for (const [name, label] of Object.entries(EXAMPLE_LABELS)) {
    if (form.elements[name].value === label) form.elements[name].value = "";
  }
  status.textContent = "";
}

function choose(side, files) {
  leaveExample();
  const input = side.querySelector("[type=file]");
  chosen.set(input.name, files);
  const names = [...new Set(files.map(([, path]) => path.split("/")[0]))];
  const count = files.length > names.length ? ` (${files.length} files)` : "";
  side.querySelector(".chosen span").textContent = names.join(", ") + count;
  side.querySelector(".chosen").hidden = !files.length;
  side.classList.toggle("has-files", files.length > 0);
  side.querySelector("textarea").disabled = files.length > 0;
  swap.hidden = form.querySelectorAll(".has-files").length < 2;
  input.value = "";
}

/** Two things given at once go one to each side. The server says which is the baseline. */
async function take(side, files) {
  const top = ([, path]) => path.split("/")[0];
  const tops = [...new Set(files.map(top))];
  choose(side, files);
  if (tops.length !== 2 || chosen.get("fileB")?.length || side !== sides[0]) return;
  const query = new URLSearchParams(tops.map((name) => ["name", name]));
  // With no answer both stay in the first box, and the server orders them when they are sent.
  const response = await fetch(new URL(`/baseline?${query}`, location.origin)).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!answer || chosen.get("file") !== files || chosen.get("fileB")?.length) return;
  complain(response.ok ? "" : answer.detail);
  if (!response.ok) return;
  if (answer.position) tops.reverse();
  tops.forEach((name, at) => choose(sides[at], files.filter((file) => top(file) === name)));
}

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((done, fail) => entry.file(done, fail));
    return [[file, entry.fullPath.slice(1)]];
  }
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    // Entries come a hundred at a time.
    const batch = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!batch.length) return found;
    for (const child of batch) if (!child.name.startsWith(".")) found.push(...(await filesIn(child)));
  }
}

async function dropped(transfer) {
  const parts = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      const file = item.getAsFile();
      return entry ? filesIn(entry) : [[file, file.name]];
    });
  return (await Promise.all(parts)).flat();
}

function complain(text) {
  problem.textContent = text;
  problem.hidden = !text;
  if (text.includes("--")) document.querySelector("#more").open = true;
  if (text) problem.scrollIntoView({ block: "nearest" });
}

const sides = [...form.querySelectorAll(".side")];
for (const side of sides) {
  side.querySelector("[type=file]").addEventListener("change", ({ target }) => {
    take(side, [...target.files].map((file) => [file, file.name]));
  });
  side.querySelector("textarea").addEventListener("input", leaveExample);
  side.querySelector(".chosen button").addEventListener("click", () => {
    choose(side, []);
    side.querySelector("[type=file]").focus();
  });
}

// The whole page takes a drop: one that missed its box would make the browser leave for the file.
const sideAt = (event) => event.target.closest?.(".side") ?? sides[0];
const highlight = (over) => sides.forEach((side) => side.classList.toggle("over", side === over));
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(sideAt(event));
});
document.addEventListener("dragleave", () => highlight(null));
document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(null);
  take(sideAt(event), await dropped(event.dataTransfer));
});

swap.addEventListener("click", () => {
  [chosen.get("fileB"), chosen.get("file")].forEach((files, at) => choose(sides[at], files));
  const { labelA, labelB } = form.elements;
  [labelA.value, labelB.value] = [labelB.value, labelA.value];
});

document.querySelector("#example").addEventListener("click", async () => {
  form.reset();
  sides.forEach((side) => choose(side, []));
  form.elements.data.value = await (await fetch(new URL("/example.csv", location.origin))).text();
  for (const [name, label] of Object.entries(EXAMPLE_LABELS)) form.elements[name].value = label;
  complain("");
  status.textContent = "Loaded 240 made-up results of two simulated prompts.";
  submit.focus();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new FormData(form);
  let size = 0;
  for (const [name, files] of chosen) {
    for (const [file, path] of files) {
      body.append(name, file, path);
      size += file.size;
    }
  }
  // A browser that is refused in mid-upload reports only a broken connection.
  const most = Number(form.dataset.mostBytes);
  if (size > most) {
    return complain(`The files are over this server's limit of ${most / 2 ** 20} MB. Use shiftmap compare.`);
  }
  complain("");
  submit.disabled = true;
  status.textContent = "Comparing…";
  try {
    const response = await fetch(new URL("/reports", location.origin), { method: "POST", body });
    const answer = await response.json();
    if (response.ok) location.assign(answer.location);
    else complain(answer.detail);
  } catch {
    complain("The server did not answer, or a file changed after it was chosen. Try again.");
  } finally {
    submit.disabled = false;
    status.textContent = "";
  }
});
