// A short cut for what is printed most: plain arrays and objects, with the default options.
//
// It is several times as fast as `printer.js`, and needs no other file for a value that fits on a line. Its functions
// give undefined for anything unusual, which is then left to the printer.

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const NEEDS_CARE = /[\0-\x1f'\\\x7f-\x9f\ud800-\udfff]/;
const IDENTIFIER = /^[a-zA-Z_]\w*$/;
const MOST_UNGROUPED_ENTRIES = 6;

const defaults = Object.seal({
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
});

const { __lookupGetter__: getterOf } = Object.prototype;

let areDefaultsShared = false;

// A script that has the defaults may change them, which ends the short cut.
function shareDefaults() {
  areDefaultsShared = true;
  return defaults;
}

function quoted(text) {
  return text.length > defaults.maxStringLength || NEEDS_CARE.test(text) ? undefined : `'${text}'`;
}

// An undefined value may be a hole or a setter.
function slotText(owner, key, level) {
  if (getterOf.call(owner, key)) return undefined;
  const value = owner[key];
  const type = typeof value;
  if (type === "number") return value === 0 && 1 / value < 0 ? "-0" : `${value}`;
  if (type === "string") return quoted(value);
  if (type === "boolean" || value === null) return `${value}`;
  if (type === "bigint") return `${value}n`;
  return type === "object" ? objectText(value, level + 1) : undefined;
}

function enclose(entries, open, close, level, list) {
  if (entries.length === 0) return open + close;
  const indentation = level * 2;
  if (!list || entries.length <= MOST_UNGROUPED_ENTRIES) {
    const line = entries.join(", ");
    // This is what the sum in `layout.js` comes to.
    if (indentation + line.length + 13 <= defaults.breakLength && !line.includes("\n")) {
      return `${open} ${line} ${close}`;
    }
  }
  const printer = { options: defaults, maxItems: defaults.maxArrayLength, indentation, latestLevel: level };
  return require("node/util/inspect/layout").arrange(printer, entries, { open, close, list }, level);
}

function arrayText(array, level) {
  const { length } = array;
  if (length > defaults.maxArrayLength || Reflect.ownKeys(array).length !== length + 1) return undefined;
  const entries = [];
  for (let index = 0; index < length; index++) {
    if ((entries[index] = slotText(array, index, level)) === undefined) return undefined;
  }
  return enclose(entries, "[", "]", level, array);
}

function recordText(record, level) {
  if (Object.getOwnPropertySymbols(record).length > 0) return undefined;
  const keys = Object.keys(record);
  const entries = [];
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index];
    const name = IDENTIFIER.test(key) ? key : quoted(key);
    const text = slotText(record, key, level);
    if (name === undefined || text === undefined || key === "__proto__") return undefined;
    entries[index] = `${name}: ${text}`;
  }
  return enclose(entries, "{", "}", level);
}

function objectText(object, level) {
  if (level > defaults.depth || native.proxyParts(object) || CUSTOM in object) return undefined;
  const prototype = Object.getPrototypeOf(object);
  if (Array.isArray(object)) return prototype === Array.prototype ? arrayText(object, level) : undefined;
  return prototype === Object.prototype && native.classOf(object) === "Object" ? recordText(object, level) : undefined;
}

function plainText(value) {
  return areDefaultsShared ? undefined : slotText([value], 0, -1);
}

module.exports = { IDENTIFIER, MOST_UNGROUPED_ENTRIES, NEEDS_CARE, defaults, plainText, shareDefaults };
