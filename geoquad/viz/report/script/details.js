// The chosen row: a key to its colours on the map, and all of its cells in full.

// "Tanzania"; or the feature's first texts, since its row number alone would read as its name.
function featureName(columns, row, k) {
  const own = columns.filter(({ side }) => side === k), id = own.find((column) => column.id);
  if (!id || written(id, row) === null) return null;
  if (!id.numbered) return inFull(id, row);
  const said = own.filter(({ kind, texts }) => kind === "text" && texts[row]).map(({ texts }) => texts[row]);
  return said.length ? `${said.slice(0, 2).join(", ")} (row ${inFull(id, row)})` : `row ${inFull(id, row)}`;
}

// Its class, or its own amount; and when it was.
function rowName({ columns, looks, codes, mainColumn, multiples, summary }, row) {
  const named = (name) => columns.find(({ key }) => key === name);
  const amount = looks.ordered ? named(mainColumn) : undefined, value = amount?.numbers?.[row];
  const when = looks.tracks && (named("closest_time") ?? named("start"));
  const own = isFinite(value) && (amount.unit ? figure(value, amount.unit, multiples) : inFull(amount, row));
  const name = own ? `${summary.legend.title}: ${own}` : summary.legend.labels[codes[row]];
  return when ? `${inTable(when, row)}, ${own || name}` : name;
}

function showDetails(chart, row, onClose) {
  const key = byId("chosen"), panel = byId("details");
  key.replaceChildren();
  panel.replaceChildren();
  key.hidden = panel.hidden = row === null;
  if (row === null) return;
  const { columns, looks, codes, shapes, shapeOf, names, summary } = chart.data;
  const cells = (side) => definitions(element(panel, "dl"), columns
    .filter((column) => (column.side ?? null) === side && !column.repeat)
    .map((column) => [side === null ? column.name : column.source ?? column.name.replace(/_(left|right)$/, ""), inFull(column, row)]));

  element(panel, "button", "×", { ariaLabel: "Close", onclick: onClose });
  const own = shapeOf[row], placed = !isNaN(shapes.box(own)[0]), [colour] = looks.classes[codes[row]];
  keyLine(key, "div", [colour, colour], placed ? shapes.kind(own) : RING, rowName(chart.data, row) + (placed ? "" : " (no geometry)"));
  element(panel, "h2", `The chosen ${summary.noun}`);
  cells(null);
  const partners = chart.partnersOf(row);
  ["Left", "Right"].forEach((side, k) => {
    const name = featureName(columns, row, k), features = partners[k];
    if (name === null) return;
    const heading = `${side} feature${names.length > 1 ? `, in ${names[k]}` : ""}`;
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
