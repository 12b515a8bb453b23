// labels.csv in the browser. A table is { columns, rows }, and a line is a row as an object, by column.
// datasets/labels_csv/ reads what this writes, and reads many more forms of it.

const JUNK_IN_REVIEW = ", left out";
const KNOWN_COLUMN = /^(item|label|origin|group|features|model|digest|class_number)$/i;

// A browser reads the bytes of a file name that are not UTF-8 as U+FFFD.
const comparable = (item) => item.toWellFormed().normalize("NFC").trimEnd();
const isReview = (line) => line.origin.startsWith("review");
const isGuess = (line) => /^(cluster|model|skipped)$/.test(line.origin);

function isByPerson(line) {
  if (isGuess(line)) return false;
  return Boolean(line.label) || /^(moved|answer)$/.test(line.origin) || line.origin.endsWith(JUNK_IN_REVIEW);
}

function linesOf({ columns, rows }) {
  return rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[at] ?? ""])));
}

function tableOf(lines) {
  const columns = new Set();
  for (const line of lines) Object.keys(line).forEach((column) => columns.add(column));
  // An object lists keys such as "2024" first.
  const ordered = [...new Set(["item", "label", "origin", ...columns])];
  return { columns: ordered, rows: lines.map((line) => ordered.map((column) => line[column] ?? "")) };
}

// ---- Writing

function csvCell(text, column) {
  const isUsersNumber = !KNOWN_COLUMN.test(column) && /^[+-][\d.,]+$/.test(text);
  // The apostrophe keeps a spreadsheet from running the cell, or from making 1 of +1. Reading takes it off.
  const inert = /^['\s=+\-@＝＋－＠]/.test(text) && !isUsersNumber ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function csvText({ columns, rows }) {
  return [columns, ...rows].map((row) => `${row.map((cell, at) => csvCell(cell, columns[at])).join(",")}\n`).join("");
}

// ---- Reading. What cannot be read for certain is refused, by an error that gives the cause.

function decoded(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not text in UTF-8 or UTF-16");
  }
}

function csvRows(text) {
  const body = text.replace(/^"?sep=.*[\r\n]+/i, "");
  const mark = body.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${mark}\r\n]*))(${mark}|\r?\n|\r|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of body.matchAll(cell)) {
    const guarded = quoted?.replaceAll('""', '"') ?? plain;
    rows.at(-1).push(guarded.replace(/^'(?=['\s=+\-@＝＋－＠])/, ""));
    if (end !== mark) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

function readLines(bytes) {
  const [header = [], ...rows] = csvRows(decoded(bytes));
  const columns = header.map(tidy).map((name) => (KNOWN_COLUMN.test(name) ? name.toLowerCase() : name));
  const lacking = ["item", "label", "origin"].find((name) => !columns.includes(name));
  if (lacking) throw new Error(`it has no column “${lacking}”`);
  if (new Set(columns).size < columns.length) throw new Error("two of its columns have the same heading");
  if (rows.some((row) => row.slice(columns.length).some(Boolean))) throw new Error("a line has more cells than the header");
  const lines = linesOf({ columns, rows });
  if (new Set(lines.map((line) => comparable(line.item))).size < lines.length) throw new Error("it has several lines for one image");
  for (const line of lines) {
    line.label = tidy(line.label);
    // A line without an origin was added by hand.
    line.origin = tidy(line.origin).toLowerCase() || (line.label ? "answer" : "model");
  }
  return lines;
}
