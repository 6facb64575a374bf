// A code editor: a real textarea, with its text shown in colour behind it.
// What was typed and not saved is kept in the tab's storage, so that no click or reload loses it.

const KEYWORDS = `and as assert async await break class continue def del elif else except finally for
  from global if import in is lambda nonlocal not or pass raise return try while with yield None True False`;
const TOKENS = {
  c: /#.*/,
  s: /(?:\b[rbfuRBFU]{1,2})?(?:"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\[^]|[^"\\\n])*"?|'(?:\\[^]|[^'\\\n])*'?)/,
  nf: /(?<=\b(?:def|class) +)[\p{L}\p{N}_]+|(?<=(?:^|\n)[ \t]*)@[\w.]+/u,
  k: new RegExp(`\\b(?:${KEYWORDS.split(/\s+/).join("|")})\\b`),
  mi: /\b\d[\w.]*|(?<!\.)\b(?:bool|dict|float|int|len|list|max|min|print|range|set|str|sum)\b/,
};
const TOKEN = new RegExp(Object.entries(TOKENS).map(([kind, form]) => `(?<${kind}>${form.source})`).join("|"), "gu");

function highlighted(text) {
  const lines = [document.createElement("div")];
  const put = (part, className) =>
    part.split("\n").forEach((textContent, index) => {
      if (index) lines.push(document.createElement("div"));
      if (textContent) lines.at(-1).append(Object.assign(document.createElement("span"), { className, textContent }));
    });
  let at = 0;
  for (const match of text.matchAll(TOKEN)) {
    put(text.slice(at, match.index), "");
    put(match[0], Object.keys(TOKENS).find((kind) => match.groups[kind]));
    at = match.index + match[0].length;
  }
  put(text.slice(at), "");
  return lines;
}

class CodeEditor {
  // `send(name, fields, then)` asks for a save, and calls `then` with the reply.
  constructor(element, send) {
    Object.assign(this, { element, send });
    this.area = element.querySelector("textarea");
    this.colours = element.querySelector(".code");
    this.overwrite = element.querySelector("[data-edit=overwrite]");
    this.area.addEventListener("input", () => this.typed());
    this.area.addEventListener("keydown", (event) => this.press(event));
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

  paint() {
    if (this.painted === this.area.value) return;
    this.colours.replaceChildren(...highlighted((this.painted = this.area.value)));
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

  // Through the browser's own editing, which keeps the change in the textarea's undo history.
  replace(start, end, text) {
    this.area.focus();
    this.area.setSelectionRange(start, end);
    document.execCommand(text ? "insertText" : "delete", false, text);
  }

  press(event) {
    const { value, selectionStart: start, selectionEnd: end } = this.area;
    const first = start && value.lastIndexOf("\n", start - 1) + 1;
    const [before, unit] = [value.slice(first, start), /^\t/m.test(value) ? "\t" : "    "];
    const [isLeaving, isCommand] = [this.isLeaving, event.ctrlKey || event.metaKey];
    if (event.key !== "Shift") this.isLeaving = event.key === "Escape";
    if (event.isComposing) return;
    if (isCommand && ["s", "Enter"].includes(event.key)) {
      this.save();
    } else if (event.key === "Enter") {
      let indent = before.match(/^[ \t]*/)[0];
      if (/[:([{]\s*$/.test(before)) indent += unit;
      else if (/^\s*(return|pass|raise|break|continue)\b/.test(before)) indent = indent.slice(unit.length);
      this.replace(start, end, `\n${indent}`);
    } else if (event.key === "Tab" && !isLeaving && start === end && !event.shiftKey) {
      this.replace(start, end, unit);
    } else if (event.key === "Tab" && !isLeaving) {
      const last = `${value}\n`.indexOf("\n", Math.max(start, end - 1));
      const old = value.slice(first, last);
      const moved = event.shiftKey ? old.replace(/^(\t| {1,4})/gm, "") : old.replace(/^(?=.)/gm, unit);
      if (moved !== old) this.replace(first, last, moved);
      const caret = Math.max(first, start + moved.length - old.length);
      this.area.setSelectionRange(...(start === end ? [caret, caret] : [first, first + moved.length]));
    } else if (event.key === "Backspace" && start === end && /^( {4})+$/.test(before)) {
      this.replace(start - 4, end, "");
    } else {
      return;
    }
    event.preventDefault();
  }
}
