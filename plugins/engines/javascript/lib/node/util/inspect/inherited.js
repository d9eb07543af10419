// The properties that `showHidden` adds from the prototypes of a script's own classes.

const { isBuiltInPrototype } = require("node/util/inspect/shapes");

const MOST_PROTOTYPES = 3;

function inheritedEntries(printer, { object, level }) {
  if (level > printer.maxDepth) return [];
  const entries = [];
  const shadowed = new Set(["constructor", ...Reflect.ownKeys(object)]);
  let prototype = object;
  printer.ancestors.add(object);
  for (let count = 0; count < MOST_PROTOTYPES; count++) {
    prototype = Object.getPrototypeOf(prototype);
    if (prototype === null || isBuiltInPrototype(prototype)) break;
    for (const key of Reflect.ownKeys(prototype)) {
      if (!shadowed.has(key) && typeof Object.getOwnPropertyDescriptor(prototype, key).value !== "function") {
        const entry = printer.property(prototype, key, level, false, object);
        entries.push(printer.options.colors ? `\x1b[2m${entry}\x1b[22m` : entry);
      }
      shadowed.add(key);
    }
  }
  printer.ancestors.delete(object);
  return entries;
}

module.exports = inheritedEntries;
