// The report's map and table. Text from the data is only ever set as textContent.
"use strict";

const PAGE = 100; // rows in the table at once
const VISIBLE = 5; // pixels; a smaller shape gets a marker
const CONTEXT = 12; // the view takes in a row's features if they are under this many rows long
const POINT = 0, RING = 2;
const byId = (id) => document.getElementById(id);

// Unpacking: the reverse of packing.py.

async function inflate(blob) {
  const raw = atob(blob), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function integers({ count, planes }) {
  const bytes = await inflate(planes), values = new Float64Array(count);
  for (let at = 0, weight = 1; at < bytes.length; at += count, weight *= 256)
    for (let i = 0; i < count; i++) values[i] += bytes[at + i] * weight;
  return values.map((folded) => (folded % 2 ? -(folded + 1) / 2 : folded / 2));
}

function offsets(counts) {
  const starts = new Uint32Array(counts.length + 1);
  counts.forEach((count, i) => (starts[i + 1] = starts[i] + count));
  return starts;
}

async function unpackShapes(packed) {
  const [powers, runCounts, counts, kinds, firsts, moves] = await Promise.all(
    ["powers", "runs", "counts", "kinds", "firsts", "moves"].map((key) => integers(packed[key])));
  const runs = offsets(runCounts), starts = offsets(counts), length = powers.length;
  const xy = new Float64Array(2 * starts[counts.length]);
  const boxes = new Float64Array(4 * length).fill(NaN);
  const sizes = new Float64Array(length); // of the longest run: parts may lie far apart
  const spots = new Uint32Array(length); // a vertex of that run
  for (let i = 0, first = 0, move = 0; i < length; i++) {
    if (runs[i] === runs[i + 1]) continue;
    const step = 2 ** powers[i];
    let x = firsts[first++], y = firsts[first++], whole = null;
    for (let run = runs[i]; run < runs[i + 1]; run++) {
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (let v = starts[run]; v < starts[run + 1]; v++) {
        if (v > starts[runs[i]]) { x += moves[move++]; y += moves[move++]; }
        const east = (xy[2 * v] = x * step), north = (xy[2 * v + 1] = y * step);
        box[0] = Math.min(box[0], east); box[1] = Math.min(box[1], north);
        box[2] = Math.max(box[2], east); box[3] = Math.max(box[3], north);
      }
      if (side(box) >= sizes[i]) { sizes[i] = side(box); spots[i] = starts[run]; }
      whole = whole ? union(whole, box) : box;
    }
    boxes.set(whole, 4 * i);
  }
  const box = (i) => boxes.subarray(4 * i, 4 * i + 4);
  return { length, runs, starts, kinds, xy, boxes, sizes, spots, box };
}

async function unpack(data) {
  const each = (list, open) => Promise.all(list.map(open));
  return {
    ...data,
    codes: await integers(data.codes),
    shapes: await unpackShapes(data.shapes),
    layers: await each(data.layers, unpackShapes),
    partners: await each(data.partners, async ({ counts, members }) => (
      { starts: offsets(await integers(counts)), members: await integers(members) })),
    columns: await each(data.columns, async (column) => (
      { ...column, cells: JSON.parse(new TextDecoder().decode(await inflate(column.cells))) })),
  };
}

const side = (box) => Math.max(box[2] - box[0], box[3] - box[1]);
const union = (a, b) => [0, 1, 2, 3].map((k) => (k < 2 ? Math.min : Math.max)(a[k], b[k]));

// The map. Leaflet moves the view; one canvas draws it, as an object per shape would be too slow.

class Chart {
  constructor(data, onPick) {
    Object.assign(this, { data, rows: [], chosen: null });
    this.map = L.map("map", { crs: L.CRS.Simple, minZoom: -6, maxZoom: 30, zoomSnap: 0.25, zoomAnimation: false });
    this.map.attributionControl.setPrefix("geoquad, with Leaflet");
    this.canvas = L.DomUtil.create("canvas", "", this.map.getPane("overlayPane"));
    this.pen = this.canvas.getContext("2d");
    this.show(data.box);
    this.map.on("moveend", () => this.draw());
    this.map.on("click", (event) => onPick(this.rowAt(event.containerPoint)));
  }

  show(box, margin = 0) {
    const pad = side(box) * margin || (side(box) ? 0 : 2);
    const corners = [[box[1] - pad, box[0] - pad], [box[3] + pad, box[2] + pad]];
    this.map.fitBounds(corners, { animate: false });
  }

  // For the left and the right, the layer and the positions in it of a row's features.
  partnersOf(row) {
    return this.data.partners.map(({ starts, members }, k) => (
      [this.data.layers.at(-k), members.subarray(starts[row], starts[row + 1])]));
  }

  choose(row) {
    this.chosen = row;
    const own = this.data.shapes.box(row);
    if (isNaN(own[0])) return this.draw();
    let both = own;
    for (const [layer, members] of this.partnersOf(row))
      for (const i of members) if (!isNaN(layer.box(i)[0])) both = union(both, layer.box(i));
    const fits = both !== own && (!side(own) || side(both) < CONTEXT * side(own));
    this.show(fits ? both : own, fits ? 0.06 : 0.5);
    this.draw();
  }

  draw() {
    const { map, canvas, pen, data, chosen } = this, size = map.getSize(), ratio = devicePixelRatio;
    const low = map.containerPointToLatLng([0, size.y]), high = map.containerPointToLatLng([size.x, 0]);
    this.view = [low.lng, low.lat, high.lng, high.lat];
    this.zoom = 2 ** map.getZoom();
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    Object.assign(canvas, { width: size.x * ratio, height: size.y * ratio });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    pen.scale(ratio, ratio);
    pen.lineJoin = pen.lineCap = "round";
    data.layers.forEach((layer, k) => {
      const [fill, edge] = data.looks.layers[k], seen = this.inView(layer, layer.sizes.keys());
      this.paint(layer, seen, fill + (k ? "99" : ""), edge, seen.length > 2000 ? 0.4 : 0.8, 1.2);
    });
    const seen = this.inView(data.shapes, this.rows), classes = data.colours.map(() => []);
    for (const row of seen) classes[data.codes[row]].push(row);
    const order = [...classes.keys()], dot = Math.max(1, Math.min(4, 16 / seen.length ** 0.25));
    if (!data.tiles) order.sort((a, b) => classes[b].length - classes[a].length);
    for (const code of order) {
      const colour = data.colours[code], faded = chosen === null ? "cc" : "30";
      const edge = colour + (chosen === null ? "" : "70");
      this.paint(data.shapes, classes[code], colour + faded, edge, dot / 3, dot, colour !== data.plain);
    }
    if (chosen !== null) {
      this.partnersOf(chosen).forEach(([layer, members], k) => {
        const colour = data.looks.partners[k];
        this.paint(layer, this.inView(layer, members), colour + "28", colour, 1.8, 2.5);
      });
      const colour = data.colours[data.codes[chosen]];
      const edge = data.tiles ? "#22272e" : colour;
      this.paint(data.shapes, this.inView(data.shapes, [chosen]), colour + "cc", edge, 2.5, 6, true);
    }
    this.drawScale();
  }

  inView({ boxes }, positions) {
    const [west, south, east, north] = this.view, seen = [];
    for (const i of positions)
      if (boxes[4 * i] <= east && boxes[4 * i + 2] >= west && boxes[4 * i + 1] <= north && boxes[4 * i + 3] >= south)
        seen.push(i);
    return seen;
  }

  pixel({ xy }, vertex) {
    return [(xy[2 * vertex] - this.view[0]) * this.zoom, (this.view[3] - xy[2 * vertex + 1]) * this.zoom];
  }

  trace(shapes, i, marked) {
    const areas = new Path2D(), lines = new Path2D(), dots = [];
    if (marked && shapes.sizes[i] * this.zoom < VISIBLE) dots.push(this.pixel(shapes, shapes.spots[i]));
    for (let run = shapes.runs[i]; run < shapes.runs[i + 1]; run++) {
      const start = shapes.starts[run], kind = shapes.kinds[run], path = kind === RING ? areas : lines;
      if (kind === POINT) { dots.push(this.pixel(shapes, start)); continue; }
      path.moveTo(...this.pixel(shapes, start));
      for (let v = start + 1; v < shapes.starts[run + 1]; v++) path.lineTo(...this.pixel(shapes, v));
    }
    return { areas, lines, dots };
  }

  paint(shapes, positions, fill, edge, width, dot, marked = false) {
    const { pen } = this, dots = [], specks = [];
    Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: width });
    // In a crowd, a shape of a few pixels is a speck, which is far quicker to draw.
    const least = positions.length > 20000 ? VISIBLE : 0;
    for (const i of positions) {
      if (side(shapes.box(i)) * this.zoom < least) { specks.push(this.pixel(shapes, shapes.spots[i])); continue; }
      const traced = this.trace(shapes, i, marked);
      pen.fill(traced.areas);
      traced.areas.addPath(traced.lines);
      pen.stroke(traced.areas);
      for (const each of traced.dots) dots.push(each);
    }
    pen.fillStyle = edge;
    for (const [x, y] of specks) pen.fillRect(x - 0.75, y - 0.75, 1.5, 1.5);
    for (const [x, y] of dots) { pen.beginPath(); pen.arc(x, y, dot, 0, 2 * Math.PI); pen.fill(); }
  }

  drawScale() {
    if (!this.data.metres) return;
    const room = (140 * this.data.metres) / this.zoom, power = 10 ** Math.floor(Math.log10(room));
    const length = [5, 2, 1].find((n) => n * power <= room * 1.001) * power;
    const [unit, name] = length >= 1000 ? [1000, "km"] : length >= 1 ? [1, "m"] : [0.001, "mm"];
    byId("scale").textContent = `${+(length / unit).toPrecision(1)} ${name}`;
    byId("scale").style.width = `${(140 * length) / room}px`;
  }

  // The smallest row under a click.
  rowAt({ x, y }) {
    const { pen, zoom, data: { shapes } } = this, reach = 6 / zoom;
    const east = this.view[0] + x / zoom, north = this.view[3] - y / zoom;
    const close = this.rows.filter((i) => {
      const box = shapes.box(i);
      return box[0] - reach <= east && east <= box[2] + reach && box[1] - reach <= north && north <= box[3] + reach;
    });
    pen.save();
    pen.resetTransform();
    pen.lineWidth = 8;
    const hit = close.sort((a, b) => shapes.sizes[a] - shapes.sizes[b]).find((i) => {
      const { areas, lines, dots } = this.trace(shapes, i, true);
      return pen.isPointInPath(areas, x, y) || pen.isPointInStroke(areas, x, y) ||
        pen.isPointInStroke(lines, x, y) || dots.some((dot) => Math.hypot(dot[0] - x, dot[1] - y) < 6);
    });
    pen.restore();
    return hit;
  }
}

// The table.

const element = (parent, tag, text = "") => parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
const grouped = (count) => count.toLocaleString("en");

function shown(column, row) {
  const value = column.cells[row];
  if (value === null) return "";
  if (typeof value !== "number") return value;
  if (column.figure && value >= 1000) return grouped(Math.round(value));
  return String(Number.isInteger(value) || Math.abs(value) >= 1000 ? value : +value.toPrecision(column.figure ? 4 : 6));
}

// A test of rows: a comparison in one numeric column, or else text in any of `columns`.
function matcher(columns, query) {
  const [, sign, figure] = query.match(/^(<=|>=|<|>|=)\s*(\S+)$/) ?? [];
  const limit = Number(figure?.replaceAll(",", ""));
  if (columns.length === 1 && columns[0].numeric && !isNaN(limit)) {
    const { cells } = columns[0];
    return (row) => cells[row] !== null && sign.includes(cells[row] < limit ? "<" : cells[row] > limit ? ">" : "=");
  }
  const needle = query.toLowerCase(), digits = /^[-+\d.,e]+$/.test(needle);
  const searched = columns.filter((column) => digits || !column.numeric), bare = needle.replaceAll(",", "");
  return (row) => searched.some(({ cells, numeric }) => (
    cells[row] !== null && String(cells[row]).toLowerCase().includes(numeric ? bare : needle)));
}

function sorted(rows, { cells, numeric }, direction) {
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  return rows.sort((a, b) => (cells[a] === null || cells[b] === null
    ? (cells[a] === null) - (cells[b] === null) : direction * compare(cells[a], cells[b])) || a - b);
}

function start(data) {
  const { columns } = data, head = document.querySelector("thead tr"), body = document.querySelector("tbody");
  let order = [...data.codes.keys()], rows = order, page = 0;
  const chart = new Chart(data, (row) => {
    if (row === undefined) return;
    page = Math.floor(rows.indexOf(row) / PAGE);
    list();
    choose(row);
    body.querySelector(".chosen").scrollIntoView({ block: "center" });
  });

  function choose(row) {
    const card = byId("chosen");
    card.replaceChildren();
    card.hidden = row === null;
    [...body.rows].forEach((line, k) => line.classList.toggle("chosen", rows[page * PAGE + k] === row));
    if (row === null) { chart.chosen = null; return; }
    const entry = (colour, text) => {
      const line = element(card, "div");
      Object.assign(element(line, "i").style, { background: colour + "80", borderColor: colour });
      element(line, "span", text);
    };
    const nowhere = isNaN(data.shapes.box(row)[0]) ? " has no geometry" : "";
    entry(data.colours[data.codes[row]], `${columns[0].name} ${shown(columns[0], row)}${nowhere}`);
    chart.partnersOf(row).forEach(([layer, members], k) => {
      const ids = columns.find(({ name }) => name === ["left_id", "right_id"][k]);
      const absent = members.every((i) => isNaN(layer.box(i)[0])) ? " (not on this map)" : "";
      if (ids && shown(ids, row)) entry(data.looks.partners[k], `${ids.name}: ${shown(ids, row)}${absent}`);
    });
    chart.choose(row);
  }

  function list() {
    const first = page * PAGE, some = rows.slice(first, first + PAGE);
    body.replaceChildren();
    for (const row of some) {
      const line = element(body, "tr");
      for (const column of columns) {
        const cell = element(line, "td", shown(column, row));
        cell.className = column.numeric ? "number" : "";
        cell.title = column.cells[row] ?? "";
      }
      line.classList.toggle("chosen", row === chart.chosen);
      pressable(line, () => choose(row));
    }
    const of = rows.length < order.length ? `, filtered from ${grouped(order.length)}` : "";
    byId("count").textContent = (some.length ? `${grouped(first + 1)}–${grouped(first + some.length)} of ${grouped(rows.length)}` : "No rows") + of;
    byId("previous").disabled = page === 0;
    byId("next").disabled = first + PAGE >= rows.length;
    byId("scroll").scrollTop = 0;
  }

  function refresh() {
    const query = byId("filter").value.trim(), field = byId("field").value;
    chart.rows = rows = query ? order.filter(matcher(field ? [columns[field]] : columns, query)) : order;
    page = 0;
    if (!rows.includes(chart.chosen)) choose(null);
    list();
    chart.draw();
  }

  function pressable(target, action) {
    Object.assign(target, { tabIndex: 0, onclick: action, onkeydown: ({ key }) => { if (key === "Enter") action(); } });
  }

  columns.forEach((column, k) => {
    element(byId("field"), "option", column.name).value = k;
    const cell = element(head, "th", column.name);
    cell.className = column.numeric ? "number" : "";
    pressable(cell, () => {
      const direction = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of head.cells) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      order = sorted(order, column, direction);
      refresh();
    });
  });
  let typing;
  byId("filter").oninput = () => { clearTimeout(typing); typing = setTimeout(refresh, 150); };
  byId("field").onchange = refresh;
  byId("previous").onclick = () => { page--; list(); };
  byId("next").onclick = () => { page++; list(); };
  byId("whole").onclick = () => { choose(null); chart.show(data.box); chart.draw(); };
  refresh();
  window.chart = chart;
}

unpack(JSON.parse(byId("data").textContent)).then(start).catch((error) => {
  byId("count").textContent = `This browser cannot show the map and the table: ${error.message}`;
  throw error;
});
