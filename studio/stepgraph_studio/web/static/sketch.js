// The drawn graph as something to edit: a dot under each node to drag from, and edges to click.

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

class Sketch extends GraphView {
  // `connect(source, target, conditional)` hears of a finished drag. The background has no target.
  constructor(canvas, connect) {
    super(canvas);
    this.connect = connect;
  }

  load() {
    super.load();
    for (const [key, { element, count, bounds: [left, top, right, bottom] }] of this.items) {
      if (count) count.lastElementChild.textContent = "!"; // Shown on a node that has a finding.
      Object.assign(element.dataset, { action: "select", value: key });
      if (element.matches(".arrow")) {
        element.prepend(svgElement("path", { class: "reach", d: element.querySelector("path").getAttribute("d") }));
      } else if (!element.matches(".end, .unknown")) {
        const at = { cx: (right - left) / 2, cy: bottom - top };
        const port = svgElement("g", { class: "port" });
        port.append(svgElement("circle", { ...at, r: 11 }), svgElement("circle", { ...at, r: 4.5 }));
        element.append(port);
      }
    }
  }

  mark(marks) {
    for (const [name, keys] of Object.entries(marks)) {
      for (const [key, { element }] of this.items) element.classList.toggle(name, keys.includes(key));
    }
    const [selected] = marks.selected;
    if (selected !== this.followed) this.reveal((this.followed = selected));
  }

  drag(down) {
    if (!down.target.closest(".port")) return super.drag(down);
    const source = down.target.closest("[data-node]").dataset.node;
    const [left, , right, bottom] = this.items.get(source).bounds;
    const wire = svgElement("path", { class: "wire", "marker-end": "url(#arrowhead)" });
    const dragging = new AbortController();
    const on = (type, handler) => window.addEventListener(type, handler, { signal: dragging.signal, capture: true });
    let target, isFar;
    const finish = () => {
      dragging.abort();
      wire.remove();
      target?.classList.remove("aimed");
    };
    on("pointermove", (event) => {
      const corner = this.canvas.getBoundingClientRect();
      const { x, y, scale } = this.view;
      const [toX, toY] = [(event.clientX - corner.left - x) / scale, (event.clientY - corner.top - y) / scale];
      isFar ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 14;
      wire.setAttribute("d", `M${(left + right) / 2},${bottom}q0,30 ${toX - (left + right) / 2},${toY - bottom}`);
      wire.classList.toggle("route", event.shiftKey);
      this.svg.querySelector(".world").append(wire);
      target?.classList.remove("aimed");
      target = this.under(event)?.closest(".box:not(.unknown)");
      target?.classList.add("aimed");
    });
    on("pointerup", (event) => {
      finish();
      const isOnCanvas = this.under(event)?.closest(".drawing");
      if (isFar && isOnCanvas) this.connect(source, target?.dataset.node, event.shiftKey);
    });
    on("pointercancel", finish);
    on("keydown", (event) => event.key === "Escape" && finish());
  }

  under(event) {
    return this.canvas.getRootNode().elementFromPoint(event.clientX, event.clientY);
  }
}
