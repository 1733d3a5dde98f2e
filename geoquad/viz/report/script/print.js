// The page on paper: the map as it is on the screen, and all the filtered rows with all their columns.

const PAPER = 680; // pixels across A4 or Letter, upright and within margins
const LINE_LENGTH = 130; // characters that fit across it
const WRAPS_AT = 36; // characters; a longer cell takes several lines
const MOST_CELLS = 300000; // with more, a browser takes minutes to lay out the pages

// The columns in sets that fit across the paper. The first, which names the row, is in each.
function bands(columns, rows) {
  const widthOf = (column) => 2 + Math.min(WRAPS_AT, rows.reduce(
    (most, row) => Math.max(most, inTable(column, row).length), column.name.length));
  const [first, ...others] = columns, room = LINE_LENGTH - widthOf(first), sets = [[first]];
  let used = 0;
  for (const column of others) {
    const width = widthOf(column);
    if (used + width > room) {
      sets.push([first]);
      used = 0;
    }
    sets.at(-1).push(column);
    used += width;
  }
  return sets;
}

function preparePrint({ columns }, filtered, { x, y }) {
  const sheet = byId("printed"), view = byId("view");
  for (const [name, value] of [["width", `${x}px`], ["height", `${y}px`], ["zoom", Math.min(1, PAPER / x)]])
    view.style.setProperty(`--${name}`, value);
  const rows = filtered.slice(0, MOST_CELLS / columns.length), sets = columns.length ? bands(columns, rows) : [];
  sheet.replaceChildren();
  if (rows.length < filtered.length)
    element(sheet, "p", `These are the first ${grouped(rows.length)} of ${grouped(filtered.length)} rows. For the rest, filter further, or download the CSV.`);
  sets.forEach((set, k) => {
    element(sheet, "h2", counted(rows.length, "row") + (sets.length > 1 ? `: part ${k + 1} of ${sets.length} of their columns` : ""));
    const table = element(sheet, "table"), head = element(element(table, "thead"), "tr"), body = element(table, "tbody");
    const looks = set.map(({ numbers }) => ({ className: numbers ? "number" : "" }));
    set.forEach((column, c) => element(head, "th", column.name, looks[c]));
    for (const row of rows) {
      const line = element(body, "tr");
      set.forEach((column, c) => element(line, "td", inTable(column, row), looks[c]));
    }
  });
}
