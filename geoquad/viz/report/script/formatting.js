// Numbers and cells in words, as formatting.py and the table's own file write them.

const grouped = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

// Every digit, as Python writes a float.
function digits(value) {
  if (!isFinite(value)) return value < 0 ? "-inf" : "inf";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/e(.)(\d)$/, (_, sign, power) => `e${sign}0${power}`);
  return Object.is(value, -0) ? "-0.0" : Number.isInteger(value) ? `${value}.0` : String(value);
}

// Four significant figures, or the whole number.
function number(value) {
  if (Math.abs(value) >= 1000 && Math.abs(value) < 1e15) return grouped(Math.round(value));
  return digits(+value.toPrecision(4)).replace(/\.0$/, "");
}

// A share under 1 must not read as all.
const capped = (value, unit) => (unit === "%" && value < 1 ? Math.min(value, 0.9999) : value);

function figure(value, unit, multiples) {
  if (!unit || (!value && unit !== "%")) return number(value);
  const [, size, name] = multiples[unit].find(([least]) => Math.abs(value) >= least);
  return number(capped(value, unit) / size) + name;
}

// A cell as the table's file has it; null if it is missing.
function written({ kind, numbers, texts }, row) {
  if (texts) return texts[row];
  const value = numbers[row];
  if (isNaN(value)) return null;
  return kind === "whole" && Number.isSafeInteger(value) ? String(value) : digits(value);
}

// The same for a reader, in full.
function inFull(column, row) {
  const cell = written(column, row) ?? "";
  if (column.kind === "json" && cell.startsWith('"')) return JSON.parse(cell);
  // Without spaces, [19,141,797] would read as one number.
  if (column.kind === "json") return cell.replace(/"(?:[^"\\]|\\.)*"|,/g, (part) => (part === "," ? ", " : part));
  if (column.kind === "time") return cell.replace("T", " ");
  for (const [old, own] of column.renamed ?? []) if (cell === old) return own;
  return column.kind === "real" ? cell.replace(/\.0$/, "") : cell;
}

// Only geoquad's own measurements and times are rounded, and only in the table.
function inTable(column, row) {
  if (column.rounded && column.kind === "real" && isFinite(column.numbers[row]))
    return number(capped(column.numbers[row], column.unit));
  const cell = inFull(column, row);
  return column.kind === "time" && column.rounded ? cell.replace(/\.\d+/, "") : cell;
}
