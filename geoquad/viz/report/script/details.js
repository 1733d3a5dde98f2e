// The chosen row: a key to its colours on the map, and all of its cells in full.

const MOST_NAMES = 8;

// "Tanzania"; or the feature's first texts, since its row number alone would read as its name.
function featureName(columns, row, k) {
  const own = columns.filter(({ side }) => side === k), id = own.find((column) => column.id);
  if (!id || written(id, row) === null) return null;
  if (!id.numbered) return inFull(id, row);
  const said = own.filter(({ kind, texts }) => kind === "text" && texts[row]).map(({ texts }) => texts[row]);
  return said.length ? `${said.slice(0, 2).join(", ")} (row ${inFull(id, row)})` : `row ${inFull(id, row)}`;
}

// Its class, or its own amount; and when it was.
function rowName({ columns, looks, codes, mainColumn, multiples, summary, zone }, row) {
  const named = (name) => columns.find(({ key }) => key === name);
  const amount = looks.ordered ? named(mainColumn) : undefined, value = amount?.numbers?.[row];
  const when = (looks.tracks || zone) && (named("closest_time") ?? named("start"));
  const own = isFinite(value) && (amount.unit ? figure(value, amount.unit, multiples) : inFull(amount, row));
  const name = own ? `${summary.legend.title}: ${own}` : summary.legend.labels[codes[row]];
  return when ? `${inTable(when, row)}${zone ? ` (${zone})` : ""}, ${own || name}` : name;
}

// The features on one side of some rows: "12-1, 12-2 and 3 more".
function featureNames(columns, rows, k) {
  const all = [...new Set(rows.map((row) => featureName(columns, row, k)))];
  return all.slice(0, MOST_NAMES).join(", ") + (all.length > MOST_NAMES ? ` and ${all.length - MOST_NAMES} more` : "");
}

function showDetails(chart, row, onClose) {
  const key = byId("chosen"), panel = byId("details");
  key.replaceChildren();
  panel.replaceChildren();
  key.hidden = panel.hidden = row === null;
  if (row === null) return;
  const { columns, looks, codes, shapes, shapeOf, names, sides, summary } = chart.data;
  const cells = (side) => definitions(element(panel, "dl"), columns
    .filter((column) => (column.side ?? null) === side && !column.repeat)
    .map((column) => [column.source ?? column.name, inFull(column, row)]));

  element(panel, "button", "×", { ariaLabel: "Close", onclick: onClose });
  const own = shapeOf[row], placed = !isNaN(shapes.box(own)[0]), [colour] = looks.classes[codes[row]];
  keyLine(key, "div", [colour, colour], placed ? shapes.kind(own) : RING, rowName(chart.data, row) + (placed ? "" : " (no geometry)"));
  element(panel, "h2", `The chosen ${summary.noun}`);
  cells(null);
  const related = chart.relatedTo(row), partners = chart.partnersOf(related);
  const called = sides.map((_, k) => featureNames(columns, related, k));
  // Left and right tell a reader nothing, so those are named by their sources, where names are alike.
  const prefixes = sides[0] !== "left" ? sides : called[0] === called[1] && names.length > 1 ? names : null;
  sides.forEach((side, k) => {
    if (featureName(columns, row, k) === null) return;
    const name = (prefixes ? `${prefixes[k]}: ` : "") + called[k], features = partners[k];
    const heading = `${side[0].toUpperCase()}${side.slice(1)} feature${names.length > 1 ? `, in ${names[k]}` : ""}`;
    if (features) {
      const drawn = features.find((i) => !isNaN(shapes.box(i)[0])), kind = drawn === undefined ? RING : shapes.kind(drawn);
      const tints = [looks.partners[k] + "50", looks.partners[k]];
      keyLine(key, "div", tints, kind, name + (drawn === undefined ? " (not on this map)" : ""));
      keyLine(panel, "h2", tints, kind, heading);
    } else element(panel, "h2", heading);
    cells(k);
  });
  panel.scrollTop = 0;
}
