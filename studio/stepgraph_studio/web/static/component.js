// The debugger as a Streamlit component: its websocket, the address bar, and the page around it.

class LiveDebugger {
  constructor(root, data) {
    this.data = data;
    this.offline = root.querySelector(".offline");
    this.app = new Debugger(root, (message) => this.send(message), () => this.changed());
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(`ws://${location.host}${this.data.socket}`);
    this.socket.onopen = () => {
      this.offline.hidden = true;
      this.app.disconnected();
      this.app.open(this.app.state ? this.where() : this.data.place);
    };
    this.socket.onmessage = (event) => this.app.receive(JSON.parse(event.data));
    this.socket.onclose = () => {
      this.offline.hidden = false;
      this.retry = setTimeout(() => this.connect(), 2000);
    };
  }

  send(message) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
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
    if (!this.data.address) return;
    const query = new URLSearchParams(Object.entries(this.where()).filter(([, value]) => value));
    history.replaceState(history.state, "", `${location.pathname}?${query}`);
  }

  destroy() {
    clearTimeout(this.retry);
    clearTimeout(this.lull);
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
    this.app.destroy();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".debugger");
  root.style.height = data.height;
  root.live ??= new LiveDebugger(root, data);
  root.live.rerun(data, setTriggerValue);
  return () => {
    root.live?.destroy();
    root.live = null;
  };
}
