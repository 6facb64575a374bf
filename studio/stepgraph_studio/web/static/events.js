// Mouse and keys. Elements say what they do in `data-` attributes, so new ones need no code here.

const MOVES = { ArrowLeft: "back", ArrowRight: "forward", Home: "first", End: "last" };

const CLICKS = {
  action: (app, { action, value }) => app.act(action, value),
  seek: (app, { seek }) => app.seek(+seek),
  move: (app, { move }) => app.move(move),
  tab: (app, { tab }) => app.refocus({ tab }),
  showNode: (app, { showNode }) => app.showNode(showNode),
  more: (app, { more, limit }) => app.expand(more, +limit),
  zoom: (app, { zoom }) => (zoom === "fit" ? app.graph.fit() : app.graph.zoom(+zoom)),
};

function listen(app, signal) {
  const on = (type, handler, capture) => app.root.addEventListener(type, handler, capture);
  on("click", (event) => click(app, event.target));
  on("submit", (event) => {
    event.preventDefault();
    app.act(event.target.dataset.submit);
  });
  on("change", ({ target }) => {
    if (target === app.slider) app.seek(+target.value);
    if (!target.matches("select[data-action]")) return;
    app.act(target.dataset.action, target.value);
    if ("menu" in target.dataset) target.selectedIndex = 0;
  });
  on("input", ({ target }) => typed(app, target));
  on("toggle", ({ target }) => app.folds.set(target.dataset.fold, target.open), true);
  on("cancel", () => app.act("close"), true);
  document.addEventListener("keydown", (event) => press(app, event), { signal });
}

function click(app, target) {
  for (let element = target; element && element !== app.root; element = element.parentElement) {
    const kind = Object.keys(CLICKS).find((name) => name in element.dataset);
    if (!kind) continue;
    if (element.ariaDisabled !== "true" && !element.options) CLICKS[kind](app, element.dataset);
    return;
  }
}

function typed(app, field) {
  if (field === app.slider) return app.drag(+field.value);
  if (field.type === "search" && app.graph.items.has(field.value)) {
    app.showNode(field.value);
    app.graph.reveal(field.value, true);
  }
  const preview = field.form?.dataset.preview;
  if (!preview) return;
  clearTimeout(app.previewTimer);
  app.previewTimer = setTimeout(() => app.act(preview), 200);
}

function press(app, event) {
  const target = event.composedPath()[0];
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Enter" && app.root.contains(target) && !event.isComposing) {
    const sends = modified || (target.matches(".chat") && !event.shiftKey);
    if (target.form && sends) return event.preventDefault(), target.form.requestSubmit();
    if (target instanceof SVGElement) return click(app, target);
  }
  const isTyping = target.matches("textarea, select, input:not([type=range], [type=checkbox])");
  if (isTyping && event.key === "Escape" && !app.dialog.open) return target.blur();
  if (isTyping || modified || target.closest("dialog, [role=dialog], [role=listbox]")) return;
  if (MOVES[event.key]) return event.preventDefault(), app.move(MOVES[event.key]);
  const control = app.root.querySelector(`[data-key-press="${CSS.escape(event.key)}"]`);
  if (!control || event.repeat || control.closest("[data-advanced]")?.checkVisibility() === false) return;
  event.preventDefault();
  if (control.localName === "input") control.select();
  else click(app, control);
}
