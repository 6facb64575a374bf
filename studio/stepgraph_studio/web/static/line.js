// A websocket to the studio that connects again when it is lost, and says so meanwhile.

class Line {
  constructor(path, notice, opened, receive) {
    Object.assign(this, { path, notice, opened, receive });
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(`ws://${location.host}${this.path}`);
    this.socket.onopen = () => {
      this.notice.hidden = true;
      this.opened();
    };
    this.socket.onmessage = (event) => this.receive(JSON.parse(event.data));
    this.socket.onclose = () => {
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
