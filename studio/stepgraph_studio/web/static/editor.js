// The Build page's editor for a function or a file.
// What was typed and not saved is kept in the tab's storage, so that no click or reload loses it.

class CodeEditor extends CodeArea {
  // `send(name, fields, then)` asks for a save, and calls `then` with the reply.
  constructor(element, send) {
    super(element.querySelector("textarea"));
    Object.assign(this, { element, send });
    this.overwrite = element.querySelector("[data-edit=overwrite]");
    this.area.addEventListener("input", () => this.typed());
  }

  get isDirty() {
    return Boolean(this.saved) && this.area.value !== this.base;
  }

  show(saved) {
    const isOther = saved?.key !== this.saved?.key;
    this.saved = saved;
    this.element.hidden = !saved;
    if (!saved) return;
    const kept = JSON.parse(sessionStorage.getItem(`typed ${saved.key}`));
    const draft = kept && kept.text !== saved.text ? kept : { base: saved.text, text: saved.text };
    this.base = draft.base;
    if (this.area.value !== draft.text) this.area.value = draft.text;
    if (isOther) this.calm();
    this.element.querySelector(".title").textContent = saved.name;
    this.colours.style.counterReset = `line ${saved.line - 1}`;
    this.typed();
  }

  typed() {
    const key = `typed ${this.saved.key}`;
    if (this.isDirty) sessionStorage.setItem(key, JSON.stringify({ base: this.base, text: this.area.value }));
    else sessionStorage.removeItem(key);
    this.element.classList.toggle("dirty", this.isDirty);
    if (this.element.offsetParent) this.paint();
  }

  calm() {
    this.overwrite.hidden = true;
    this.element.querySelector(".refusal")?.remove();
  }

  save(then) {
    const [{ key, name, line }, text] = [this.saved, this.area.value];
    this.send(name, { base: this.base, text }, (reply) => {
      this.overwrite.hidden = !reply.conflict;
      if (reply.error) return reply.error_line && this.goTo(reply.error_line - line + 1, "faulty");
      const later = JSON.parse(sessionStorage.getItem(`typed ${key}`))?.text ?? text;
      sessionStorage.removeItem(`typed ${key}`);
      if (later !== text) sessionStorage.setItem(`typed ${key}`, JSON.stringify({ base: text.trimEnd(), text: later }));
      this.show(this.saved);
      then?.();
    });
  }

  edit(command) {
    if (command === "overwrite") this.base = this.saved.text;
    if (command !== "discard") return this.save();
    this.calm();
    this.base = this.saved.text;
    this.replace(0, this.area.value.length, this.base);
  }

  goTo(line, mark = "current") {
    this.paint();
    const at = this.area.value.split("\n").slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(at, at);
    this.colours.querySelector(`.${mark}`)?.classList.remove(mark);
    const row = this.colours.children[line - 1] ?? this.colours.lastChild;
    row.classList.add(mark);
    this.element.querySelector(".paper").scrollTop = row.offsetTop - 80;
  }

  press(event) {
    const saves = (event.ctrlKey || event.metaKey) && ["s", "Enter"].includes(event.key);
    if (!saves) return super.press(event);
    event.preventDefault();
    this.save();
  }
}
