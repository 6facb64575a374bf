// The Build page. It sends what the reader does, and shows the HTML that comes back.

class Builder {
  constructor(root, data) {
    Object.assign(this, { root, graph: data.graph, waiting: [], ended: new AbortController() });
    this.dialog = root.querySelector("dialog");
    this.toasts = root.querySelector(".toasts");
    this.sketch = new Sketch(root.querySelector(".canvas"), (...ends) => this.dragged(...ends));
    this.editors = {};
    for (const element of root.querySelectorAll("[data-editor]")) {
      const name = element.dataset.editor;
      const send = (value, fields, then) => this.act(`save_${name}`, value, fields, element, then);
      this.editors[name] = new CodeEditor(element, send);
    }
    const opened = () => {
      this.waiting = [];
      this.act("open", this.graph);
    };
    this.line = new Line(data.socket, root.querySelector(".offline"), opened, (update) => this.receive(update));
    this.listen();
    this.showTab("part");
  }

  destroy() {
    this.line.close();
    this.ended.abort();
  }

  // A refusal is shown in `origin`, the form or editor that asked, which keeps what was typed.
  act(action, value = "", fields = {}, origin = null, then = null) {
    this.waiting.push({ origin, then });
    this.root.ariaBusy = "true";
    this.line.send({ action, value, fields });
  }

  receive(update) {
    const { origin, then } = (update.acted && this.waiting.shift()) || {};
    if (update.acted) this.root.querySelectorAll(".refusal").forEach((old) => old.remove());
    const sent = origin && this.formLike(origin);
    if (sent && !update.error && sent.dataset.sent === fieldsText(sent)) sent.reset();
    for (const [name, html] of Object.entries(update.regions)) {
      const region = this.root.querySelector(`[data-region="${name}"]`);
      if (name === "graph") fill(region, html) && this.sketch.load();
      else refill(region, html);
    }
    for (const [name, text] of Object.entries(update.editors)) this.editors[name].show(text);
    this.sketch.mark(update.marks);
    if (this.dialog.firstElementChild && !this.dialog.open) this.dialog.showModal();
    if (!this.dialog.firstElementChild) this.dialog.close();
    if (update.error) this.refuse(update.error, origin && (this.formLike(origin) ?? origin));
    this.root.ariaBusy = String(this.waiting.length > 0);
    then?.(update);
    if (update.graph !== this.reported || update.thread !== null) {
      this.graph = this.reported = update.graph;
      history.replaceState(history.state, "", `${location.pathname}?${new URLSearchParams({ graph: this.graph })}`);
      this.report("place", { graph: this.graph, thread: update.thread });
    }
  }

  formLike(form) {
    return [...this.root.querySelectorAll("form")].find((other) => other.dataset.key === form.dataset.key);
  }

  refuse(textContent, origin) {
    const refusal = Object.assign(document.createElement("p"), { className: "refusal", role: "alert", textContent });
    const isShown = origin?.isConnected && origin.checkVisibility();
    if (!isShown) return this.toasts.append(refusal);
    if (origin.closest("dialog")) return origin.querySelector("footer").before(refusal);
    delete origin.dataset.sent;
    if (origin.matches("form")) origin.after(refusal);
    else origin.querySelector("header").after(refusal);
    for (const box of origin.querySelectorAll("[type=checkbox]")) box.checked = box.defaultChecked;
  }

  submit(form) {
    // Typed code is kept under its function's name, which a rename may change.
    if (form.dataset.submit === "rename" && this.editors.part.isDirty) return this.renameAfterSaving(form);
    if (form.dataset.sent === fieldsText(form) && this.waiting.length) return; // Enter is a change too.
    form.dataset.sent = fieldsText(form);
    const isRow = form.matches(".key:not([data-live]), .route:not([data-live])");
    const next = (reply) => isRow && !reply.error && this.formLike(form)?.elements[0].focus();
    this.act(form.dataset.submit, form.dataset.value, Object.fromEntries(new FormData(form)), form, next);
  }

  renameAfterSaving(form) {
    if (!this.waiting.length) this.editors.part.save(() => this.submit(this.formLike(form)));
  }

  dragged(source, target, conditional) {
    if (!target) return this.act("dialog", "add_node", { after: source });
    const fields = { source, target, ...(conditional && { conditional: "on" }) };
    this.act("connect", "", fields, null, () => conditional && this.focusOn("[name=rules]"));
  }

  focusOn(selector) {
    this.showTab("part");
    const field = this.root.querySelector(`[data-region="part"] ${selector}`);
    field?.focus();
    if (field?.name === "name") field.select();
  }

  showTab(name) {
    for (const tab of this.root.querySelectorAll("[data-tab]")) tab.ariaSelected = String(tab.dataset.tab === name);
    for (const page of this.root.querySelectorAll("[data-page]")) page.hidden = page.dataset.page !== name;
    this.tab = name;
    this.editors[name]?.paint();
  }

  run() {
    const unsaved = Object.keys(this.editors).find((name) => this.editors[name].isDirty);
    if (!unsaved) return this.act("run");
    this.showTab(unsaved);
    this.editors[unsaved].save(() => this.run());
  }

  click(target) {
    const control = target.closest("[data-action]:not(select, .fold), [data-tab], [data-zoom], [data-line], [data-edit]");
    if (!control || control.ariaDisabled === "true") return;
    const { action, value, tab, zoom, line, edit } = control.dataset;
    if (tab) return this.showTab(tab);
    if (zoom) return zoom === "fit" ? this.sketch.fit() : this.sketch.zoom(+zoom);
    if (line) return this.showTab("file"), this.editors.file.goTo(+line);
    if (edit) return this.editors[control.closest("[data-editor]").dataset.editor].edit(edit);
    if (action === "run") return this.run();
    if (action === "select") this.showTab("part");
    const then = () => action === "select_router" && this.focusOn("[name=rules]");
    this.act(action, value, {}, action === "dialog" ? null : control.form, then);
  }

  listen() {
    const on = (type, handler, capture) => this.root.addEventListener(type, handler, capture);
    const isBackground = (target) => target.matches(".drawing, .drawing svg");
    let pressed;
    on("pointerdown", (event) => (pressed = event));
    on("click", ({ target, clientX, clientY }) => {
      if (target.closest(".toasts .refusal")) return target.remove();
      if (!isBackground(target)) return this.click(target);
      if (Math.hypot(clientX - pressed.clientX, clientY - pressed.clientY) < 4) this.act("select");
    });
    on("dblclick", ({ target }) => {
      if (isBackground(target)) this.act("dialog", "add_node");
      const node = target.closest("[data-node]")?.dataset.node;
      if (node) this.act("select", node, {}, null, () => this.focusOn("[name=name]"));
    });
    on("submit", (event) => (event.preventDefault(), this.submit(event.target)));
    on("change", ({ target }) => {
      if (target.matches("select[data-action]")) return this.act(target.dataset.action, target.value);
      const live = target.form?.dataset.live;
      const isHalfJoin = live === "join" && target.form.querySelectorAll(":checked").length === 1;
      if (isHalfJoin && !target.checked) target.form.querySelector(":checked").checked = false;
      if (live !== undefined && !(isHalfJoin && target.checked)) target.form.requestSubmit();
    });
    on("input", ({ target }) => {
      if (target.type !== "search" || !this.sketch.items.has(target.value)) return;
      this.act("select", target.value);
      this.sketch.reveal(target.value, true);
    });
    on("cancel", (event) => (event.preventDefault(), this.act("dialog")), true);
    document.addEventListener("keydown", (event) => this.press(event), { signal: this.ended.signal });
  }

  press(event) {
    const [target] = event.composedPath();
    const [key, isCommand] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    if (event.defaultPrevented || event.isComposing || this.dialog.open) return;
    if (key === "enter" && target instanceof SVGElement) return this.click(target);
    if (key === "enter" && isCommand && target.form) return target.form.requestSubmit();
    if (isCommand && key === "s") return event.preventDefault(), this.editors[this.tab]?.isDirty && this.editors[this.tab].save();
    if (key === "escape" && target.matches("input")) {
      if (target.form?.dataset.live !== undefined) target.form.reset(); // Leaving would save it.
      return target.blur();
    }
    if (target.matches("textarea, select, input:not([type=checkbox])")) return;
    const shortcut = isCommand || event.altKey ? null : this.root.querySelector(`[data-key-press="${CSS.escape(key)}"]`);
    if (isCommand && (key === "z" || key === "y")) this.act(key === "y" || event.shiftKey ? "redo" : "undo");
    else if ((key === "delete" || key === "backspace") && !target.closest(".inspector form") && this.tab === "part") this.act("delete");
    else if (key === "escape") this.act("select");
    else if (key === "f2") this.focusOn("[name=name]");
    else if (shortcut?.type === "search") shortcut.select();
    else if (shortcut) this.click(shortcut);
    else return;
    event.preventDefault();
  }
}

const fieldsText = (form) => JSON.stringify([...new FormData(form)]);

// Like `fill`, but what is being typed into a form stays there, with the caret where it was.
function refill(region, html) {
  const place = (field) => `${field.form?.dataset.key} ${field.name} ${field.type === "radio" ? field.value : ""}`;
  const fields = () => [...region.querySelectorAll("form [name]")];
  const active = region.getRootNode().activeElement;
  const typed = [...region.querySelectorAll("form")].flatMap((form) => {
    const changed = changedFields(form);
    return [...form.querySelectorAll("[name]")].filter((field) => field.name in changed || field.type === "radio" || field === active);
  });
  const old = new Map(typed.map((field) => [place(field), field]));
  if (!fill(region, html)) return;
  for (const field of fields()) {
    const twin = old.get(place(field));
    if (!twin) continue;
    if (field.type === "radio") field.checked = twin.checked;
    else if (field.name in changedFields(twin.form)) Object.assign(field, { value: twin.value, checked: twin.checked });
    if (twin === active) field.focus();
    if (twin === active && twin.selectionStart != null) field.setSelectionRange(twin.selectionStart, twin.selectionEnd);
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".builder");
  const cleanup = keepAlive(root, data.height, () => new Builder(root, data));
  root.live.report = setTriggerValue;
  return cleanup;
}
