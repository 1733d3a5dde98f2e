// The table: a page of rows at a time, to sort and to choose from.

const PAGE = 100;
const LONGEST_CELL = 300; // characters; more would not show, and the chosen row has them all
const COLLATE = new Intl.Collator("en", { numeric: true }).compare;
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity, Enter: 0 };

// Rows with no value go last, either way.
function sorted(rows, { numbers, texts }, direction) {
  const missing = numbers ? (row) => isNaN(numbers[row]) : (row) => texts[row] === null;
  const compare = (a, b) => (numbers && numbers[a] - numbers[b]) || (texts ? COLLATE(texts[a], texts[b]) : 0);
  return rows.sort((a, b) => (missing(a) || missing(b) ? missing(a) - missing(b) : direction * compare(a, b)) || a - b);
}

class Table {
  constructor({ columns, mainColumn, codes }, onSort, onChoose) {
    Object.assign(this, { columns, mainColumn, count: codes.length, onChoose, rows: [], page: 0, chosen: null });
    this.head = document.querySelector("thead tr");
    this.body = document.querySelector("tbody");
    for (const column of columns) {
      const cell = element(this.head, "th", column.name, { tabIndex: 0, className: this.classOf(column) });
      cell.onclick = () => onSort(column, cell.getAttribute("aria-sort") === "ascending" ? -1 : 1);
      cell.onkeydown = ({ key }) => { if (key === "Enter") cell.click(); };
    }
    this.body.onkeydown = (event) => this.step(event);
    byId("previous").onclick = () => this.turnTo(this.page - 1);
    byId("next").onclick = () => this.turnTo(this.page + 1);
    byId("rounding").hidden = !columns.some(({ rounded }) => rounded);
  }

  classOf({ key, numbers, numbered }) {
    return [numbers && "number", numbered && "numbered", key === this.mainColumn && "main"].filter(Boolean).join(" ");
  }

  setRows(rows, sort) {
    this.rows = rows;
    this.columns.forEach((column, k) => {
      const cell = this.head.cells[k];
      if (column === sort?.column) cell.setAttribute("aria-sort", sort.direction > 0 ? "ascending" : "descending");
      else cell.removeAttribute("aria-sort");
    });
    this.turnTo(0);
  }

  turnTo(page) {
    const { rows, count } = this, first = page * PAGE, some = rows.slice(first, first + PAGE);
    this.page = page;
    this.body.replaceChildren();
    for (const row of some) {
      const line = element(this.body, "tr", "", { onclick: () => this.onChoose(row) });
      for (const column of this.columns)
        element(line, "td", inTable(column, row).slice(0, LONGEST_CELL).replace(/\r\n?|\n/g, " ↵ "), {
          className: this.classOf(column),
          title: inFull(column, row),
        });
    }
    this.highlight();
    const listed = some.length ? `${grouped(first + 1)}–${grouped(first + some.length)} of ${grouped(rows.length)}` : "No rows";
    byId("count").textContent = listed + (rows.length < count ? `, filtered from ${grouped(count)}` : "");
    byId("previous").disabled = page === 0;
    byId("next").disabled = first + PAGE >= rows.length;
    byId("scroll").scrollTop = 0;
  }

  // One row takes the Tab key; the arrows move from there.
  highlight() {
    const lines = [...this.body.rows], at = this.rows.indexOf(this.chosen) - this.page * PAGE;
    lines.forEach((line, k) => {
      line.classList.toggle("chosen", k === at);
      line.tabIndex = k === (lines[at] ? at : 0) ? 0 : -1;
    });
    return lines[at];
  }

  choose(row) {
    this.chosen = row;
    const page = Math.floor(this.rows.indexOf(row) / PAGE);
    if (page >= 0 && page !== this.page) this.turnTo(page);
    const line = this.highlight(), scroll = byId("scroll"), { scrollLeft } = scroll;
    line?.focus({ preventScroll: true });
    line?.scrollIntoView({ block: "nearest" });
    scroll.scrollLeft = scrollLeft;
  }

  step(event) {
    if (!Object.hasOwn(STEPS, event.key)) return;
    event.preventDefault();
    const at = this.page * PAGE + event.target.sectionRowIndex + STEPS[event.key];
    this.onChoose(this.rows[Math.max(0, Math.min(at, this.rows.length - 1))]);
  }
}
