// Redrawing in place, so that the focus, the caret and what is being typed stay as they are.

/** Fields whose text the kernel has not accepted yet. */
const typed = new WeakSet();

function morph(old, fresh, isAwaited) {
  if (old === fresh) return;
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
  } else if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else {
    const nowHoldsOther = old.getAttribute("value") !== fresh.getAttribute("value");
    if (nowHoldsOther && !old.matches(":focus, [data-lines]") && !isAwaited(old)) typed.delete(old);
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (!old.matches("[data-own-content]")) morphChildren(old, [...fresh.childNodes], isAwaited);
  }
}

/** `isAwaited` tells whether a control's edit is still on its way to the kernel. */
function morphChildren(parent, children, isAwaited) {
  const present = [...parent.childNodes];
  children.forEach((child, at) => (present[at] ? morph(present[at], child, isAwaited) : parent.append(child)));
  for (const extra of present.slice(children.length)) extra.remove();
}

/** Give each control the value that its attributes state, unless it is being typed in. */
function fillControls(root) {
  for (const control of root.querySelectorAll("input, select, textarea")) {
    if (typed.has(control)) continue;
    const value = control.getAttribute("value") ?? "";
    if (control.type === "checkbox") control.checked = control.hasAttribute("checked");
    else if (control.value !== value) control.value = value;
  }
}
