// What needs a live session: blame on a click, the watches' values, the input's JSON and stacks.
// A debugger with no server is built without this file.

const BLAMABLE = ".key-name, dt, .text, .atom, .words, .path, .call";
// What lies inside these is not laid out as the state is, so the whole of it is blamed.
const BLAME_STOPS = ".message, .removed, .raw, .wrote";

// Panels that open in a tab's place, and go back to it.
function openPanel(app, tab, subject = "") {
  if (app.root.querySelector(`[role=tab][data-tab="${app.cache.focus.tab}"]`)) {
    app.lastTab = app.cache.focus.tab;
  }
  app.refocus({ tab, subject });
}

CLICKS.open = (app, { open }) => openPanel(app, open);
CLICKS.blame = (app, { blame }) => openPanel(app, "blame", blame);
CLICKS.back = (app) => app.refocus({ tab: app.lastTab ?? "changes" });

class Investigator {
  constructor(app) {
    this.app = app;
    app.root.classList.add("investigating");
    app.panel.addEventListener("click", ({ target }) => this.blame(target));
    app.root.querySelector("[name=input]").addEventListener("input", (e) => this.mirror(e.target));
    const polling = setInterval(() => this.poll(), 1000);
    app.listening.signal.addEventListener("abort", () => clearInterval(polling));
  }

  // The subject is a checkpoint, a key, and the name of each part on the way down to the target.
  blame(target) {
    const holder = target.closest("[data-key]");
    if (!holder || !target.closest(BLAMABLE) || target.closest(".more") || String(getSelection())) return;
    let path = [];
    for (let element = target; element !== holder; element = element.parentElement) {
      if (element.matches(BLAME_STOPS)) path = [];
      if ("part" in element.dataset) path.unshift(element.dataset.part);
      if ("path" in element.dataset) path.unshift(...JSON.parse(element.dataset.path));
    }
    const { key, parent, checkpoint = this.app.frame.checkpoint } = holder.dataset;
    const at = target.closest(".gone") ? parent : checkpoint;
    openPanel(this.app, "blame", JSON.stringify([+at, key, ...path]));
  }

  // Of the form and its JSON, the one edited last is the input.
  mirror(field) {
    const { beside } = field.form.elements;
    if (!beside || field.closest("[data-fold=settings], footer, header")) return;
    if (field !== beside) beside.defaultValue = beside.value;
    this.app.act("mirror_input", field.name, true);
  }

  poll() {
    const element = this.app.root.querySelector("[data-poll]");
    if (element) this.app.act(element.dataset.poll, "", true);
  }

  update({ place }) {
    if (place.thread !== this.thread && this.app.cache.focus.tab === "blame") CLICKS.back(this.app);
    this.thread = place.thread;
    this.outputs = this.app.root.querySelectorAll("[data-watched]");
    this.frame(this.app.frame);
  }

  frame(frame) {
    for (const output of this.outputs ?? []) {
      const text = frame?.watched[output.dataset.watched] ?? "";
      if (output.textContent !== text) output.textContent = output.title = text;
    }
  }
}

ADDONS.push((app) => new Investigator(app));
