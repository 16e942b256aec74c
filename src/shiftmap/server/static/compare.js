// The compare page. The server renders the form as it was sent; this takes new files and sends it.

const form = document.querySelector("#compare");
const problem = document.querySelector("#problem");
const status = document.querySelector("#status");
const result = document.querySelector("#result");
const boxes = [...form.querySelectorAll(".drop")];
const [first, second, labels] = boxes;
const options = [...form.querySelectorAll("#more .fields > label > [name]")];
const sent = new Map([...form.elements].map((field) => [field, field.value]));
const wasCompared = Boolean(form.querySelector("#versions"));
// For each box, its new [file, path] pairs. An input cannot hold a dropped folder itself.
const chosen = new Map();

const namesIn = (box) => [...box.querySelectorAll(".chosen bdi")].map((name) => name.textContent);
const textOf = (box) => box.closest(".side")?.querySelector("textarea");
const headerOf = (text) => text.trim().split("\n", 1)[0];
const isUntouched = (field) => field.value === sent.get(field);
const hasSentText = (box) => !textOf(box).disabled && textOf(box).value && isUntouched(textOf(box));
const isAsSent = (box) => box.querySelector("[name=keep]") || hasSentText(box);

function clear(field) {
  field.value = "";
  sent.set(field, "");
}

/** An option that is folded away must still be seen to apply. */
function listOptions() {
  const set = options.filter((field) => field.value).map((field) => field.parentElement);
  if (namesIn(labels).length) set.push(labels.parentElement);
  const names = set.map((label) => label.firstChild.textContent.trim());
  form.querySelector("#more summary .hint").textContent = names.length ? `set: ${names.join(", ")}` : "";
}

/** A report must never seem to follow from a form that it was not made from. */
function markChanged() {
  listOptions();
  const isFilled = [first, second].some((box) => namesIn(box).length || textOf(box).value.trim());
  form.querySelector("#example")?.toggleAttribute("hidden", isFilled);
  if (!result) return;
  result.inert = true;
  status.textContent = "The report below is from before this change. Press Compare to update it.";
}

/** Forgets the swap, and whichever of these fields is as the last report had it. */
function forgetOrder(fields) {
  form.querySelector("[name=swapped]")?.remove();
  form.querySelector("#versions")?.remove();
  fields.map((name) => form.elements[name]).filter(isUntouched).forEach(clear);
}

/** Forgets the choices that were made for other results, since they could reverse a verdict. */
function leaveResults({ keepColumns }) {
  forgetOrder(["a", "b", "labelA", "labelB"]);
  if (wasCompared && !keepColumns) {
    // People's labels are of particular outputs. Other options hold while either version stays.
    if (labels.querySelector("[name=keep]")) fill(labels, []);
    if (![first, second].some(isAsSent)) options.filter(isUntouched).forEach(clear);
  }
  if (!keepColumns) form.querySelector("#columns")?.remove();
  form.querySelector("#files summary .hint")?.remove();
  complain("");
}

function fill(box, files) {
  chosen.set(box.dataset.files, files);
  const tops = files.map(([, path]) => path.split("/")[0]);
  const list = box.querySelector(".chosen");
  list.replaceChildren(
    ...[...new Set(tops)].map((top) => {
      const count = tops.filter((other) => other === top).length;
      const textContent = count > 1 ? `${top} (${count} files)` : top;
      return Object.assign(document.createElement("bdi"), { textContent });
    }),
    list.querySelector("button"),
  );
  list.hidden = !files.length;
  box.querySelector("[name=keep]")?.remove();
  box.querySelector("[type=file]").value = "";
  const text = textOf(box);
  if (text) {
    // The text is kept, and comes back if the files are removed.
    text.disabled = text.parentElement.hidden = files.length > 0;
    leaveResults({ keepColumns: false });
  }
  markChanged();
}

/** The example, or several files given together, are a whole comparison, and mix with nothing. */
const isWhole = (box) => namesIn(box).length > 1 || namesIn(box)[0] === form.dataset.example;

/** Takes files for a box. With no box, they replace all the files. */
function take(box, files) {
  if (!files.length) return;
  fill(box ?? first, files);
  if (!box || (box === first && isWhole(first))) {
    if (hasSentText(second)) clear(textOf(second));
    fill(second, []);
  }
  if (box === second && isWhole(first) && !isWhole(second)) fill(first, []);
  (box ?? first).closest("details")?.setAttribute("open", "");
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
  if (text) problem.scrollIntoView({ block: "nearest" });
}

for (const box of boxes) {
  const input = box.querySelector("[type=file]");
  input.addEventListener("change", () => take(box, [...input.files].map((file) => [file, file.name])));
  box.querySelector(".chosen button").addEventListener("click", () => {
    fill(box, []);
    input.focus();
  });
  textOf(box)?.addEventListener("input", ({ target }) => {
    if (namesIn(first)[0] === form.dataset.example) fill(first, []);
    leaveResults({ keepColumns: headerOf(target.value) === headerOf(sent.get(target)) });
  });
}

form.addEventListener("input", ({ target }) => {
  const roleOf = (menu) => menu.value.split("=")[0];
  const isColumn = target.name === "columns";
  // A baseline that is named outright must not be swapped, or take the name of the one before.
  if (/^[ab]$|_[ab]$/.test(isColumn ? roleOf(target) : target.name)) forgetOrder(["labelA", "labelB"]);
  if (isColumn) {
    for (const menu of form.querySelectorAll("[name=columns]"))
      if (roleOf(menu) === roleOf(target) && menu.value !== target.value) menu.value = "";
  }
  markChanged();
});
// A browser cannot point at a field that is folded away, and would refuse in silence.
form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

// The whole page takes a drop: one that missed its box would make the browser leave for the file.
const boxAt = ({ target }) => target.closest?.(".drop") ?? target.closest?.(".side")?.querySelector(".drop");
const highlight = (over) => boxes.forEach((box) => box.classList.toggle("over", box === over));
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(boxAt(event) ?? first);
});
document.addEventListener("dragleave", () => highlight(null));
document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(null);
  take(boxAt(event), await dropped(event.dataTransfer));
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  const body = new FormData(form, event.submitter);
  let size = 0;
  for (const [name, files] of chosen) {
    for (const [file, path] of files) {
      body.append(name, file, path);
      size += file.size;
    }
  }
  // A browser that is refused in mid-upload reports only a broken connection.
  const most = Number(form.dataset.mostBytes);
  if (size > most) return complain(`The files are over this server's limit of ${most / 2 ** 20} MB.`);
  complain("");
  const said = status.textContent;
  form.ariaBusy = "true";
  status.textContent = "Comparing…";
  try {
    const response = await fetch(new URL("/reports", location.origin), { method: "POST", body });
    const answer = await response.json();
    if (response.ok) {
      // So that Back finds the form as it was sent.
      if (location.pathname === "/") history.replaceState(null, "", `?from=${answer.key}`);
      return location.assign(answer.location);
    }
    complain(answer.detail);
  } catch {
    complain("The server did not answer, or a file changed after it was chosen. Try again.");
  }
  form.ariaBusy = null;
  status.textContent = said;
});

// A page that the browser kept alive has the changes that led away from it.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
listOptions();
if (!problem.hidden) problem.scrollIntoView({ block: "center" });
