// Presenting: large type, the step's sentence, and playing the timeline by itself.

const STEP_MILLISECONDS = 2000;

class Presenter {
  constructor(app) {
    this.app = app;
    const find = (selector) => app.root.querySelector(selector);
    [this.caption, this.speed] = [find(".caption"), find("[data-speed]")];
    [this.playButton, this.presentButton] = [find("[data-autoplay]"), find("[data-present]")];
    const { signal } = app.listening;
    this.playButton.addEventListener("click", () => (this.timer ? this.pause() : this.play()));
    this.presentButton.addEventListener("click", () => this.present());
    this.speed.addEventListener("change", () => this.timer && this.wait());
    document.addEventListener("keydown", (event) => this.escape(event), { signal });
    signal.addEventListener("abort", () => this.pause());
  }

  present() {
    const isOn = this.app.root.classList.toggle("presenting");
    this.presentButton.ariaPressed = isOn;
    this.app.graph.largest = isOn ? 2 : undefined;
    this.app.graph.fit(READABLE_SCALE);
  }

  escape(event) {
    const isBusy = this.app.dialog.open || event.composedPath()[0].matches("textarea, [type=search]");
    if (event.key === "Escape" && !isBusy && this.presentButton.ariaPressed === "true") this.present();
  }

  // Only recorded steps are played. Running a node is always the reader's own decision.
  play() {
    if (this.app.position === this.app.last) this.app.seek(0);
    this.wait();
  }

  wait() {
    clearTimeout(this.timer);
    if (this.app.position >= this.app.last) return this.pause();
    this.expected = this.app.position;
    this.playButton.ariaPressed = true;
    this.timer = setTimeout(() => {
      this.app.seek((this.expected = this.app.position + 1));
      this.wait();
    }, STEP_MILLISECONDS / this.speed.value);
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.playButton.ariaPressed = false;
  }

  frame({ sentence }) {
    this.caption.textContent = sentence;
    if (this.timer && this.app.position !== this.expected) this.pause(); // The reader took over.
  }
}

ADDONS.push((app) => new Presenter(app));
