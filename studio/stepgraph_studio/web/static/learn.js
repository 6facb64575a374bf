// A lesson beside the debugger: its pane follows the timeline, and its task has a code editor.

class LessonPane {
  constructor(app) {
    this.app = app;
    const panes = app.root.querySelector(".panes");
    app.root.classList.add("learning");
    panes.insertAdjacentHTML("afterbegin", '<aside class="pane lesson" aria-label="Lesson" data-region="lesson"></aside>');
    panes.insertAdjacentHTML("beforeend", '<div class="workbench" data-region="code"></div>');
    [this.pane, this.bench] = [panes.firstElementChild, panes.lastElementChild];
    this.pane.addEventListener("scroll", ({ target }) => target.matches("article") && (this.scrolled = target.scrollTop), true);
    this.bench.addEventListener("click", ({ target }) => target.matches("[data-restore]") && this.restore());
    // A lost connection takes its session with it, so the new one is told the card.
    const open = app.open.bind(app);
    app.open = (place) => open({ checkpoint: this.card ? String(+this.card + 1) : place.checkpoint });
  }

  update(update) {
    const { card, turn, cardTab, cardNode, cues } = this.pane.firstElementChild.dataset;
    const article = this.pane.querySelector("article");
    if ("lesson" in update.regions) {
      article.scrollTop = this.scrolled = card === this.card ? this.scrolled : 0;
      article.querySelector(".verdict")?.scrollIntoView({ block: "nearest" });
    }
    if (this.card && card !== this.card) this.link(card);
    [this.card, this.cues] = [card, JSON.parse(cues)];
    if (turn !== this.turn) this.app.refocus({ tab: cardTab, node: cardNode });
    this.turn = turn;
    const source = this.bench.firstElementChild;
    if (source && source !== this.editor?.element) this.edit(source);
    this.frame(this.app.frame);
  }

  frame(frame) {
    const { app } = this;
    const card = app.length && frame?.position === app.position ? this.cues?.[frame.position] : undefined;
    if (card === undefined || card === +this.card || app.unanswered.length) return;
    app.act("follow_step", String(card), true);
  }

  link(card) {
    const address = new URL(location);
    address.searchParams.set("card", +card + 1);
    history.replaceState(history.state, "", address);
  }

  edit(source) {
    const before = this.editor;
    this.editor = new CodeEditor(source, () => this.app.act("play_card"));
    const name = source.querySelector(".title").textContent;
    this.editor.show({ key: source.dataset.key, name, line: 1, text: this.editor.area.defaultValue });
    this.editor.paint();
    const paper = source.querySelector(".paper");
    const { find } = source.dataset;
    const rows = [...this.editor.colours.children];
    const row = find && rows.find((one) => one.textContent.includes(find));
    const isSame = before?.element.dataset.find === find;
    paper.scrollTop = isSame ? this.codeScrolled : row ? row.offsetTop - 28 : 0;
    if (row) row.classList.add("current");
    paper.addEventListener("scroll", () => (this.codeScrolled = paper.scrollTop));
  }

  restore() {
    this.editor.replace(0, this.editor.area.value.length, this.editor.element.dataset.original);
  }
}

ADDONS.push((app) => new LessonPane(app));
CLICKS.nextLesson = (app) => app.root.live.report("next", true);
