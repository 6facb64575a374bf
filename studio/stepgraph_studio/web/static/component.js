// The debugger as a Streamlit component: its websocket, the address bar, and the page around it.

class LiveDebugger {
  constructor(root, data) {
    this.data = data;
    this.app = new Debugger(root, (message) => this.line.send(message), () => this.changed());
    const opened = () => {
      this.app.disconnected();
      this.app.open(this.app.state ? this.where() : this.data.place);
    };
    const receive = (message) => this.app.receive(message);
    this.line = new Line(data.socket, root.querySelector(".offline"), opened, receive);
  }

  // Streamlit calls this on every rerun. Only a new `visit` means that the reader chose a place.
  rerun(data, report) {
    if (data.visit !== this.data.visit) {
      this.reported = null;
      this.app.open(data.place);
    }
    Object.assign(this, { data, report });
  }

  where() {
    const { graph, thread } = this.app.state.place;
    return { graph, thread, checkpoint: (!this.app.following && this.app.frame?.id) || "" };
  }

  changed() {
    // Of two triggers sent close together Streamlit keeps the last, and a lesson has its own.
    if (!this.data.reports) return;
    const { place } = this.app.state;
    clearTimeout(this.lull);
    if (JSON.stringify(place) === this.reported) {
      this.lull = setTimeout(() => this.link(), 150); // Browsers limit how often this may happen.
    } else {
      this.reported = JSON.stringify(place);
      this.link();
      this.report("place", { ...place, visit: this.data.visit });
    }
  }

  link() {
    const query = new URLSearchParams(Object.entries(this.where()).filter(([, value]) => value));
    history.replaceState(history.state, "", `${location.pathname}?${query}`);
  }

  destroy() {
    clearTimeout(this.lull);
    this.line.close();
    this.app.destroy();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".debugger");
  const cleanup = keepAlive(root, data.height, () => new LiveDebugger(root, data));
  root.live.rerun(data, setTriggerValue);
  return cleanup;
}
