// The form as a whole: drawing the kernel's view of the spec, and turning events into edits.

const TYPING_PAUSE_MS = 400;

function render({ model, el: container }) {
  // Keys typed here are not the notebook's shortcuts, one of which would delete the cell.
  const host = el("div", { "data-lm-suppress-shortcuts": "true", keydown: (event) => event.stopPropagation() });
  const root = el("div", { class: "shiftmap builder", role: "group", "aria-label": "Scenario builder", tabindex: -1 });
  const probe = el("div", { class: "probe" });
  host.attachShadow({ mode: "open" }).append(el("style", {}, model.get("styles")), probe, root);
  container.append(host);

  const edits = new Edits(model, root);
  let selection = null;
  let isStopped = false;
  let isSaving = false;
  let lastPressed, pause;
  const named = (label) => [...root.querySelectorAll("[aria-label]")].find((control) => control.ariaLabel === label);

  function draw() {
    const view = model.get("view");
    const variables = view.variables.map((variable) => variableCard(view, variable));
    const columns = el(
      "div", { class: "columns" },
      el("div", { class: "stack" }, el("div", { class: "stack" }, variables.length ? variables : firstSteps()), designCard(view)),
      el("div", { class: "stack" }, answerCard(view), previewCard(view)),
    );
    const isAwaited = (control) => edits.isAwaited(control);
    morphChildren(root, [root.firstChild ?? toolbar(view, {}), promptCard(view, selection), columns], isAwaited);
    fillControls(root);
    for (const area of root.querySelectorAll("textarea")) mirror(area, view);
    drawStatus();
  }

  /** Draw what follows from the edits' state: whether all is saved, and what was refused. */
  function drawStatus() {
    const view = model.get("view");
    const file = named("File");
    const refused = [...edits.refused.values()].filter(({ control }) => control.isConnected);
    // Leave to replace one file is no leave to replace another, whenever its name was typed.
    const conflict = refused.find(({ refusal, value }) => refusal.code === "exists" && value === file.value);
    const isOtherFile = typed.has(file) && file.value !== view.path;
    const isSettled = !edits.pending.some(({ edit }) => edit.method !== "show") && !edits.unaccepted.length && !isOtherFile;
    morph(root.firstChild, toolbar(view, { isSettled, isStopped, conflict, obstacle: edits.obstacle }), () => true);
    fillControls(root.firstChild);
    for (const section of root.querySelectorAll("[data-part]")) {
      const own = refused.filter((entry) => entry !== conflict && section.contains(entry.control));
      const distinct = new Map(own.map(({ refusal }) => [refusal.message, refusal]));
      const notes = [...distinct.values()].map(({ message, found, fix }) => note("bad", message, found, fix));
      morphChildren(section.querySelector("[role=alert]"), notes, () => true);
    }
    for (const field of root.querySelectorAll(TEXT_FIELDS)) {
      field.ariaInvalid = edits.refused.has(field) ? "true" : null;
      field.readOnly = isStopped;
    }
    for (const control of root.querySelectorAll(`button, ${PICKED}`)) control.disabled = isStopped;
    root.ariaBusy = String(edits.pending.length > 0 && !isStopped);
    // Ctrl+S can be pressed far below the place where its refusal is written.
    if (!isSaving || edits.dueSave || edits.pending.length) return;
    isSaving = false;
    if (!(view.saved && isSettled)) root.firstChild.scrollIntoView({ block: "nearest" });
  }

  function receive() {
    const { reply, variables } = model.get("view");
    const hadFocus = root.matches(":focus-within");
    const accepted = edits.settle(reply);
    const isMade = accepted?.edit.method === "add_variable";
    if (isMade) selection = null;
    draw();
    // A refusal ends with its text, which the kernel's value may just have replaced.
    for (const field of edits.refused.keys()) if (field.matches(TEXT_FIELDS) && !typed.has(field) && !field.matches(".file")) edits.drop(field);
    edits.sendWhatIsDue();
    drawStatus();
    if (!accepted || !hadFocus) return;
    if (isMade) named(`New value of ${variables.at(-1).name}`)?.focus();
    else if (!root.matches(":focus-within")) named(accepted.edit.method === "save" ? "File" : "Prompt").focus({ preventScroll: true });
  }

  function whenPaused(area) {
    clearTimeout(pause);
    pause = setTimeout(() => {
      edits.commit(area);
      drawStatus();
    }, TYPING_PAUSE_MS);
  }

  function submit(field, overwrite = false) {
    if (!field.matches(".file")) return edits.send(field);
    isSaving = true;
    edits.save(field, overwrite);
  }

  function noteSelection() {
    const area = root.querySelector("[data-template]:focus");
    if (!area) return;
    const { value, selectionStart, selectionEnd } = area;
    const text = value.slice(selectionStart, selectionEnd);
    // The browser counts UTF-16 units, of which an emoji has two. Python counts code points.
    const start = [...value.slice(0, selectionStart)].length;
    const selected = text ? { within: area.dataset.template, text, start } : null;
    if (JSON.stringify(selected) === JSON.stringify(selection)) return;
    // A text area drops the carriage returns that the kernel's copy has, which moves every offset.
    if (selected && value !== area.getAttribute("value")) typed.add(area);
    selection = selected;
    draw();
  }

  const handlers = {
    input({ target }) {
      if (target.matches(PICKED)) return;
      if (target.matches("[data-lines]") && !typed.has(target)) edits.yamlBase = target.getAttribute("value");
      if (target.matches(".file")) edits.refused.delete(target);
      typed.add(target);
      if (target.matches("textarea")) mirror(target, model.get("view"));
      if (target.matches("[data-template]")) whenPaused(target);
    },
    change({ target }) {
      if (!target.matches(PICKED)) return;
      typed.add(target);
      edits.send(target);
    },
    focusout({ target, relatedTarget }) {
      if (!target.matches(TEXT_FIELDS) || target.matches(WAITS_FOR_BUTTON)) return;
      if (!target.matches("[data-submit]")) return edits.commit(target);
      // A new value that was typed and left is meant.
      const isLeft = document.hasFocus() && !target.closest(".adding")?.contains(relatedTarget);
      if (!target.value) edits.drop(target);
      else if (isLeft) edits.send(target);
    },
    keydown(event) {
      const { target, key, shiftKey, isComposing } = event;
      if (key.toLowerCase() === "s" && (event.ctrlKey || event.metaKey) && !event.altKey) {
        event.preventDefault();
        submit(named("File"));
      } else if (key === "Escape" && selection) {
        const area = root.querySelector(`[data-template="${selection.within}"]`);
        area.focus();
        area.selectionStart = area.selectionEnd;
      } else if (key === "Escape" && !target.matches("[data-template], [data-lines]")) {
        edits.drop(target);
        draw();
      }
      if (key !== "Enter" || shiftKey || isComposing) return;
      if (!target.matches(TEXT_FIELDS) || target.matches("[data-template], [data-lines]")) return;
      event.preventDefault();
      if (target.matches("[data-submit]")) submit(target);
      else edits.commit(target);
    },
    mousedown(event) {
      // The field keeps the focus: Safari gives a button none, and leaving would add the value too.
      if (event.target.matches(".adding > button")) event.preventDefault();
    },
    click({ target, detail }) {
      const pressed = target.closest("button");
      // The first click of two moves the form, so the second may land on any button.
      const isStray = detail > 1 && !(pressed === lastPressed && pressed?.matches("[data-repeats]"));
      if (isStray) return;
      lastPressed = pressed;
      if (!pressed || pressed.ariaDisabled) return;
      const { submits } = pressed.dataset;
      if (submits === "overwrite") submit(named("File"), true);
      else if (submits === "") submit(pressed.parentElement.querySelector("[data-submit]"));
      else if (pressed.matches("[data-discards]")) {
        edits.drop(edits.obstacle.control);
        draw();
      } else edits.send(pressed);
    },
  };
  for (const [name, handler] of Object.entries(handlers)) {
    root.addEventListener(name, (event) => {
      if (isStopped) return;
      handler(event);
      // Not at once: drawing can itself take the focus from a control, which is such an event.
      queueMicrotask(drawStatus);
    });
  }
  for (const name of ["keyup", "select"]) root.addEventListener(name, noteSelection);
  root.addEventListener("pointerup", () => setTimeout(noteSelection));

  function noteStopped() {
    isStopped = true;
    drawStatus();
  }

  followTheme(probe, root);
  model.on("change:view", receive);
  model.on("comm_live_update", noteStopped);
  draw();
  return () => {
    model.off("change:view", receive);
    model.off("comm_live_update", noteStopped);
  };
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
