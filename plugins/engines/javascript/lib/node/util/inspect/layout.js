// Where the lines break between the entries of an inspected object.

const { MOST_UNGROUPED_ENTRIES } = require("node/util/inspect/plain");

const MOST_COLUMNS = 15;
const SEPARATOR_WIDTH = ", ".length;
// A character is about this many times as high as it is wide.
const CHARACTER_ASPECT = 2.5;

const lineBreakAt = (indentation) => `\n${" ".repeat(indentation)}`;
const withoutColors = (text) => text.replace(/\x1b\[\d\d?m/g, "");

function fitsOnLine({ breakLength, colors }, entries, taken, base) {
  let length = taken + entries.length;
  for (let index = 0; index < entries.length && length <= breakLength; index++) {
    length += (colors ? withoutColors(entries[index]) : entries[index]).length;
  }
  return !(length > breakLength) && !base.includes("\n");
}

function widthsOf(cells) {
  if (/[^ -~]/.test(cells.join(""))) return cells.map(require("node/util/width").widthOf);
  const widths = [];
  for (let index = 0; index < cells.length; index++) widths[index] = cells[index].length;
  return widths;
}

// Aims at a block that looks square, with more columns for short cells. Cells of very unequal widths get one column.
function columnCount(printer, widths, entryCount) {
  const { breakLength, compact } = printer.options;
  let total = widths.length * SEPARATOR_WIDTH;
  let widest = 0;
  for (let index = 0; index < widths.length; index++) {
    total += widths[index];
    if (widths[index] > widest) widest = widths[index];
  }
  const pitch = widest + SEPARATOR_WIDTH;
  const room = breakLength - printer.indentation;
  if (!(pitch * 3 < room) || (widest > 6 && total / pitch <= 5)) return 1;
  const biasedPitch = Math.max(pitch - 3 - Math.sqrt(pitch - total / entryCount), 1);
  const forSquare = Math.round(Math.sqrt(CHARACTER_ASPECT * biasedPitch * widths.length) / biasedPitch);
  return Math.min(forSquare, Math.floor(room / pitch), compact * 4, MOST_COLUMNS);
}

function isNumeric(list, count) {
  for (let index = 0; index < count; index++) {
    if (typeof list[index] !== "number" && typeof list[index] !== "bigint") return false;
  }
  return true;
}

// Gives the rows of a long list. Numbers are aligned on the right, and "... more items" has a row of its own.
function inColumns(printer, entries, list) {
  const cells = entries.length > printer.maxItems ? entries.slice(0, -1) : entries;
  const widths = widthsOf(cells);
  const columns = columnCount(printer, widths, entries.length);
  if (columns <= 1) return entries;

  const columnWidths = new Array(columns).fill(0);
  for (let index = 0; index < cells.length; index++) {
    if (widths[index] > columnWidths[index % columns]) columnWidths[index % columns] = widths[index];
  }
  const alignsRight = isNumeric(list, entries.length);
  const rows = [];
  for (let first = 0; first < cells.length; first += columns) {
    const last = Math.min(first + columns, cells.length) - 1;
    let row = "";
    for (let index = first; index <= last; index++) {
      const missing = columnWidths[index - first] - widths[index];
      const padding = missing === 0 ? "" : " ".repeat(missing);
      if (alignsRight) row += padding;
      row += cells[index];
      if (index < last) row += alignsRight ? ", " : `, ${padding}`;
    }
    rows.push(row);
  }
  if (cells !== entries) rows.push(entries.at(-1));
  return rows;
}

// The layout of `compact: true`, in which the brackets share their lines with entries.
function arrangeTightly(printer, entries, { base = "", open, close }) {
  const head = base ? `${open} ${base}` : open;
  if (fitsOnLine(printer.options, entries, 0, base)) return `${head} ${entries.join(", ")} ${close}`;
  const lineBreak = `${lineBreakAt(printer.indentation)}  `;
  return `${head}${head.length === 1 ? " " : lineBreak}${entries.join(`,${lineBreak}`)} ${close}`;
}

function arrange(printer, entries, shape, level) {
  const { compact } = printer.options;
  if (compact === true) return arrangeTightly(printer, entries, shape);
  const { base = "", open, close, list } = shape;
  const head = base ? `${base} ${open}` : open;
  let rows = entries;
  if (typeof compact === "number" && compact >= 1) {
    if (list && entries.length > MOST_UNGROUPED_ENTRIES) rows = inColumns(printer, entries, list);
    const isInnermost = printer.latestLevel - level < compact;
    const taken = printer.indentation + base.length + open.length + entries.length + 10;
    if (isInnermost && rows.length === entries.length && fitsOnLine(printer.options, rows, taken, base)) {
      const line = rows.join(", ");
      if (!line.includes("\n")) return `${head} ${line} ${close}`;
    }
  }
  const lineBreak = lineBreakAt(printer.indentation);
  return `${head}${lineBreak}  ${rows.join(`,${lineBreak}  `)}${lineBreak}${close}`;
}

module.exports = { arrange, lineBreakAt };
