// The shapes of functions, collections, binary data and the language's other special objects.

const { arrange } = require("node/util/inspect/layout");
const { keyText, plural, primitiveText } = require("node/util/inspect/primitives");
const { textShape, withRemainder } = require("node/util/inspect/shapes");

const TypedArray = Object.getPrototypeOf(Uint8Array);

// Reads a built-in accessor, whatever the object's own prototype has made of it.
const intrinsic = (Class, key, object) => Reflect.get(Class.prototype, key, object);

function bracedShape(subject, items, { title = subject.title(), keys = subject.keys(), isEmpty = false } = {}) {
  return { open: `${title} {`, close: "}", bare: isEmpty ? `${title} {}` : undefined, items, keys };
}

function classText({ object, name, tag }) {
  let text = `class ${(Object.hasOwn(object, "name") && object.name) || "(anonymous)"}`;
  if (name !== null && name !== "Function") text += ` [${name}]`;
  if (tag !== "" && tag !== name) text += ` [${tag}]`;
  const parent = name === null ? "[null prototype]" : Object.getPrototypeOf(object).name;
  return parent ? `[${text} extends ${parent}]` : `[${text}]`;
}

function functionText({ object, kind, name, tag }) {
  const type = kind.endsWith("Function") ? kind : "Function";
  const ownName = object.name === "" ? " (anonymous)" : `: ${String(object.name)}`;
  let text = `[${type}${name === null ? " (null prototype)" : ""}${ownName}]`;
  if (name !== null && name !== type) text += ` ${name}`;
  return tag !== "" && tag !== name ? `${text} [${tag}]` : text;
}

function functionShape(printer, subject) {
  // A method that is named `class` has no prototype.
  const isClass =
    Object.hasOwn(subject.object, "prototype") && Function.prototype.toString.call(subject.object).startsWith("class");
  const text = isClass ? classText(subject) : functionText(subject);
  return { ...textShape(text, subject.keys()), bare: printer.special(text) };
}

function firstItems(printer, iterable, size, show) {
  const entries = [];
  for (const item of iterable) {
    if (entries.length >= printer.maxItems) break;
    entries.push(show(item));
  }
  return withRemainder(entries, size - entries.length);
}

function collectionShape(printer, subject, Class, show) {
  const { object, name } = subject;
  if (name !== null && !(Symbol.iterator in object)) return undefined;
  const size = intrinsic(Class, "size", object);
  const iterable = name === null ? Class.prototype[Symbol.iterator].call(object) : object;
  const items = (level) => firstItems(printer, iterable, size, (item) => show(item, level));
  return bracedShape(subject, items, { title: subject.title(`(${size})`), isEmpty: size === 0 });
}

function mapShape(printer, subject) {
  const show = ([key, value], level) => `${printer.inner(key, level)} => ${printer.inner(value, level)}`;
  return collectionShape(printer, subject, Map, show);
}

function setShape(printer, subject) {
  return collectionShape(printer, subject, Set, (item, level) => printer.inner(item, level));
}

function iteratorShape(printer, subject) {
  const { items, areEntries } = require("node/util/preview")(subject.object);
  const show = (item, level) => {
    if (!areEntries) return printer.inner(item, level);
    const pair = item.map((part) => printer.inner(part, level));
    return arrange(printer, pair, { open: "[", close: "]" }, level);
  };
  const title = `[${areEntries ? subject.kind.replace("Iterator", "Entries") : subject.kind}]`;
  return bracedShape(subject, (level) => firstItems(printer, items, items.length, (item) => show(item, level)), {
    title,
  });
}

function weakCollectionShape(printer, subject) {
  return bracedShape(subject, () => [printer.special("<items unknown>")]);
}

function slotEntries(printer, object, keys, level) {
  return keys.map((key) => `${printer.style(`[${key}]`, "string")}: ${printer.inner(object[key], level)}`);
}

function hiddenEntries(printer, array, level) {
  const { buffer } = array;
  const [size] = slotEntries(printer, buffer, ["byteLength"], level);
  const entries = slotEntries(printer, array, ["BYTES_PER_ELEMENT", "length", "byteLength", "byteOffset"], level);
  return [...entries, `${printer.style("[buffer]", "string")}: ${native.classOf(buffer)} { ${size} }`];
}

function typedArrayShape(printer, subject) {
  const list = subject.object;
  const length = intrinsic(TypedArray, "length", list);
  const open = `${subject.title(`(${length})`)} [`;
  const items = (level) => {
    const count = Math.min(length, printer.maxItems);
    const entries = Array.from({ length: count }, (_, index) => primitiveText(printer, list[index]));
    withRemainder(entries, length - count);
    return subject.showsHidden ? entries.concat(hiddenEntries(printer, list, level)) : entries;
  };
  const bare = length === 0 && !subject.showsHidden ? `${open}]` : undefined;
  return { open, close: "]", bare, list, items, keys: subject.keysBesideIndices() };
}

function bytesText(printer, buffer) {
  if (buffer.detached) return printer.special("(detached)");
  const bytes = new Uint8Array(buffer);
  const shown = bytes.subarray(0, printer.maxItems);
  const rest = shown.length < bytes.length ? ` ... ${plural(bytes.length - shown.length, "more byte")}` : "";
  const digits = Array.from(shown, (byte) => byte.toString(16).padStart(2, "0"));
  return `${printer.special("[Uint8Contents]")}: <${digits.join(" ")}${rest}>`;
}

function bufferShape(printer, subject) {
  const buffer = subject.object;
  return bracedShape(subject, (level) => [
    bytesText(printer, buffer),
    ...slotEntries(printer, buffer, ["byteLength"], level),
  ]);
}

function dataViewShape(printer, subject) {
  return bracedShape(subject, (level) =>
    slotEntries(printer, subject.object, ["byteLength", "byteOffset", "buffer"], level),
  );
}

function promiseShape(printer, subject) {
  const [state, result] = native.promiseState(subject.object);
  return bracedShape(subject, (level) => {
    if (state === "pending") return [printer.special("<pending>")];
    return [(state === "rejected" ? `${printer.special("<rejected>")} ` : "") + printer.inner(result, level)];
  });
}

// Dates and regular expressions show their class only if it is not the built-in one.
function literalShape(printer, subject, literal, style) {
  const title = subject.title();
  const text = title === subject.kind ? literal : `${title} ${literal}`;
  return { ...textShape(text, subject.keys()), bare: printer.style(text, style) };
}

function dateShape(printer, subject) {
  const date = new Date(Date.prototype.getTime.call(subject.object));
  return literalShape(printer, subject, date.toJSON() ?? "Invalid Date", "date");
}

function regExpShape(printer, subject) {
  const pattern = subject.name === null ? new RegExp(subject.object) : subject.object;
  const shape = literalShape(printer, subject, RegExp.prototype.toString.call(pattern), "regexp");
  return { ...shape, collapsed: shape.bare };
}

function boxShape(printer, subject) {
  const { object, kind, name, tag } = subject;
  const primitive = globalThis[kind].prototype.valueOf.call(object);
  const origin = name === kind ? "" : ` (${name ?? "null prototype"})`;
  const shown = printer.inspect(primitive, { ...printer.options, colors: false, stylize: undefined });
  const text = `[${kind}${origin}: ${printer.indented(shown)}]${tag !== "" && tag !== name ? ` [${tag}]` : ""}`;
  const keys = subject.keys().slice(kind === "String" ? primitive.length : 0);
  return { ...textShape(text, keys), bare: printer.style(text, kind.toLowerCase()) };
}

function argumentsShape(printer, subject) {
  return { open: "[Arguments] {", close: "}", bare: "[Arguments] {}", keys: subject.keys() };
}

// An export that is not yet initialized throws when it is read, even by `Object.keys`.
function namespaceShape(printer, subject) {
  const { object } = subject;
  if (!require("node/util/types").isModuleNamespaceObject(object)) return undefined;
  const property = (key, level) => {
    try {
      return printer.property(object, key, level, false);
    } catch (error) {
      if (!(error instanceof ReferenceError)) throw error;
      return `${keyText(printer, key, true)}: ${printer.special("<uninitialized>")}`;
    }
  };
  const keys = subject.showsHidden ? Reflect.ownKeys(object) : Object.getOwnPropertyNames(object);
  return { ...bracedShape(subject, undefined, { title: subject.title("", "Module"), keys }), property };
}

const SHAPES = {
  __proto__: null,
  Arguments: argumentsShape,
  ArrayBuffer: bufferShape,
  BigInt: boxShape,
  Boolean: boxShape,
  DataView: dataViewShape,
  Date: dateShape,
  Map: mapShape,
  "Map Iterator": iteratorShape,
  Number: boxShape,
  Object: namespaceShape,
  Promise: promiseShape,
  RegExp: regExpShape,
  Set: setShape,
  "Set Iterator": iteratorShape,
  SharedArrayBuffer: bufferShape,
  String: boxShape,
  Symbol: boxShape,
  WeakMap: weakCollectionShape,
  WeakSet: weakCollectionShape,
};

// Gives undefined for an object that is shown as a plain one.
function builtInShape(printer, subject) {
  const { object, kind } = subject;
  if (typeof object === "function") return functionShape(printer, subject);
  if (ArrayBuffer.isView(object) && kind !== "DataView") return typedArrayShape(printer, subject);
  return SHAPES[kind]?.(printer, subject);
}

module.exports = builtInShape;
