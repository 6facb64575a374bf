// The exported player: it answers the debugger's messages from a reel. See `player/reel.py`.

class Projector {
  constructor(root, reel) {
    this.reel = reel;
    root.classList.add("player");
    for (const tab of root.querySelectorAll("[role=tab]")) {
      if (tab.dataset.tab !== "node" && !reel.tracks[0].panels[tab.dataset.tab]) tab.remove();
    }
    this.app = new Debugger(root, (message) => queueMicrotask(() => this.answer(message)));
    this.show(reel.branch, 0, false);
  }

  text(number) {
    const fragment = this.reel.fragments[number];
    if (typeof fragment === "string") return fragment;
    return fragment.map((part) => this.text(part < 0 ? number + part : part)).join("");
  }

  answer(message) {
    if (message.type === "act") return this.act(message.action, +message.value);
    const pages = message.pages.map((number) => [number, this.text(this.track.pages[number])]);
    const frames = message.frames.map((position) => this.frame(position, message));
    this.app.receive({ type: "frames", frames, pages: Object.fromEntries(pages) });
  }

  // Asking for more of any value shows the uncut panel.
  frame(position, { tab, node, limits }) {
    const frame = JSON.parse(this.text(this.track.stills[position]));
    const forms = tab === "node" ? this.node(node, frame.marks) : this.track.panels[tab][position];
    const html = this.text(forms.at(Object.keys(limits).length ? -1 : 0));
    return { ...frame, panel: tab === "node" ? frame.panel + html : html };
  }

  node(chosen, marks) {
    const marked = (mark) => Object.keys(marks).filter((key) => marks[key] === mark);
    const keys = [chosen, ...["failed", "lit", "asking", "next"].flatMap(marked)];
    return this.track.nodes[keys.find((key) => key && Object.hasOwn(this.track.nodes, key)) ?? ""];
  }

  act(action, value) {
    if (action === "view_branch") return this.show(value, TIP, true);
    const holds = ([, track]) => action === "view_checkpoint" && track.checkpoints.includes(value);
    const [branch, track] = Object.entries(this.reel.tracks).find(holds) ?? [this.branch];
    this.show(branch, track ? track.checkpoints.indexOf(value) : null, true);
  }

  show(branch, go, acted) {
    const { regions, checkpoints, rows } = (this.track = this.reel.tracks[(this.branch = branch)]);
    this.app.receive({
      type: "update",
      regions: Object.fromEntries(Object.entries(regions).map(([name, n]) => [name, this.text(n)])),
      extent: { steps: checkpoints.length, rows, kept: 0, go },
      enabled: [], running: [], breakpoints: [], has_code: false, acted, now: Date.now() / 1000,
    });
  }
}

ADDONS.push((app) => ({
  frame({ position }) {
    app.panel.querySelector(".visits .here")?.classList.remove("here");
    app.panel.querySelector(`.visits [data-seek="${position}"]`)?.classList.add("here");
  },
}));

const packed = Uint8Array.from(atob(document.getElementById("reel").text), (c) => c.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
new Projector(document.querySelector(".debugger"), await new Response(unpacked).json());
