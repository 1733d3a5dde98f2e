// What a reader typed, as tests of rows.

const LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", ς: "σ", "’": "'" };
// Accents, the vowel points of Hebrew and Arabic, and what has no width. Other scripts' marks are letters.
const UNSEEN = /[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u00ad\u200b-\u200f\u2060\ufe0f]/g;
const UNIT_SIZES = {
  m: { mm: 1e-3, cm: 0.01, m: 1, km: 1e3, ft: 0.3048, mi: 1609.344, nmi: 1852 },
  "m²": { cm2: 1e-4, m2: 1, ha: 1e4, km2: 1e6 },
  s: { s: 1, min: 60, h: 3600, day: 86400, days: 86400 },
  "%": { "%": 0.01 },
};
const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, "=": (a, b) => a === b, "!=": (a, b) => a < b || a > b,
  ">": (a, b) => a > b, ">=": (a, b) => a >= b,
};

// Without case or accents, and with a space for the hyphen in a name.
function folded(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(UNSEEN, "");
  return bare.replace(/[øłđıßæœς’]/g, (letter) => LETTERS[letter]).replace(/(\p{L})[-‐–]/gu, "$1 ").replace(/\s+/g, " ");
}

// "1,234.5", "1.234,5", "0,5" or "50%" as a number and the name of its unit; null if it is none.
function parseNumber(text) {
  const bare = text.normalize("NFKC").replace("−", "-").replace(/\s/g, "").toLowerCase();
  let [, sign, body, power = "", unit] = bare.match(/^([-+]?)([\d.,]+)(e[-+]?\d+)?(%|[a-z]+2?|)$/) ?? [];
  if (body === undefined) return null;
  if (/^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(body)) body = body.replaceAll(",", "");
  else if (/^[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})$/.test(body)) body = body.replaceAll(".", "");
  const value = Number(sign + body.replace(",", ".") + power);
  return isNaN(value) ? null : { value, unit };
}

const unitsOf = (column) => UNIT_SIZES[column.kind === "span" ? "s" : column.unit] ?? {};

// A limit in a column's own unit, or else a `fault`.
function limitOf(text, column) {
  if (column.kind === "time") {
    const known = /^\d{4}(-\d\d(-\d\d([ T]\d\d(:\d\d(:\d\d(\.\d+)?)?)?)?)?)?$/.test(text);
    const value = text.replace(" ", "T"), whole = value + "0000-01-01T00:00".slice(value.length);
    return known && !isNaN(Date.parse(whole)) ? { value } : { fault: `“${text}” is not a time such as 2024-05-01 08:30.` };
  }
  // Past 2⁵³ a float would take neighbours for equal.
  if (column.kind === "literal" && /^-?\d+$/.test(text)) return { value: BigInt(text) };
  const parsed = parseNumber(text);
  if (!parsed) return { fault: `“${text}” is not a number.` };
  if (!parsed.unit) return parsed;
  const units = unitsOf(column), known = Object.keys(units);
  // Through text, so that 7% is the 0.07 that a cell holds.
  if (known.includes(parsed.unit)) return { value: +(parsed.value * units[parsed.unit]).toPrecision(15) };
  const cure = known.length ? `Use ${known.join(", ")} or a bare number.` : "Use a bare number.";
  return { fault: `${column.name} is not in ${parsed.unit}. ${cure}` };
}

// A day is all its hours, so a time is compared only as far as the limit is written.
function comparing(column, sign, limit) {
  const holds = COMPARISONS[sign], { numbers, texts } = column;
  if (typeof limit === "bigint") return (row) => texts[row] !== null && holds(BigInt(texts[row]), limit);
  if (column.rounded && column.kind === "real" && (sign === "=" || sign === "!=")) {
    const equals = (row) => numbers[row] === limit || +inTable(column, row).replaceAll(",", "") === limit;
    return (row) => !isNaN(numbers[row]) && equals(row) === (sign === "=");
  }
  if (column.kind !== "time") return (row) => holds(numbers[row], limit);
  return (row) => texts[row] !== null && holds(texts[row].slice(0, limit.length), limit);
}

const isOrdered = (column) => Boolean(column.numbers) || column.kind === "time";

// For a bare number that is too large for a share.
function percentHint(column, text) {
  const { value, unit } = parseNumber(text) ?? {};
  return column.unit === "%" && !unit && value > 1 ? `runs from 0 to 1: for percent, type ${value}%.` : "";
}

const foldedCells = (column) => (column.folded ??= column.texts.map((_, row) => folded(inFull(column, row))));

// "relation = contains", or != for the other rows.
function matching(column, sign, text) {
  const bare = text.replace(/^(["'“])(.*)["'”]$/, "$2"), wanted = folded(bare), cells = foldedCells(column);
  if (sign !== "=" && sign !== "!=") return { test: () => false, ifNone: `${column.name} is text, so it takes only = and !=.` };
  return { test: (row) => (cells[row] === wanted) === (sign === "="), hint: `Read as ${column.name} ${sign} “${bare}”.` };
}

// Text anywhere in a cell, or the first digits of a number.
function containing(columns, text) {
  const needle = folded(text), figures = /^[-+\d.,e]+$/.test(text) && text.replaceAll(",", "");
  const tests = columns.map((column) => {
    if (!column.texts) {
      const starts = (cell) => cell.replaceAll(",", "").startsWith(figures);
      return figures && ((row) => starts(inFull(column, row)) || starts(inTable(column, row)));
    }
    const cells = foldedCells(column);
    return (row) => cells[row].includes(needle);
  }).filter(Boolean);
  return (row) => tests.some((test) => test(row));
}

// For words that no one cell has together.
function eachWord(columns, text) {
  const tests = text.split(/\s+/).map((word) => containing(columns, word));
  return tests.length > 1 && { test: (row) => tests.every((test) => test(row)), hint: "No cell has all of that, so each word was looked for." };
}

// The search box: text, "> 50%", "iou > 0.5" or "kind = oak". Gives a `test` and a `hint`; and in
// case no row passes, a fault (`ifNone`) or another search (`otherwise`).
function search(text, columns, mainKey) {
  const plain = { test: containing(columns, text) };
  const signed = text.normalize("NFKC").replace("≤", "<=").replace("≥", ">=").replace(/≠|<>/, "!=");
  const [, name, sign, rest] = signed.match(/^([^<>=]*?)\s*(<=|>=|!=|<|>|=)=?\s*(.*)$/) ?? [];
  if (sign === undefined) return { ...plain, otherwise: eachWord(columns, text) };
  const ordered = columns.filter(isOrdered), unit = parseNumber(rest)?.unit;
  // A column of zeros, such as a polygon's share in a line, comes last.
  const others = ordered.filter((x) => !x.numbered && !x.id), varied = others.filter((x) => x.numbers?.some(Boolean));
  const figures = [...ordered.filter(({ key }) => key === mainKey), ...varied, ...others];
  const column = name
    ? columns.find((x) => [x.key, x.name, x.label ?? x.key].map(folded).includes(folded(name)))
    : figures.find((x) => !unit || Object.hasOwn(unitsOf(x), unit)) ?? figures[0];
  if (column && !isOrdered(column)) return matching(column, sign, rest);
  const missing = name ? `No column is called “${name}”.` : "No column of numbers to compare.";
  const { value, fault } = column ? limitOf(rest, column) : { fault: missing };
  if (fault) return { ...plain, ifNone: `${fault} It was looked for as text.` };
  const other = !name && figures.some((x) => x !== column) ? " For another column, type its name first." : "";
  const share = percentHint(column, rest);
  return { test: comparing(column, sign, value), hint: `Read as ${column.name} ${sign} ${value}.${share ? ` It ${share}` : other}` };
}
