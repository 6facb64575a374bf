// The drawn graph: marks on nodes and edges, pan, zoom, and keeping the lit node in view.

const READABLE_SCALE = 0.5;
const MARGIN = 100; // Room for labels and counts, which lie outside an item's bounds.

class GraphView {
  constructor(canvas) {
    this.canvas = canvas;
    this.items = new Map();
    this.view = { x: 0, y: 0, scale: 1 };
    this.size = { width: 0, height: 0 };
    const drawing = canvas.querySelector(".drawing");
    drawing.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    drawing.addEventListener("pointerdown", (event) => this.drag(event));
    new ResizeObserver(([entry]) => {
      this.size = entry.contentRect;
      if (this.moved) this.cull();
      else this.fit(READABLE_SCALE);
    }).observe(canvas);
  }

  // Takes over a new SVG. The view stays where it is if the same graph was only redrawn.
  load() {
    const name = this.svg?.dataset.name;
    this.svg = this.canvas.querySelector(".drawing svg");
    this.items = new Map();
    for (const element of this.canvas.querySelectorAll("[data-node], [data-edge]")) {
      const { node, edge } = element.dataset;
      const bounds = element.dataset.bounds.split(" ").map(Number);
      this.items.set(node ?? edge, { element, bounds, count: element.querySelector(".count") });
    }
    const nodes = [...this.canvas.querySelectorAll("[data-show-node][data-node]")];
    const options = nodes.map((element) => new Option(element.dataset.node));
    this.canvas.querySelector("datalist").replaceChildren(...options);
    if (!this.moved || name !== this.svg?.dataset.name) this.fit(READABLE_SCALE);
    else this.place(this.view);
  }

  // A node inside a closed subgraph is shown by the nearest drawn one around it.
  drawn(key) {
    if (key.includes("|")) return key;
    while (key && !this.items.has(key)) key = key.slice(0, Math.max(0, key.lastIndexOf(":")));
    return key;
  }

  show(frame, running, selected) {
    const marks = new Map();
    for (const [key, mark] of Object.entries(frame.marks)) {
      const shown = this.drawn(key);
      const outranked = marks.has(shown) && mark === "next";
      if (!outranked && !(running.length && mark === "lit")) marks.set(shown, mark);
    }
    for (const key of running) marks.set(this.drawn(key), "running");
    let followed;
    for (const [key, item] of this.items) {
      const visits = frame.visits[key] ?? 0;
      const mark = marks.get(key) ?? (visits ? "visited" : "");
      const isLit = mark === "lit" || mark === "running";
      if (isLit || mark === "failed" || mark === "asking") followed = key;
      const isSelected = key === selected;
      if (item.isSelected !== isSelected) {
        item.element.classList.toggle("selected", (item.isSelected = isSelected));
      }
      if (item.mark !== mark) {
        item.element.dataset.mark = item.mark = mark;
        item.element.ariaCurrent = isLit ? "true" : null;
      }
      if (item.count && item.visits !== visits) this.count(item, visits);
    }
    if (followed !== this.followed) this.reveal((this.followed = followed));
  }

  count(item, visits) {
    item.element.dataset.visits = item.visits = visits;
    const [pill, text] = item.count.children;
    const width = 11 + 6 * String(visits).length;
    pill.setAttribute("width", width);
    pill.setAttribute("x", -width / 2);
    text.textContent = visits;
  }

  reveal(key, always = false) {
    if (!this.items.has(key)) return;
    const { x, y, scale } = this.view;
    const [left, top, right, bottom] = this.items.get(key).bounds.map((at) => at * scale);
    const centre = (offset, start, length, room) =>
      always || offset + start < 0 || offset + start + length > room
        ? (room - length) / 2 - start
        : offset;
    const nextX = centre(x, left, right - left, this.size.width);
    const nextY = centre(y, top, bottom - top, this.size.height);
    if (nextX !== x || nextY !== y) this.place({ x: nextX, y: nextY, scale });
  }

  // A graph that would be smaller than `smallest` is shown in part, at a size that can be read.
  fit(smallest = 0) {
    if (!this.svg || !this.size.width) return;
    const [width, height] = [+this.svg.dataset.width, +this.svg.dataset.height];
    const room = this.size;
    const whole = Math.min((room.width - 40) / width, (room.height - 36) / height, this.largest ?? 1.25);
    const scale = whole < smallest ? 0.85 : whole;
    const y = Math.max(18, (room.height - height * scale) / 2);
    this.moved = smallest === 0 && whole < READABLE_SCALE;
    this.place({ x: (room.width - width * scale) / 2, y, scale });
    if (whole < smallest) this.reveal(this.items.has(this.followed) ? this.followed : "__start__");
  }

  zoom(factor, atX = this.size.width / 2, atY = this.size.height / 2) {
    const { x, y, scale } = this.view;
    const next = Math.min(4, Math.max(0.02, scale * factor));
    const ratio = next / scale;
    this.moved = true;
    this.place({ x: atX - (atX - x) * ratio, y: atY - (atY - y) * ratio, scale: next });
  }

  wheel(event) {
    event.preventDefault();
    const { left, top } = this.canvas.getBoundingClientRect();
    const speed = event.ctrlKey ? 0.01 : 0.0015; // A pinch arrives as a slow wheel with Control.
    this.zoom(Math.exp(-event.deltaY * speed), event.clientX - left, event.clientY - top);
  }

  drag(down) {
    const drawing = down.currentTarget;
    const start = this.view;
    const dragging = new AbortController();
    const move = (event) => {
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      if (Math.hypot(dx, dy) < 4 && this.view === start) return;
      drawing.setPointerCapture(down.pointerId); // So that letting go is no click on a node.
      this.moved = true;
      this.place({ ...start, x: start.x + dx, y: start.y + dy });
    };
    drawing.addEventListener("pointermove", move, { signal: dragging.signal });
    window.addEventListener("pointerup", () => dragging.abort(), { once: true });
  }

  place(view) {
    this.view = view;
    const transform = `translate(${view.x} ${view.y}) scale(${view.scale})`;
    this.svg?.querySelector(".world").setAttribute("transform", transform);
    this.cull();
  }

  // Browsers lay out and paint an SVG whole, so what is out of sight is taken out of it.
  cull() {
    const { x, y, scale } = this.view;
    const { width, height } = this.size;
    const outside = (offset, from, to, room) =>
      offset + (to + MARGIN) * scale < 0 || offset + (from - MARGIN) * scale > room;
    for (const { element, bounds: [left, top, right, bottom] } of this.items.values()) {
      const isFar = outside(x, left, right, width) || outside(y, top, bottom, height);
      element.classList.toggle("far", isFar);
    }
  }
}
