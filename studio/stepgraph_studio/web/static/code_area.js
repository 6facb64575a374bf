// Makes a textarea one for Python, with its text shown in colour behind it. See code_area.css.
// The textarea stands in <div class="paper"><div class="leaf">, after a <div class="code">.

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

class CodeArea {
  constructor(area) {
    this.area = area;
    this.colours = area.previousElementSibling;
    area.addEventListener("input", () => this.paint());
    area.addEventListener("keydown", (event) => this.press(event));
    this.paint();
  }

  paint() {
    if (this.painted === this.area.value) return;
    this.colours.replaceChildren(...highlighted((this.painted = this.area.value)));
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
    const { isLeaving } = this;
    if (event.key !== "Shift") this.isLeaving = event.key === "Escape";
    if (event.isComposing || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") {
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
