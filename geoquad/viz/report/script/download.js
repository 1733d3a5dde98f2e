// The rows that pass the filters, as files. Their cells are those that `geoquad.write` gives.

// A spreadsheet runs such text as a formula unless an apostrophe comes first, and may split at any separator.
function csvText(text) {
  const inert = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function csvCell(column, row) {
  const cell = written(column, row);
  if (cell === null) return "";
  if (column.kind === "json") return /^-?\d/.test(cell) ? cell : csvText(cell.startsWith('"') ? JSON.parse(cell) : cell);
  return ["real", "whole", "literal", "decimal"].includes(column.kind) ? cell : csvText(cell);
}

function jsonCell(column, row) {
  const cell = written(column, row);
  if (cell === null || (column.numbers && !isFinite(column.numbers[row]))) return "null";
  return ["real", "whole", "literal", "json"].includes(column.kind) ? cell : JSON.stringify(cell);
}

const inFileOrder = (columns) => columns.filter(({ place }) => place !== null).sort((a, b) => a.place - b.place);

// The mark at the start tells a spreadsheet that it is UTF-8.
function asCsv({ columns }, rows) {
  const own = inFileOrder(columns), line = (cells) => `${cells.join(",") || '""'}\n`;
  return ["\ufeff", line(own.map(({ key }) => csvText(key))), ...rows.map((row) => line(own.map((x) => csvCell(x, row))))];
}

async function asGeoJson({ columns, whole }, rows) {
  const own = inFileOrder(columns), shapes = await texts(whole.texts), shapeOf = await integers(whole.rows);
  const features = rows.map((row) => {
    const properties = own.map((column) => `${JSON.stringify(column.key)}:${jsonCell(column, row)}`);
    return `{"type":"Feature","properties":{${properties}},"geometry":${shapes[shapeOf[row]]}}`;
  });
  return ['{"type":"FeatureCollection","features":[\n', features.join(",\n"), "\n]}\n"];
}

function save(parts, suffix, type) {
  const link = document.createElement("a");
  const name = document.title.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim().slice(0, 80) || "rows";
  Object.assign(link, { href: URL.createObjectURL(new Blob(parts, { type })), download: `${name}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
