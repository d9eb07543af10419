// `structuredClone`.

const { isArrayBuffer } = require("web/bytes");

const errorTypes = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

const failure = (message) => new DOMException(message, "DataCloneError");

function refuse(value) {
  const name = typeof value === "object" ? `#<${value.constructor?.name ?? "Object"}>` : String(value);
  throw failure(`${name} could not be cloned.`);
}

const define = (object, key, value, enumerable) =>
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });

class Cloner {
  #copies = new Map();

  copy(value) {
    if (typeof value === "function" || typeof value === "symbol") refuse(value);
    if (typeof value !== "object" || value === null) return value;
    return this.#copies.get(value) ?? this.#copyObject(value);
  }

  // A copy is remembered before it is filled, since it may contain itself.
  #remember(value, copy) {
    this.#copies.set(value, copy);
    return copy;
  }

  #copyObject(value) {
    if (Array.isArray(value)) return this.#copyProperties(value, new Array(value.length));
    const kind = native.classOf(value);
    const target = native.proxyParts(value)?.[0];
    if (target && native.classOf(target) !== "Object") refuse(value);
    if (kind === "Arguments" || (kind === "Object" && !isWebObject(value))) return this.#copyProperties(value, {});
    if (kind === "Error") return this.#copyError(value);
    if (kind === "Map") return this.#copyMap(value);
    if (kind === "Set") return this.#copySet(value);
    return this.#remember(value, ArrayBuffer.isView(value) ? this.#copyView(value, kind) : copyLeaf(value, kind));
  }

  #copyProperties(value, copy) {
    this.#remember(value, copy);
    for (const key of Object.keys(value)) {
      if (key === "__proto__") define(copy, key, this.copy(value[key]), true);
      else copy[key] = this.copy(value[key]);
    }
    return copy;
  }

  #copyError(error) {
    const Type = errorTypes.find((type) => type.name === error.name) ?? Error;
    const copy = this.#remember(error, new Type(Object.hasOwn(error, "message") ? error.message : undefined));
    if (Object.hasOwn(error, "cause")) define(copy, "cause", this.copy(error.cause), false);
    return define(copy, "stack", error.stack, false);
  }

  #copyMap(map) {
    const copy = this.#remember(map, new Map());
    Map.prototype.forEach.call(map, (item, key) => copy.set(this.copy(key), this.copy(item)));
    return copy;
  }

  #copySet(set) {
    const copy = this.#remember(set, new Set());
    Set.prototype.forEach.call(set, (item) => copy.add(this.copy(item)));
    return copy;
  }

  #copyView(view, kind) {
    return new globalThis[kind](this.copy(view.buffer), view.byteOffset, view.length ?? view.byteLength);
  }
}

// The library's own classes that keep their state in private fields, and that Node does not clone as plain objects.
const webTags = new Set(["Blob", "File", "CryptoKey", "KeyObject", "URL", "URLSearchParams"]);
const isWebObject = (value) => webTags.has(value[Symbol.toStringTag]);

function copyWebObject(value) {
  const { Blob, File } = require("web/blob");
  if (value instanceof File) return new File([value], value.name, value);
  if (value instanceof Blob) return new Blob([value], value);
  throw failure(`Cannot clone object of unsupported type ${value[Symbol.toStringTag]}.`);
}

function copyArrayBuffer(buffer) {
  if (buffer.detached) throw failure("An ArrayBuffer is detached and could not be cloned.");
  const copy = new ArrayBuffer(buffer.byteLength, buffer.resizable ? buffer : undefined);
  new Uint8Array(copy).set(new Uint8Array(buffer));
  return copy;
}

function copyLeaf(value, kind) {
  switch (kind) {
    case "Boolean":
    case "Number":
    case "String":
    case "BigInt":
      return Object(value.valueOf());
    case "Date":
      return new Date(value);
    case "RegExp":
      return new RegExp(value);
    case "ArrayBuffer":
      return copyArrayBuffer(value);
    case "SharedArrayBuffer":
      return value;
    case "DOMException":
      return new DOMException(value.message, value.name);
    case "Object":
      return copyWebObject(value);
    default:
      return refuse(value);
  }
}

// Node refuses proxies, `arguments` and `list.map(structuredClone)`, but those have always worked in wexec.
function structuredClone(value, options = undefined) {
  if (options?.transfer === undefined) return new Cloner().copy(value);
  const moved = [...options.transfer];
  if (!moved.every(isArrayBuffer)) throw failure("Found invalid object in transferList");
  if (new Set(moved).size < moved.length) throw failure("Transfer list contains duplicate ArrayBuffer");
  const copy = new Cloner().copy(value);
  for (const buffer of moved) buffer.transfer(0);
  return copy;
}

module.exports = { structuredClone };
