// The map: what is drawn, in what order, and where the view goes. Leaflet only moves the view.

const CONTEXT = 12; // the view takes in a row's features if they are under this many rows long
const MOST_INK = 0.04; // of the map; more outlines over the rows would hide their colours
// With more of the map than this in colour, only a rare class gets dots: as in figure/overview.py.
const EVIDENT = 0.2, EVIDENT_ZONES = 0.05, RARE = 200;
const HALO = { fill: "#0000", edge: "#fffb" }; // sets a line off from any colour

class Chart {
  constructor(data, onPick, onDraw) {
    Object.assign(this, { data, onDraw, rows: [], layers: data.layers, chosen: null });
    this.map = L.map("map", { crs: L.CRS.Simple, minZoom: -12, maxZoom: 30, zoomSnap: 0, zoomAnimation: false });
    this.map.attributionControl.setPrefix("geoquad, with Leaflet");
    this.painter = new Painter(L.DomUtil.create("canvas", "", this.map.getPane("overlayPane")), data.shapes);
    this.show(data.box);
    this.map.on("moveend", () => this.redraw());
    this.map.on("click", (event) => onPick(this.rowAt(event.containerPoint)));
    new ResizeObserver(() => this.map.invalidateSize()).observe(byId("map"));
  }

  // Of a zone's rows only the highest is drawn.
  setRows(rows) {
    const { heights, shapeOf } = this.data, highest = new Map();
    for (const row of heights ? rows : []) {
      const other = highest.get(shapeOf[row]);
      if (other === undefined || heights[row] > heights[other]) highest.set(shapeOf[row], row);
    }
    this.rows = heights ? [...highest.values()] : rows;
    this.layers = this.layersOf(rows);
    this.redraw();
  }

  // The sources, with only the classes of the right one that these rows have.
  layersOf(rows) {
    const { layers, rightClasses, summary } = this.data;
    if (!rightClasses) return layers;
    const classes = new Set(rows.map((row) => summary.classes[row]));
    return [layers[0], layers[1].filter((_, k) => rightClasses[k] >= 0 && classes.has(rightClasses[k]))];
  }

  get place() {
    const { lng, lat } = this.map.getCenter();
    return [lng, lat, this.map.getZoom()];
  }

  set place([x, y, zoom]) {
    this.map.setView([y, x], zoom, { animate: false });
  }

  show(box, margin = 0) {
    const pad = side(box) * margin || (side(box) ? 0 : 2);
    this.map.fitBounds([[box[1] - pad, box[0] - pad], [box[3] + pad, box[2] + pad]], { animate: false });
  }

  boxOf(positions) {
    const { shapes } = this.data;
    return positions.reduce((box, i) => (
      isNaN(shapes.box(i)[0]) ? box : box ? union(box, shapes.box(i)) : [...shapes.box(i)]), null);
  }

  showRows(rows = this.rows) {
    const box = this.boxOf(rows.map((row) => this.data.shapeOf[row]));
    if (box) this.show(box, 0.06);
  }

  // Those that `data.box` leaves out, for lying far from the rest.
  remoteRows() {
    const { shapes, shapeOf, box } = this.data;
    return [...shapeOf.keys()].filter((row) => !isNaN(shapes.box(shapeOf[row])[0]) && !this.painter.sees(shapeOf[row], box));
  }

  // The row first; and for a change, the others that have one of its two features: the parts of a split.
  relatedTo(row) {
    const { grouped, columns, codes } = this.data, group = grouped && columns.find(({ key }) => key === "group")?.numbers;
    if (!group) return [row];
    const shares = (other) => columns.some((x) => x.id && written(x, other) === written(x, row));
    return [row, ...[...codes.keys()].filter((other) => other !== row && group[other] === group[row] && shares(other))];
  }

  // For the left and the right, the shapes of some rows' features.
  partnersOf(rows) {
    return this.data.partners.map(({ starts, members }, k) => {
      const features = new Set(rows.flatMap((row) => [...members.subarray(starts[row], starts[row + 1])]));
      return [...features].map((feature) => this.data.layers.at(-k)[feature]);
    });
  }

  showRow(row) {
    const related = this.relatedTo(row), shapes = related.map((each) => this.data.shapeOf[each]), own = this.boxOf(shapes);
    const features = this.partnersOf(related).flat(), both = this.boxOf([...shapes, ...features]);
    if (!both) return;
    const fits = features.length && (!own || !side(own) || side(both) < CONTEXT * side(own));
    if (fits) this.show(both, 0.06);
    else if (this.data.looks.tracks) this.show(own, Math.max(2, side(both) / side(own) / 40));
    else this.show(own, 0.5);
  }

  // Once, however many things change at a time.
  redraw() {
    this.pending ??= Promise.resolve().then(() => {
      this.pending = null;
      this.draw();
    });
  }

  draw() {
    const { map, painter, data: { looks } } = this, size = map.getSize(), zoom = 2 ** map.getZoom();
    const corner = map.containerPointToLatLng([0, 0]);
    L.DomUtil.setPosition(painter.canvas, map.containerPointToLayerPoint([0, 0]));
    painter.begin([corner.lng, corner.lat - size.y / zoom, corner.lng + size.x / zoom, corner.lat], zoom, size);
    const rows = this.rows.filter((row) => painter.sees(this.data.shapeOf[row]));
    const drawn = new Set(looks.tiles ? rows.map((row) => this.data.shapeOf[row]) : []);
    const sources = this.chosen === null ? this.layers : this.layersOf([this.chosen]);
    const layers = sources.map((layer, k) => this.layerLook(layer.filter((i) => painter.sees(i) && !drawn.has(i)), k));
    for (const layer of layers) if (!layer.over) painter.paint(layer.seen, layer);
    this.drawRows(rows);
    if (this.chosen !== null) this.drawChosen(this.chosen);
    for (const { over, seen, ...look } of layers) {
      if (over) painter.paint(seen, { ...HALO, width: 2.2, dot: 2.2 });
      if (over) painter.paint(seen, look);
    }
    this.drawScale(zoom);
    this.shown = layers;
    this.onDraw();
  }

  layerLook(seen, k) {
    const { looks, shapes } = this.data, [fill, edge] = looks.layers[k];
    if (k === looks.over && this.painter.ink(seen) <= MOST_INK)
      return { seen, over: true, fill: "#0000", edge: looks.partners[0], width: 1, dot: 1.5 };
    // Under the rows, polygons that cover them would show only as a fringe.
    const buried = k === looks.over && seen.some((i) => shapes.kind(i) === RING);
    const width = seen.length > 2000 ? 0.4 : 0.8;
    return { seen: buried ? [] : seen, buried, fill: fill + (k ? "99" : ""), edge, width, line: 1.5 * width, dot: 1.3 };
  }

  drawRows(rows) {
    const { painter, data: { looks, codes, shapeOf } } = this, classes = looks.classes.map(() => []);
    for (const row of rows) classes[codes[row]].push(shapeOf[row]);
    // Rare classes go on top, where common ones cannot bury them; but depths go in their order.
    const stacked = looks.tiles && looks.ordered, quiet = (code) => code === looks.quiet;
    const order = [...classes.keys()].sort((a, b) => quiet(b) - quiet(a) || (stacked ? a - b : classes[b].length - classes[a].length));
    const found = order.flatMap((code) => (quiet(code) ? [] : classes[code]));
    const dot = Math.max(1.2, Math.min(4, 16 / found.length ** 0.25));
    const evident = painter.cover(found, this.data.box) > (looks.tiles ? EVIDENT_ZONES : EVIDENT);
    const most = !looks.marks ? 0 : !evident ? Infinity : looks.ordered ? 0 : RARE;
    const width = looks.tiles ? Math.max(0.15, Math.min(1, 20 / rows.length ** 0.5)) : dot / 3;
    const mark = (code) => quiet(code) || classes[code].length > most || painter.mark(classes[code], looks.classes[code][0], dot);
    painter.pen.globalAlpha = this.chosen === null ? 1 : 0.3;
    for (const code of order) {
      const [fill, edge] = looks.classes[code];
      if (stacked) mark(code);
      painter.paint(classes[code], { fill: fill + (looks.tiles ? "" : "cc"), edge, width, colour: fill, line: dot / 1.5, dot });
    }
    if (!stacked) order.forEach(mark);
    painter.pen.globalAlpha = 1;
  }

  drawChosen(row) {
    const { painter, data: { looks, codes, shapes, shapeOf, layers } } = this, [colour] = looks.classes[codes[row]];
    const related = this.relatedTo(row), features = this.partnersOf(related);
    const inView = (rows) => rows.map((each) => shapeOf[each]).filter((i) => painter.sees(i)), own = inView([row]);
    const edge = looks.tiles ? "#22272e" : colour, width = looks.tiles && features.length ? 0.5 : 2.5;
    const paintOwn = () => painter.paint(own, { fill: colour + "cc", edge, width, colour, line: 3, dot: 6 });
    painter.paint(inView(related.slice(1)), { fill: colour + "66", edge, width, colour, line: 2, dot: 4 });
    if (looks.tiles) paintOwn();
    features.forEach((all, k) => {
      const seen = all.filter((i) => painter.sees(i)), tint = looks.partners[k];
      painter.paint(seen, { fill: tint + "28", edge: tint, width: 1.8, dot: 0 });
      if (looks.tracks && (k === 0 || layers.length === 1)) painter.arrows(seen, tint);
    });
    if (!looks.tiles) {
      painter.paint(own, { ...HALO, width: 7, dot: 8 });
      paintOwn();
    }
    // An encounter is the line from the one object to the other, when they were closest.
    if (looks.meets) return own.forEach((i) => painter.ends(i, looks.partners));
    painter.mark(own, colour, 6);
    features.forEach((all, k) => painter.paint(all.filter((i) => shapes.kind(i) === POINT), { edge: looks.partners[k], dot: 4 }));
  }

  drawScale(zoom) {
    if (!this.data.metres) return;
    const room = (120 * this.data.metres) / zoom, power = 10 ** Math.floor(Math.log10(room));
    const length = [5, 2, 1].find((n) => n * power <= room * 1.001) * power;
    byId("scale").textContent = figure(length, "m", this.data.multiples);
    byId("scale").style.width = `${(120 * length) / room}px`;
  }

  // The smallest row under a click. Among zones, one that holds it beats one that is only near.
  rowAt({ x, y }) {
    const { painter, data: { shapes, shapeOf, looks } } = this, reach = 8 / painter.zoom;
    const east = painter.view[0] + x / painter.zoom, north = painter.view[3] - y / painter.zoom;
    const close = this.rows
      .filter((row) => painter.sees(shapeOf[row], [east - reach, north - reach, east + reach, north + reach]))
      .sort((a, b) => shapes.sizes[shapeOf[a]] - shapes.sizes[shapeOf[b]]);
    const first = (how) => close.find((row) => painter.hits(shapeOf[row], x, y)[how]);
    return (looks.tiles ? first("inside") : undefined) ?? first("near");
  }
}
