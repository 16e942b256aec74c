// Edits on their way to the kernel. What the form shows is what Save writes, or Save says why not.

const PICKED = "select, [type=checkbox]";
const TEXT_FIELDS = "textarea, input:not([type=checkbox])";
// A new variable's name and the file's are no part of the spec until their button is pressed.
const WAITS_FOR_BUTTON = ".selection input, .file";

class Edits {
  constructor(model, root) {
    Object.assign(this, { model, root });
    this.sender = Math.random().toString(36).slice(2);
    this.count = 0;
    this.pending = []; // sent, and not yet answered
    this.refused = new Map(); // by control: its last edit, with the refusal
    this.yamlBase = null; // the text that what is typed in the YAML tab started from
    this.isRetryDue = false;
    this.dueSave = null; // a save that waits for the edits before it
    this.isSaveRefused = false;
  }

  /** Fields that show text which the kernel does not have. */
  get unaccepted() {
    const fields = [...this.root.querySelectorAll(TEXT_FIELDS)].filter((field) => !field.matches(WAITS_FOR_BUTTON));
    return fields.filter((field) => typed.has(field) && (field.value || !field.matches("[data-submit]")));
  }

  /** The refused edit that kept the last save from being made, for as long as it stands. */
  get obstacle() {
    return this.isSaveRefused && this.unaccepted.map((field) => this.refused.get(field)).find(Boolean);
  }

  isAwaited(control) {
    return this.pending.some((entry) => entry.control === control);
  }

  send(control, edit = callOf(control.selectedOptions?.[0]?.dataset.call ? control.selectedOptions[0] : control)) {
    if (edit.method === "set_yaml") edit.keywords.edited_from = this.yamlBase;
    const id = `${this.sender} ${++this.count}`;
    // Behind other edits it may use a name that one of them is about to change.
    const mayBeStale = this.pending.length > 0;
    this.pending.push({ id, control, edit, mayBeStale, value: control.value });
    // Free for the next value at once. The text comes back if this one is refused.
    if (control.dataset.submit === "") control.value = "";
    this.model.send({ id, ...edit });
  }

  /** Send a field's text, unless the kernel has it or it is on its way. */
  commit(field) {
    const isSent = this.pending.some(({ control, value }) => control === field && value === field.value);
    if (typed.has(field) && !isSent) this.send(field);
  }

  save(file, overwrite) {
    for (const field of this.unaccepted) this.commit(field);
    const edit = callOf(file);
    edit.keywords.overwrite = overwrite;
    this.dueSave = { file, edit };
    this.sendWhatIsDue();
  }

  /** Forget what was typed in a control, so that it shows the kernel's value again. */
  drop(control) {
    typed.delete(control);
    this.refused.delete(control);
  }

  /** Take a reply, and give the edit that it accepts, if any. */
  settle(reply) {
    const answered = this.pending.splice(0, this.pending.findIndex(({ id }) => id === reply?.id) + 1);
    for (const entry of answered) {
      if (reply.refusal && entry.id === reply.id) this.noteRefused({ ...entry, refusal: reply.refusal });
      else this.noteAccepted(entry);
    }
    return reply?.refusal ? undefined : answered.at(-1);
  }

  noteRefused(entry) {
    const { control, value, mayBeStale } = entry;
    this.refused.set(control, entry);
    if (control.dataset.submit === "" && !control.value) {
      control.value = value;
      typed.add(control);
    }
    if (control.matches(PICKED) && !mayBeStale) typed.delete(control);
  }

  noteAccepted({ control, value, edit }) {
    this.refused.delete(control);
    if (control.value === value && !this.isAwaited(control)) typed.delete(control);
    if (edit.method === "set_yaml") this.yamlBase = value;
    if (edit.method === "show") return;
    this.isRetryDue = true;
    // A row's controls move with its value, so that what is typed in them stays with that value.
    const row = control.closest("[data-row]");
    if (control.dataset.shifts === "out") row.remove();
    if (edit.method === "move_value") {
      const others = [...row.parentElement.querySelectorAll("[data-row]")].filter((other) => other !== row);
      row.before(...others.slice(0, edit.args[2]));
      row.after(...others.slice(edit.args[2]));
    }
  }

  /** Once the form is up to date, try again what an accepted edit may have mended, and then save. */
  sendWhatIsDue() {
    if (this.pending.length) return;
    const retries = this.isRetryDue ? [...this.refused.values()] : [];
    this.isRetryDue = false;
    const unaccepted = this.unaccepted;
    for (const { control, mayBeStale, value } of retries) {
      if (!control.isConnected) this.refused.delete(control);
      else if (control.value !== value) continue; // it is being typed in again
      else if (mayBeStale || (unaccepted.includes(control) && !control.matches("[data-submit]"))) this.send(control);
      else if (!unaccepted.includes(control)) this.refused.delete(control);
    }
    if (this.pending.length || !this.dueSave) return;
    const { file, edit } = this.dueSave;
    this.dueSave = null;
    this.isSaveRefused = true;
    if (this.obstacle) return;
    this.isSaveRefused = false;
    this.send(file, edit);
  }
}
