// The frames and pages of rows near the position, and asking for those that are missing.
//
// One request is out at a time, so a fast drag asks only for where it has got to.

const AHEAD = 24;
const BATCH = 3;
const MOST_KEPT = 400;

class FrameCache {
  constructor(send) {
    this.send = send;
    this.frames = new Map();
    this.pages = new Map();
    this.focus = { tab: "changes", node: "", limits: {} };
    this.asking = this.outdated = false;
  }

  refocus(change) {
    Object.assign(this.focus, change);
    this.frames.clear();
    this.outdated = this.asking;
  }

  dropFrom(position) {
    for (const key of this.frames.keys()) if (key >= position) this.frames.delete(key);
    this.pages.clear();
  }

  receive({ frames, pages }) {
    if (this.frames.size > MOST_KEPT) this.frames.clear();
    if (this.pages.size > MOST_KEPT) this.pages.clear();
    if (!this.outdated) for (const frame of frames) this.frames.set(frame.position, frame);
    for (const [number, html] of Object.entries(pages)) this.pages.set(+number, html);
    this.asking = this.outdated = false;
  }

  // Says whether a request is out.
  ask(positions, pageNumbers) {
    if (this.asking) return true;
    const frames = positions.filter((position) => !this.frames.has(position)).slice(0, BATCH);
    const pages = pageNumbers.filter((number) => !this.pages.has(number));
    this.asking = frames.length + pages.length > 0;
    if (this.asking) this.send({ type: "want", frames, pages, ...this.focus });
    return this.asking;
  }

  prefetch(position, stride, last, pageNumbers) {
    const near = [];
    for (let distance = 1; distance <= AHEAD; distance++) {
      near.push(position - distance * stride, position + distance * stride);
    }
    this.ask(near.filter((other) => other >= 0 && other <= last), pageNumbers);
  }
}
