// The reverse of packing.py.

const POINT = 0, LINE = 1, RING = 2;
const side = (box) => Math.max(box[2] - box[0], box[3] - box[1]);
const union = (a, b) => [0, 1, 2, 3].map((k) => (k < 2 ? Math.min : Math.max)(a[k], b[k]));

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
  const lengths = new Float64Array(length), areas = new Float64Array(length); // of all its runs
  for (let i = 0, first = 0, move = 0; i < length; i++) {
    if (runs[i] === runs[i + 1]) continue;
    const step = 2 ** powers[i];
    let x = firsts[first++], y = firsts[first++], whole = null;
    for (let run = runs[i]; run < runs[i + 1]; run++) {
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (let v = starts[run]; v < starts[run + 1]; v++) {
        if (v > starts[runs[i]]) { x += moves[move++]; y += moves[move++]; }
        const east = (xy[2 * v] = x * step), north = (xy[2 * v + 1] = y * step);
        if (v > starts[run]) {
          const across = east - xy[2 * v - 2], up = north - xy[2 * v - 1];
          lengths[i] += Math.sqrt(across * across + up * up);
          if (kinds[run] === RING) areas[i] += (east - across / 2) * up;
        }
        box[0] = Math.min(box[0], east); box[1] = Math.min(box[1], north);
        box[2] = Math.max(box[2], east); box[3] = Math.max(box[3], north);
      }
      if (side(box) >= sizes[i]) { sizes[i] = side(box); spots[i] = starts[run]; }
      whole = whole ? union(whole, box) : box;
    }
    boxes.set(whole, 4 * i);
  }
  const box = (i) => boxes.subarray(4 * i, 4 * i + 4);
  const kind = (i) => kinds[runs[i]];
  return { runs, starts, kinds, xy, boxes, sizes, spots, lengths, areas, box, kind };
}

async function floats({ count, planes }) {
  const bytes = await inflate(planes), ordered = new Uint8Array(bytes.length);
  for (let plane = 0; plane < 8; plane++)
    for (let i = 0; i < count; i++) ordered[8 * i + plane] = bytes[plane * count + i];
  return new Float64Array(ordered.buffer);
}

const texts = async (blob) => JSON.parse(new TextDecoder().decode(await inflate(blob)));

// The exact shapes stay packed until a reader asks for them.
async function unpack(data) {
  const each = (list, open) => Promise.all(list.map(open));
  const { summary } = data, [shapeOf, ...layers] = await each(data.members, integers);
  if (summary.histogram) summary.histogram.codes = await integers(summary.histogram.codes);
  summary.classes &&= await integers(summary.classes);
  summary.ground &&= await integers(summary.ground);
  summary.unshared &&= await floats(summary.unshared);
  for (const total of summary.totals) total.values = await floats(total.values);
  return {
    ...data,
    shapeOf,
    layers,
    codes: await integers(data.codes),
    heights: data.heights && (await integers(data.heights)),
    rightClasses: data.rightClasses && (await integers(data.rightClasses)),
    shapes: await unpackShapes(data.shapes),
    partners: await each(data.partners, async ({ counts, members }) => (
      { starts: offsets(await integers(counts)), members: await integers(members) })),
    columns: await each(data.columns, async (column) => ({
      ...column,
      numbers: column.numbers && (await floats(column.numbers)),
      texts: column.texts && (await texts(column.texts)),
    })),
  };
}
