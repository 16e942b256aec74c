// The form as a whole: drawing the kernel's view of the spec, and sending edits back.

const TYPING_PAUSE_MS = 400;
const PICKED = "select, [type=checkbox]";

function render({ model, el: container }) {
  // Keys typed here are not the notebook's shortcuts, one of which would delete the cell.
  const host = el("div", { "data-lm-suppress-shortcuts": "true", keydown: (event) => event.stopPropagation() });
  const root = el("div", { class: "shiftmap builder", role: "group", "aria-label": "Scenario builder" });
  const probe = el("div", { class: "probe" });
  host.attachShadow({ mode: "open" }).append(el("style", {}, model.get("styles")), probe, root);
  container.append(host);

  const state = { selection: null, refusals: new Map() };
  const sender = Math.random().toString(36).slice(2);
  let pending = [];
  let sent = 0;
  let pause;
  const named = (label) => [...root.querySelectorAll("[aria-label]")].find((it) => it.ariaLabel === label);

  function draw() {
    const view = model.get("view");
    const variables = view.variables.map((it) => variableCard(view, state, it));
    const columns = el(
      "div", { class: "columns" },
      el("div", { class: "stack" }, el("div", { class: "stack" }, variables.length ? variables : firstSteps()), designCard(view, state)),
      el("div", { class: "stack" }, answerCard(view, state), previewCard(view, state)),
    );
    morphChildren(root, [toolbar(view, state), promptCard(view, state), columns]);
    fillControls(root);
    for (const area of root.querySelectorAll("textarea")) mirror(area, view);
    root.ariaBusy = String(pending.length > 0);
  }

  function send(control, edit = callOf(control)) {
    // Until the reply, the rows on show are not those that a position would now mean.
    if (pending.some((it) => it.shifts) && control.matches("[data-shifts]")) return;
    const id = `${sender} ${++sent}`;
    const { part } = control.closest("[data-part]").dataset;
    const { then, shifts } = control.dataset;
    pending.push({ id, control, edit, part, then, shifts: shifts !== undefined, value: control.value });
    root.ariaBusy = "true";
    // Free for the next value at once. The text comes back if this one is refused.
    if (control.dataset.submit === "") control.value = "";
    model.send({ id, ...edit });
  }

  function receive() {
    const { reply, variables } = model.get("view");
    const answered = pending.splice(0, pending.findIndex((it) => it.id === reply?.id) + 1);
    const last = answered.at(-1);
    for (const { control, part, value, edit } of answered) {
      if (reply.refusal && edit === last.edit) {
        state.refusals.set(part, { ...reply.refusal, call: edit });
        if (control.dataset.submit === "" && !control.value) control.value = value;
        if (control.matches(PICKED)) typed.delete(control);
      } else {
        if (edit.method !== "show") state.refusals.delete(part);
        if (control.value === value) typed.delete(control);
      }
    }
    const accepted = last && !reply.refusal;
    const made = accepted && last.edit.method === "add_variable";
    if (made) state.selection = null;
    const hadFocus = root.matches(":focus-within");
    draw();
    if (!accepted || !hadFocus) return;
    const next = named(made ? `New value of ${variables.at(-1).name}` : last.then);
    (next ?? (root.matches(":focus-within") ? null : named("Prompt")))?.focus();
  }

  function commit(control) {
    clearTimeout(pause);
    const isSent = pending.some((it) => it.control === control && it.value === control.value);
    if (typed.has(control) && !isSent) send(control);
  }

  function whenPaused(area) {
    clearTimeout(pause);
    pause = setTimeout(() => (pending.length ? whenPaused(area) : commit(area)), TYPING_PAUSE_MS);
  }

  function noteSelection() {
    const area = root.querySelector("[data-template]:focus");
    if (!area) return;
    const { value, selectionStart, selectionEnd } = area;
    const text = value.slice(selectionStart, selectionEnd);
    // The browser counts UTF-16 units, of which an emoji has two. Python counts code points.
    const start = [...value.slice(0, selectionStart)].length;
    const selection = text ? { within: area.dataset.template, text, start } : null;
    if (JSON.stringify(selection) === JSON.stringify(state.selection)) return;
    // A text area drops the carriage returns that the kernel's copy has, which moves every offset.
    if (selection && value !== area.getAttribute("value")) typed.add(area);
    state.selection = selection;
    draw();
  }

  const handlers = {
    input({ target }) {
      if (target.matches(PICKED)) return;
      typed.add(target);
      if (target.matches("textarea")) mirror(target, model.get("view"));
      if (target.matches("[data-template]")) whenPaused(target);
    },
    change({ target }) {
      if (!target.matches(PICKED)) return;
      const option = target.selectedOptions?.[0];
      typed.add(target);
      send(target, callOf(option?.dataset.call ? option : target));
    },
    focusout({ target, relatedTarget }) {
      if (!target.matches("textarea, input:not([type=checkbox])")) return;
      if (!target.matches("[data-submit]")) return commit(target);
      // A new value that was typed and left is meant. A name or a path waits for its button.
      const isLeft = document.hasFocus() && !target.closest(".adding")?.contains(relatedTarget);
      if (target.value && isLeft && !target.closest(".selection, .toolbar")) send(target);
    },
    keydown(event) {
      const { target, key, shiftKey, isComposing } = event;
      if (key === "Escape" && state.selection) {
        const area = root.querySelector(`[data-template="${state.selection.within}"]`);
        area.focus();
        area.selectionStart = area.selectionEnd;
      } else if (key === "Escape" && !target.matches("[data-template], [data-lines]")) {
        typed.delete(target);
        state.refusals.delete(target.closest("[data-part]")?.dataset.part);
        draw();
      }
      if (key !== "Enter" || shiftKey || isComposing) return;
      if (!target.matches("input:not([type=checkbox]), textarea:not([data-template], [data-lines])")) return;
      event.preventDefault();
      if (target.matches("[data-submit]")) send(target);
      else commit(target);
    },
    mousedown(event) {
      // The field keeps the focus: Safari gives a button none, and leaving would add the value too.
      if (event.target.matches(".adding > button")) event.preventDefault();
    },
    click({ target }) {
      const pressed = target.closest("button");
      if (!pressed || pressed.ariaDisabled) return;
      send(pressed.matches("[data-submits]") ? pressed.parentElement.querySelector("[data-submit]") : pressed);
    },
    keyup: noteSelection,
    select: noteSelection,
    pointerup: () => setTimeout(noteSelection),
  };
  for (const [name, handler] of Object.entries(handlers)) root.addEventListener(name, handler);

  followTheme(probe, root);
  model.on("change:view", receive);
  draw();
  return () => model.off("change:view", receive);
}

/** Hosts name their themes in different ways, but in all of them light text means a dark page. */
function followTheme(probe, root) {
  function follow() {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.fillStyle = getComputedStyle(probe).color;
    pen.fillRect(0, 0, 1, 1);
    const [red, green, blue] = pen.getImageData(0, 0, 1, 1).data;
    root.style.colorScheme = red + green + blue > 3 * 128 ? "dark" : "light";
  }
  for (const name of ["transitionend", "animationstart"]) probe.addEventListener(name, follow);
}

export default { render };
