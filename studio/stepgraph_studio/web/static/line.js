// A websocket to the studio that connects again when it is lost, and says so meanwhile.

const TOO_LARGE = 1009;
const CLOSINGS = {
  [TOO_LARGE]: "That is over the limit of 64 MB, so nothing was done with it.",
  1013: "The database cannot be reached. This page will go on when it is back.",
};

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
      this.notice.textContent = CLOSINGS[code] ?? this.stopped;
      this.notice.hidden = false;
      this.retry = setTimeout(() => this.connect(), code === TOO_LARGE ? 5000 : 2000);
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
