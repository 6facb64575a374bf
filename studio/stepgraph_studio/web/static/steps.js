// The step list. Only the pages of rows that are in view exist in the document.

const ROW_HEIGHT = 30;

class StepList {
  constructor(scroller, pageRows, onScroll) {
    this.scroller = scroller;
    this.rows = scroller.firstElementChild;
    this.pageRows = pageRows;
    this.length = this.top = this.height = 0;
    this.shown = new Map();
    scroller.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    scroller.addEventListener("scroll", () => {
      this.top = scroller.scrollTop;
      onScroll();
    });
    new ResizeObserver(([entry]) => {
      this.height = entry.contentRect.height;
      this.select(this.selected);
      onScroll();
    }).observe(scroller);
  }

  resize(length) {
    this.length = length;
    this.rows.style.height = `${length * ROW_HEIGHT}px`;
    this.top = Math.max(0, Math.min(this.top, length * ROW_HEIGHT - this.height));
  }

  pagesInView(margin = 0) {
    const page = (y) => Math.floor(y / ROW_HEIGHT / this.pageRows);
    const end = Math.min(this.top + this.height + margin, this.length * ROW_HEIGHT - 1);
    const pages = [];
    for (let n = page(Math.max(0, this.top - margin)); n <= page(end); n++) pages.push(n);
    return pages;
  }

  // Brings a row into view, with one more on each side.
  select(row = 0) {
    this.selected = row;
    const lowest = Math.min(row + 2, this.length) * ROW_HEIGHT - this.height;
    const top = Math.max(0, Math.min(Math.max(this.top, lowest), (row - 1) * ROW_HEIGHT));
    if (top === this.top) return;
    this.top = top;
    // Scrolling lays the page out, so it waits until all else has been changed.
    queueMicrotask(() => (this.scroller.scrollTop = top));
  }

  // A page that is not in `pages` keeps its old rows until the new ones arrive.
  follow(selected, pages) {
    if (selected !== this.selected) this.select(selected);
    const wanted = this.pagesInView();
    for (const [number, element] of this.shown) {
      if (!wanted.includes(number)) element.remove(), this.shown.delete(number);
    }
    for (const number of wanted.filter((number) => pages.has(number))) {
      if (!this.shown.has(number)) {
        const element = document.createElement("div");
        const later = wanted.find((other) => other > number && this.shown.has(other));
        this.rows.insertBefore(element, this.shown.get(later) ?? null);
        this.shown.set(number, element);
      }
      fill(this.shown.get(number), pages.get(number));
    }
    const row = this.rows.querySelector(`[data-row="${this.selected}"]`);
    if (row === this.marked) return;
    this.marked?.classList.remove("selected");
    (this.marked = row)?.classList.add("selected");
  }
}
