// The text of `console.table`.

const { inspect } = require("node/util/inspect");
const { isMap, isMapIterator, isSet, isSetIterator, isTypedArray } = require("node/util/types");
const { widthOf } = require("node/util/width");

// A column is its heading and its cells, of which some may be missing.
function draw(columns) {
  const widths = columns.map(([heading, cells]) =>
    cells.reduce((most, cell) => Math.max(most, widthOf(cell)), widthOf(heading)),
  );
  const rule = (left, middle, right) => left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const row = (cells) => `│ ${cells.map((cell, at) => cell + " ".repeat(widths[at] - widthOf(cell))).join(" │ ")} │`;
  return [
    rule("┌", "┬", "┐"),
    row(columns.map(([heading]) => heading)),
    rule("├", "┼", "┤"),
    ...columns[0][1].map((_, index) => row(columns.map(([, cells]) => cells[index] ?? ""))),
    rule("└", "┴", "┘"),
  ].join("\n");
}

function iterationColumns(items, areEntries, show) {
  const column = (heading, pick) => [heading, items.map((item, index) => show(pick(item, index)))];
  const indices = column("(iteration index)", (_, index) => index);
  if (!areEntries) return [indices, column("Values", (item) => item)];
  return [indices, column("Key", ([key]) => key), column("Values", ([, value]) => value)];
}

function propertyColumns(data, chosenKeys, show) {
  const indices = Object.keys(data);
  const cellsByKey = Object.create(null);
  const primitives = [];
  indices.forEach((index, row) => {
    const item = data[index];
    const isPrimitive = Object(item) !== item;
    if (isPrimitive && !chosenKeys) primitives[row] = show(item);
    for (const key of chosenKeys ?? (isPrimitive ? [] : Object.keys(item))) {
      (cellsByKey[key] ??= [])[row] = !isPrimitive && Object.hasOwn(item, key) ? show(item[key]) : "";
    }
  });
  return [
    ["(index)", indices],
    ...Object.entries(cellsByKey),
    ...(primitives.length > 0 ? [["Values", primitives]] : []),
  ];
}

function table(data, chosenKeys, options) {
  const show = (value) => {
    const isList = Array.isArray(value) || isTypedArray(value);
    const isLarge = typeof value === "object" && value !== null && !isList && Object.keys(value).length > 2;
    return inspect(value, { depth: isLarge ? -1 : 0, maxArrayLength: 3, breakLength: Infinity, ...options });
  };
  if (isMap(data) || isSet(data)) return draw(iterationColumns([...data], isMap(data), show));
  if (!isMapIterator(data) && !isSetIterator(data)) return draw(propertyColumns(data, chosenKeys, show));
  const { items, areEntries } = require("node/util/preview")(data);
  return draw(iterationColumns(items, areEntries && isMapIterator(data), show));
}

module.exports = table;
