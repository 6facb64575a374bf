// The debugger. It holds the position on the timeline, and swaps in what Python has rendered.
//
// It knows nothing of websockets or Streamlit: it sends through `send`, and is given messages
// through `receive`. See `debugger/protocol.py` for both.

const TIP = -1;
const DRAG_STOPS = 128;
const REST = 200;
// Each makes, for a debugger, an object that may have `update(update)` and `frame(frame)`.
const ADDONS = [];

class Debugger {
  constructor(root, send, onChange = () => {}) {
    Object.assign(this, { root, send, onChange });
    const find = (selector) => root.querySelector(selector);
    this.slider = find("[type=range]");
    this.panel = find(".panel");
    this.dialog = find("dialog");
    this.cache = new FrameCache(send);
    this.graph = new GraphView(find(".canvas"));
    this.list = new StepList(find(".scroller"), +root.dataset.pageRows, () => this.paint());
    this.regions = {};
    this.folds = new Map();
    this.length = this.last = this.position = 0;
    this.unanswered = [];
    this.stride = 1;
    this.following = true;
    this.listening = new AbortController();
    listen(this, this.listening.signal);
    this.addons = ADDONS.map((make) => make(this));
    this.refocus({});
  }

  destroy() {
    this.listening.abort();
    clearTimeout(this.clock);
    clearTimeout(this.prefetchTimer);
  }

  open(place) {
    this.cache.refocus({ node: "", limits: {} });
    this.send({ type: "open", ...place });
  }

  // Replies that were on their way will not come.
  disconnected() {
    this.unanswered = [];
    this.cache.asking = false;
  }

  receive(message) {
    if (message.type === "frames") this.cache.receive(message);
    else this.update(message);
    this.paint();
  }

  update(update) {
    this.state = update;
    this.skew = update.now - Date.now() / 1000;
    if (update.acted) this.unanswered.shift();
    Object.assign(this.regions, update.regions);
    for (const [name, html] of Object.entries(this.regions)) {
      const region = this.root.querySelector(`[data-region="${name}"]`);
      if (!region || !fill(region, html)) continue;
      this.dress(region);
      if (name === "graph") this.graph.load();
    }
    if (this.regions.dialog && !this.dialog.open && !this.acting) this.dialog.showModal();
    if (!this.regions.dialog) this.dialog.close();
    this.root.classList.toggle("no-code", !update.has_code);
    if (update.extent) this.extend(update.extent);
    this.showBreakpoints(this.root);
    this.showControls();
    this.tick();
    for (const addon of this.addons) addon.update?.(update);
    this.onChange();
  }

  extend({ steps, rows, kept, go }) {
    const last = (this.last = Math.max(0, steps - 1));
    this.length = steps;
    this.cache.dropFrom(kept);
    this.list.resize(rows);
    if (go !== null) this.following = go === TIP || go === last;
    this.position = this.following ? last : Math.min(go ?? this.position, last);
    this.slider.max = last;
    this.slider.value = this.position;
  }

  get acting() {
    return this.unanswered.some(({ quiet }) => !quiet);
  }

  // A quiet act is the page's own doing. It leaves the controls enabled and any message in place.
  act(action, value = "", quiet = false) {
    // The act takes the fields along. A preview after it would replace its reply.
    if (!quiet) clearTimeout(this.previewTimer);
    const checkpoint = this.frame?.checkpoint ?? 0;
    this.send({ type: "act", action, value, checkpoint, fields: changedFields(this.root), quiet });
    this.unanswered.push({ quiet });
    this.showControls();
  }

  seek(position, stride = 1) {
    clearTimeout(this.restTimer);
    this.position = this.slider.value = Math.max(0, Math.min(position, this.last));
    this.following = this.position === this.last;
    this.stride = stride;
    this.paint();
  }

  // A fast drag along a long thread shows evenly spaced steps, which can be fetched ahead, and
  // leaves the step list alone. The exact step follows as soon as the drag rests or ends.
  drag(position) {
    if (this.stride === 1 && Math.abs(position - this.position) <= AHEAD) return this.seek(position);
    this.seek(position, Math.ceil(this.length / DRAG_STOPS));
    this.restTimer = setTimeout(() => this.seek(this.position), REST);
  }

  move(where) {
    const { position, length } = this;
    this.seek({ first: 0, back: position - 1, forward: position + 1, last: length }[where]);
  }

  refocus(change) {
    this.cache.refocus(change);
    if (change.tab) this.panel.scrollTop = 0;
    for (const tab of this.root.querySelectorAll("[role=tab]")) {
      tab.ariaSelected = tab.dataset.tab === this.cache.focus.tab;
    }
    this.paint();
  }

  showNode(node) {
    this.refocus({ tab: "node", node });
  }

  expand(key, limit) {
    this.refocus({ limits: { ...this.cache.focus.limits, [key]: limit } });
  }

  // Shows the position if its frame is here. Until then the last one stays, so nothing flickers.
  paint() {
    if (!this.state) return;
    const { cache, list, stride } = this;
    const position = Math.min(Math.round(this.position / stride) * stride, this.last);
    const frame = cache.frames.get(position);
    if (frame) {
      if (frame !== this.frame) this.showFrame(frame);
      const running = this.following ? this.state.running : [];
      this.graph.show(frame, running, cache.focus.tab === "node" ? cache.focus.node : "");
      if (stride === 1) list.follow(frame.row, cache.pages);
    }
    const pages = (margin) => (stride === 1 ? list.pagesInView(margin) : []);
    clearTimeout(this.prefetchTimer);
    if (cache.ask([position], pages(0))) return;
    // During a run, the neighbours would be out of date before they arrived.
    const prefetch = () => cache.prefetch(position, stride, this.last, pages(300));
    this.prefetchTimer = setTimeout(prefetch, this.state.running.length ? 150 : 0);
  }

  showFrame(frame) {
    const { last } = this;
    this.frame = frame;
    if (fill(this.panel, frame.panel)) {
      this.dress(this.panel);
      this.showBreakpoints(this.panel);
      showTimes(this.panel, this.skew);
    }
    const words = `step ${frame.position.toLocaleString()} of ${last.toLocaleString()}`;
    this.root.querySelector(".position").textContent = this.length ? words : "no steps";
    this.slider.ariaValueNow = frame.position;
    this.slider.ariaValueText = this.length ? `${words}: ${frame.label}` : "no steps";
    this.slider.style.setProperty("--progress", last ? frame.position / last : 0);
    for (const addon of this.addons) addon.frame?.(frame);
    this.onChange();
  }

  // What the reader has opened or closed stays so from step to step.
  dress(element) {
    for (const details of element.querySelectorAll("details[data-fold]")) {
      details.open = this.folds.get(details.dataset.fold) ?? details.open;
    }
  }

  showBreakpoints(element) {
    for (const toggle of element.querySelectorAll("[data-breakpoint]")) {
      const isSet = this.state.breakpoints.includes(toggle.dataset.breakpoint);
      if (toggle.ariaPressed !== String(isSet)) toggle.ariaPressed = isSet;
    }
  }

  showControls() {
    for (const control of this.root.querySelectorAll("[data-control]")) {
      control.ariaDisabled = this.acting || !this.state.enabled.includes(control.dataset.action);
    }
  }

  tick() {
    clearTimeout(this.clock);
    if (showTimes(this.root, this.skew)) this.clock = setTimeout(() => this.tick(), 100);
  }
}
