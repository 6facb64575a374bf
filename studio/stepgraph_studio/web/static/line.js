// A websocket to the studio that connects again when it is lost, and says so meanwhile.

const RECORD_AWAY = 1013;

class Line {
  constructor(path, notice, opened, receive) {
    Object.assign(this, { path, notice, opened, receive, stopped: notice.textContent });
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(location.origin.replace("http", "ws") + this.path);
    this.socket.onopen = () => this.opened();
    this.socket.onmessage = (event) => {
      this.notice.hidden = true;
      this.receive(JSON.parse(event.data));
    };
    this.socket.onclose = ({ code }) => {
      this.notice.textContent = code === RECORD_AWAY
        ? "The database cannot be reached. This page will go on when it is back."
        : this.stopped;
      this.notice.hidden = false;
      this.retry = setTimeout(() => this.connect(), 2000);
    };
  }

  send(message) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  close() {
    clearTimeout(this.retry);
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
  }
}
