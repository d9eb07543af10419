// What an inspected object is called, and the shapes of the common kinds: plain objects and arrays.
//
// A shape is shown as `base open entries close`, where the entries are `items(level)` and then the properties in `keys`.
// `bare` is the whole text if there are no keys, `collapsed` the text beyond the depth, and `list` is there if the items
// may be set in columns.

const { isIndex, withoutIndices } = require("node/util/indices");
const { plural } = require("node/util/inspect/primitives");

// To find a list's named properties takes a string for each index, which could use up a job's memory.
const LONGEST_SEARCHED_LIST = 100_000;

const { hasOwnProperty, propertyIsEnumerable } = Object.prototype;

function isInstance(object, Class) {
  try {
    return object instanceof Class;
  } catch {
    return false;
  }
}

const ownConstructor = (object) => Object.getOwnPropertyDescriptor(object, "constructor")?.value;

function isBuiltInPrototype(prototype) {
  const Class = ownConstructor(prototype);
  if (typeof Class !== "function" || !Object.hasOwn(globalThis, Class.name)) return false;
  // The library's classes, such as `Buffer`, have no source either.
  if (require("engine/globals").lazyGlobals.has(Class.name)) return false;
  return Function.prototype.toString.call(Class).endsWith("[native code]\n}");
}

// Gives null for an object without a prototype.
function className(printer, object, level) {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Array.prototype) return "Array";
  for (let link = object; link !== null; link = Object.getPrototypeOf(link)) {
    const Class = ownConstructor(link);
    if (typeof Class === "function" && Class.name !== "" && isInstance(object, Class)) return String(Class.name);
  }
  if (prototype === null) return null;
  const kind = native.classOf(object);
  if (level > printer.maxDepth) return `${kind} <Complex prototype>`;
  const parent = className(printer, prototype, level + 1);
  return `${kind} <${parent ?? printer.inspect(prototype, { ...printer.options, customInspect: false, depth: -1 })}>`;
}

// An object that is being inspected, with its names.
class Subject {
  constructor(printer, object, level) {
    this.object = object;
    this.level = level;
    this.showsHidden = printer.options.showHidden;
    this.kind = Array.isArray(object) ? "Array" : native.classOf(object);
    this.name = className(printer, object, level);
    const tag = object[Symbol.toStringTag];
    const isListed = this.showsHidden ? hasOwnProperty : propertyIsEnumerable;
    this.tag = typeof tag === "string" && !isListed.call(object, Symbol.toStringTag) ? tag : "";
  }

  // Such as "Map(2)", "Queue(2) [Set]" or "[Array(2): null prototype]".
  title(size = "", kind = this.kind) {
    const title = this.name === null ? `[${kind}${size}: null prototype]` : this.name + size;
    return this.tag === "" || this.tag === (this.name ?? kind) ? title : `${title} [${this.tag}]`;
  }

  collapsed() {
    return this.name === null ? this.title() : `[${this.title()}]`;
  }

  keys() {
    return this.withSymbols(this.names());
  }

  keysBesideIndices() {
    return this.object.length > LONGEST_SEARCHED_LIST ? [] : this.withSymbols(withoutIndices(this.names()));
  }

  names() {
    return this.showsHidden ? Object.getOwnPropertyNames(this.object) : Object.keys(this.object);
  }

  withSymbols(keys) {
    for (const symbol of Object.getOwnPropertySymbols(this.object)) {
      if (this.showsHidden || propertyIsEnumerable.call(this.object, symbol)) keys.push(symbol);
    }
    return keys;
  }
}

function withRemainder(entries, count) {
  if (count > 0) entries.push(`... ${plural(count, "more item")}`);
  return entries;
}

function sparseItems(printer, array, level) {
  const entries = [];
  const indices = Object.keys(array).filter(isIndex);
  let position = 0;
  for (let next = 0; position < array.length && entries.length < printer.maxItems;) {
    const index = next < indices.length ? Number(indices[next]) : array.length;
    if (index > position) {
      entries.push(printer.style(`<${plural(index - position, "empty item")}>`, "undefined"));
      position = index;
    } else {
      entries.push(printer.slot(Object.getOwnPropertyDescriptor(array, position++), array, level));
      next++;
    }
  }
  return withRemainder(entries, array.length - position);
}

function arrayItems(printer, array, level) {
  const count = Math.min(array.length, printer.maxItems);
  for (let index = 0; index < count; index++) {
    if (!Object.hasOwn(array, index)) return sparseItems(printer, array, level);
  }
  const entries = [];
  for (let index = 0; index < count; index++) {
    const descriptor = Object.getOwnPropertyDescriptor(array, index);
    const { value } = descriptor;
    if (printer.hasPlainNumbers && typeof value === "number" && value !== 0) entries.push(`${value}`);
    else if (printer.hasPlainNumbers && typeof value === "bigint") entries.push(`${value}n`);
    else entries.push(printer.slot(descriptor, array, level));
  }
  return withRemainder(entries, array.length - count);
}

function arrayShape(printer, subject) {
  const { object: list, name, tag } = subject;
  const open = name === "Array" && tag === "" ? "[" : `${subject.title(`(${list.length})`)} [`;
  return {
    open,
    close: "]",
    bare: list.length === 0 ? `${open}]` : undefined,
    list,
    items: (level) => arrayItems(printer, list, level),
    keys: subject.keysBesideIndices(),
  };
}

function plainShape(printer, subject) {
  const open = subject.name === "Object" && subject.tag === "" ? "{" : `${subject.title()} {`;
  return { open, close: "}", bare: `${open}}`, keys: subject.keys() };
}

// For an object with a text of its own, such as a date, after which its properties follow.
const textShape = (base, keys) => ({ base, open: "{", close: "}", bare: base, keys });

function shapeOf(printer, subject) {
  const { kind, name, object, tag } = subject;
  if (kind === "Array" && (name === null || Symbol.iterator in object)) return arrayShape(printer, subject);
  if (name !== "Object" && (kind === "Error" || object instanceof Error)) {
    return require("node/util/inspect/error")(printer, subject);
  }
  if (kind === "Object" && tag !== "Module" && typeof object !== "function") return plainShape(printer, subject);
  return require("node/util/inspect/built-ins")(printer, subject) ?? plainShape(printer, subject);
}

module.exports = { isBuiltInPrototype, shapeOf, Subject, textShape, withRemainder };
