// The reviewer console. Python renders it; this sends clicks, keys and typing, and keeps the focus.

// A press that comes this soon after something new has appeared was meant for what was there before.
const SETTLE_MS = 350;
const MOVES = { ArrowDown: "next", j: "next", ArrowUp: "back", k: "back" };
const FIELDS = "textarea, input[name], select[name]";
const AGES = [[86400, "d"], [3600, "h"], [60, "min"]];
const dayAndTime = new Intl.DateTimeFormat([], { dateStyle: "long", timeStyle: "short" });

class Console {
  constructor(root, path) {
    this.root = root;
    this.state = { current: "" };
    this.regions = {};
    for (const one of root.querySelectorAll("[data-region]")) this.regions[one.dataset.region] = one;
    this.filters = root.querySelector(".filters");
    this.ended = new AbortController();
    this.listen(this.ended.signal);
    const open = () => this.filter("open");
    this.line = new Line(path, root.querySelector(".offline"), open, (update) => this.show(update));
    this.clock = setInterval(() => this.showTimes(), 20000);
  }

  act(action, more = {}) {
    const { item } = this.regions;
    const fields = changedFields(item);
    for (const radio of item.querySelectorAll("[type=radio]")) delete fields[radio.name];
    for (const radio of item.querySelectorAll("[type=radio]:checked")) fields[radio.name] = radio.value;
    this.last = { action, ...more };
    if (action === "view" || action === "recall" && this.state.view !== "log") {
      for (const field of this.filters.children) field.value = "";
    }
    this.line.send({ item: this.state.current, fields, ...this.last });
  }

  filter(action = "filter") {
    const fields = Object.fromEntries([...this.filters.children].map((one) => [one.name, one.value]));
    this.act(action, { fields });
  }

  show(update) {
    if (update.revoked) return this.shut();
    this.root.querySelector(".away").hidden = !update.away;
    clearTimeout(this.retry);
    if (update.away) return (this.retry = setTimeout(() => this.line.send({ action: "refresh" }), 2000));
    const { root, regions } = this, moved = update.current !== this.state.current;
    this.state = update;
    for (const [name, html] of Object.entries(update.regions)) fill(regions[name], html);
    root.dataset.view = update.view;
    root.querySelector(".total").textContent = update.waiting.toLocaleString();
    for (const tab of root.querySelectorAll("[role=tab]")) tab.ariaSelected = tab.dataset.value === update.view;
    for (const row of regions.list.querySelectorAll("[data-id]")) {
      row.ariaCurrent = row.dataset.id === update.current ? "true" : null;
      if (moved && row.ariaCurrent) row.scrollIntoView({ block: "nearest" });
      const box = row.querySelector("input");
      if (box) box.checked = update.checked.includes(row.dataset.id);
    }
    regions.item.classList.toggle("gone", update.view === "queue" && !update.is_open);
    if ("context" in update.regions) this.markRoute();
    if ("dialog" in update.regions) this.toggleDialog();
    if (moved) {
      regions.item.scrollTop = 0;
      if (!regions.dialog.open && !this.filters.contains(this.focused())) regions.item.focus();
      this.settle(regions.actions);
    } else if (update.acted && "item" in update.regions && !regions.dialog.open) this.guide();
    this.showTimes();
  }

  settle(element) {
    element.inert = true;
    clearTimeout(element.settling);
    element.settling = setTimeout(() => (element.inert = false), SETTLE_MS);
  }

  toggleDialog() {
    const { dialog } = this.regions;
    if (!dialog.firstChild) return dialog.close();
    if (!dialog.open) dialog.showModal();
    this.settle(dialog.querySelector("footer"));
  }

  // Puts the cursor where the last action calls for typing.
  guide() {
    const { action, value, part = 0 } = this.last, { item } = this.regions;
    const section = item.querySelectorAll(".part")[part];
    let target;
    if (action === "send") target = item.querySelector(".fault")?.parentElement.querySelector(`${FIELDS}, button`);
    if (action.startsWith("choose")) target = value ? section?.querySelector(FIELDS) : item;
    if (action === "choose" && value === "approve") {
      target = item.querySelector(".verbs:not(:has([aria-pressed=true])) button");
    }
    if (action === "add") {
      const group = [...section.querySelectorAll("[data-action=add]")].find((one) => one.dataset.value === value);
      target = group?.parentElement.previousElementSibling?.querySelector(FIELDS);
    }
    target?.focus();
    target?.closest(".control, .part")?.scrollIntoView({ block: "nearest" });
    if (target?.localName === "textarea") target.selectionStart = target.value.length;
  }

  markRoute() {
    const map = this.regions.context.querySelector(".map");
    if (!map) return;
    const marks = new Map(Object.entries(JSON.parse(map.dataset.marks))), svg = map.firstElementChild;
    svg.setAttribute("viewBox", `-8 -4 ${+svg.dataset.width + 16} ${+svg.dataset.height + 8}`);
    svg.style.maxHeight = `${svg.dataset.height * 0.9}px`;
    for (const one of map.querySelectorAll("[data-node], [data-edge]")) {
      one.dataset.mark = marks.get(one.dataset.node ?? one.dataset.edge) ?? "";
    }
  }

  showTimes() {
    for (const time of this.root.querySelectorAll("[data-age]")) {
      const seconds = Date.now() / 1000 - time.dataset.age;
      const [size, unit] = AGES.find(([least]) => seconds >= least) ?? [];
      time.textContent = size ? `${Math.floor(seconds / size)} ${unit}` : "<1 min";
    }
    for (const time of this.root.querySelectorAll("[data-on]:empty")) {
      time.textContent = dayAndTime.format(time.dataset.on * 1000);
    }
  }

  listen(signal) {
    const on = (type, handler, capture) => this.root.addEventListener(type, handler, { signal, capture });
    on("click", (event) => {
      const control = event.target.closest("[data-action]:not(select)");
      if (control && (event.detail < 2 || control.type === "checkbox")) this.use(control);
    });
    on("change", ({ target }) => target.matches("select[data-action]") && this.use(target, target.value));
    on("input", ({ target }) => {
      if (!this.filters.contains(target)) return;
      clearTimeout(this.lull);
      this.lull = setTimeout(() => this.filter(), 120);
    });
    on("cancel", (event) => (event.preventDefault(), this.act("close")), true);
    addEventListener("keydown", (event) => this.press(event), { signal, capture: true });
  }

  use(control, given = control.parentElement.querySelector(":scope > [data-given]")?.value ?? "") {
    const { action, value = "", part = 0 } = control.dataset;
    this.act(action, { value, part: +part, given });
  }

  focused() {
    return this.root.getRootNode().activeElement;
  }

  press(event) {
    const [target] = event.composedPath(), { dialog, item } = this.regions;
    const held = event.ctrlKey || event.metaKey;
    const letter = event.key.length === 1 && !event.shiftKey ? event.key.toLowerCase() : event.key;
    const key = held ? `Ctrl+${letter}` : letter;
    const typing = target.matches?.("textarea, select, input:not([type=checkbox])");
    if (event.altKey || event.isComposing || (typing && !this.root.contains(target))) return;
    const scope = dialog.open ? dialog : this.root;
    const button = [...scope.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
    const leaves = key === "Escape" || (this.filters.contains(target) && target.type === "search" && ["Enter", "ArrowDown"].includes(key));
    if (typing && leaves && (!button || this.filters.contains(target))) item.focus();
    else if (typing && !leaves && !held) return;
    else if (key === "Enter" && target.matches?.("button:not([tabindex]), a")) return;
    else if (button) event.repeat || button.closest("[inert]") || this.use(button);
    else if (dialog.open) return;
    else if (key in MOVES) this.act("move", { value: MOVES[key] });
    else if (key === "x") this.act("check");
    else if (key === "/") this.filters.firstElementChild.select();
    else if (key === "Enter") item.querySelector(`${FIELDS}, button`)?.focus();
    else if (!["r", "c"].includes(key)) return; // Those two are Streamlit's.
    event.preventDefault();
    event.stopPropagation();
  }

  shut() {
    this.destroy();
    const notice = this.root.querySelector(".revoked");
    notice.hidden = false;
    this.root.replaceChildren(notice);
  }

  destroy() {
    this.ended.abort();
    this.line.close();
    clearInterval(this.clock);
    clearTimeout(this.lull);
    clearTimeout(this.retry);
  }
}

export default function mount({ parentElement, data }) {
  const root = parentElement.querySelector(".console");
  return keepAlive(root, data.height, () => new Console(root, data.socket));
}
