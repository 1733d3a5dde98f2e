// The headline, the legend and the histogram, for the rows that pass the filters.

function tally(codes, rows, length) {
  const counts = Array(length).fill(0);
  for (const row of rows) if (codes[row] >= 0) counts[codes[row]]++;
  return counts;
}

function largestOfEach(groups, values, rows) {
  const largest = new Map();
  for (const row of rows) largest.set(groups[row], Math.max(values[row], largest.get(groups[row]) ?? 0));
  return [...largest.values()];
}

function commonestKind(shapes, positions) {
  const counts = [0, 0, 0];
  for (const i of positions) if (!isNaN(shapes.boxes[4 * i])) counts[shapes.kind(i)]++;
  return counts.lastIndexOf(Math.max(...counts));
}

class Summary {
  constructor(data) {
    Object.assign(this, { data, ofAll: byId("headline").textContent });
    this.classes = element(byId("legend"), "div");
    this.layers = element(byId("legend"), "div");
  }

  // With no filter, the figures that came with the page stand: they also count rows that it lacks.
  setRows(rows) {
    const filtered = rows.length < this.data.codes.length;
    byId("headline").textContent = filtered ? this.headline(rows) : this.ofAll;
    byId("filtered").hidden = !filtered;
    byId("filtered").textContent = `filtered from ${grouped(this.data.codes.length)}`;
    this.legend(rows, filtered);
    if (this.data.summary.histogram) this.histogram(rows, filtered);
  }

  // As `Labels.headline`.
  headline(rows) {
    const { summary: { noun, scope, totals, ground, unshared }, multiples } = this.data;
    const said = [counted(rows.length, noun) + scope];
    for (const { how, words, unit, values } of totals) {
      const known = rows.filter((row) => !isNaN(values[row]));
      if (!known.length) continue;
      const sized = known.filter((row) => values[row] > 0);
      const parts = how === "ground" && ground ? largestOfEach(ground, values, sized) : known.map((row) => values[row]);
      let total = how === "min" || how === "max" ? parts.reduce((a, b) => Math[how](a, b)) : parts.reduce((a, b) => a + b, 0);
      if (how === "ground" && unshared) total = Math.max(total, sized.reduce((sum, row) => sum + unshared[row], 0));
      const bound = parts.length < sized.length ? "at least " : "";
      said.push(words.replace("{}", bound + (total ? figure(total, unit, multiples) : `0 ${unit}`.trim())));
    }
    return said.join(", ");
  }

  legend(rows, filtered) {
    const { summary: { legend }, codes, looks, shapes, shapeOf } = this.data;
    const counts = filtered ? tally(codes, rows, legend.labels.length) : legend.counts;
    this.classes.replaceChildren();
    element(this.classes, "h2", legend.title);
    counts.forEach((count, code) => {
      if (!count) return;
      const kind = commonestKind(shapes, rows.filter((row) => codes[row] === code).map((row) => shapeOf[row]));
      const [fill, edge] = looks.classes[code];
      keyLine(this.classes, "div", [fill, kind === RING ? edge : fill], kind, `${legend.labels[code]}  (${grouped(count)})`);
    });
  }

  // The sources that the map has just drawn.
  setLayers(layers) {
    const { names, shapes } = this.data;
    this.layers.replaceChildren();
    layers.forEach(({ seen, buried, fill, edge }, k) => {
      if (seen.length) keyLine(this.layers, "div", [fill, edge], commonestKind(shapes, seen), names[k]);
      else if (buried) element(this.layers, "small", `To see the outlines of ${names[k]}, zoom in or filter.`);
    });
  }

  histogram(rows, filtered) {
    const { summary: { histogram }, columns, multiples } = this.data, { name, labels, codes, unit } = histogram;
    const counts = filtered ? tally(codes, rows, labels.length) : histogram.counts, most = Math.max(...counts, 1);
    byId("histogram").replaceChildren();
    element(byId("histogram"), "h2", `Rows by ${name}`);
    const bars = element(byId("histogram"), "div", "", { className: "bars" });
    counts.forEach((count, k) => {
      element(bars, "span", labels[k]);
      const bar = element(bars, "span");
      element(bar, "i").style.width = `${(100 * count) / most}%`;
      element(bar, "b", grouped(count));
    });
    const missing = filtered ? rows.filter((row) => codes[row] < 0).length : histogram.missing;
    if (missing) element(byId("histogram"), "small", `Not counted: ${counted(missing, "row")} with no ${name}.`);
    const numbers = columns.find(({ key }) => key === histogram.column)?.numbers;
    const values = Float64Array.from(numbers ? rows.filter((row) => codes[row] >= 0) : [], (row) => numbers[row]).sort();
    const middle = (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
    const spread = filtered ? [middle, values.at(-1)] : histogram.spread;
    byId("spread").replaceChildren();
    if (values.length)
      definitions(byId("spread"), ["Median", "Largest"].map((word, k) => [`${word} ${name}`, figure(spread[k], unit, multiples)]));
  }
}
