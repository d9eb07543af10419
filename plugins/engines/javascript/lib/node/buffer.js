// Node's `buffer` module: how a `Buffer` is made and shown.

const { checkEncoding, findEncoding, utf8 } = require("node/buffer/encodings");
const { checkBuffer, checkIndex, methods } = require("node/buffer/methods");
const { checkBytes, isArrayBuffer } = require("web/bytes");

const errors = () => require("engine/errors");

// These limits are those of QuickJS.
const constants = { MAX_LENGTH: 2 ** 31 - 1, MAX_STRING_LENGTH: 2 ** 30 - 1 };

// `Buffer` can be called without `new` and takes other arguments than `Uint8Array`, so this class makes its instances.
class Bytes extends Uint8Array {}

function Buffer(value, encodingOrOffset, length) {
  if (typeof value !== "number") return Buffer.from(value, encodingOrOffset, length);
  if (typeof encodingOrOffset === "string") throw errors().invalidType("string", "of type string", value);
  return allocate(value);
}

function allocate(size) {
  if (typeof size === "number" && size >= 0 && size <= constants.MAX_LENGTH) return new Bytes(size);
  errors().checkType(size, "size", "number");
  throw errors().outOfRange("size", `>= 0 && <= ${constants.MAX_LENGTH}`, size);
}

function fromText(text, label) {
  const bytes = (label && typeof label === "string" ? checkEncoding(label) : utf8).toBytes(text);
  return new Bytes(bytes.buffer, bytes.byteOffset, bytes.length);
}

function fromArrayBuffer(buffer, offset, length) {
  const start = +offset || 0;
  const count = length === undefined ? undefined : Math.max(+length || 0, 0);
  if (start + (count ?? 0) <= buffer.byteLength) return new Bytes(buffer, start, count);
  const name = start > buffer.byteLength ? "offset" : "length";
  throw errors().coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", `"${name}" is outside of buffer bounds`);
}

function fromList(list) {
  if (ArrayBuffer.isView(list) || Array.isArray(list)) return new Bytes(list);
  const buffer = new Bytes(typeof list.length === "number" && list.length > 0 ? list.length : 0);
  if (buffer.length > 0) buffer.set(list);
  return buffer;
}

function fromObject(object, encodingOrOffset, length) {
  if (isArrayBuffer(object)) return fromArrayBuffer(object, encodingOrOffset, length);
  const value = object.valueOf?.();
  if (value !== object && (typeof value === "string" || (typeof value === "object" && value !== null))) {
    return Buffer.from(value, encodingOrOffset, length);
  }
  if (object.length !== undefined || isArrayBuffer(object.buffer)) return fromList(object);
  if (object.type === "Buffer" && Array.isArray(object.data)) return fromList(object.data);
  const text = object[Symbol.toPrimitive]?.("string");
  return typeof text === "string" ? fromText(text, encodingOrOffset) : undefined;
}

Object.assign(Buffer, {
  poolSize: 8192,

  from(value, encodingOrOffset, length) {
    if (typeof value === "string") return fromText(value, encodingOrOffset);
    const buffer = typeof value === "object" && value !== null && fromObject(value, encodingOrOffset, length);
    if (buffer) return buffer;
    const error = errors().invalidType(
      "first",
      "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
      value,
    );
    throw errors().coded(TypeError, error.code, error.message.replace('"first"', "first"));
  },

  copyBytesFrom(view, offset = 0, length = Number.MAX_SAFE_INTEGER) {
    if (!ArrayBuffer.isView(view) || !view.subarray)
      throw errors().invalidType("view", "an instance of TypedArray", view);
    const chosen = view.subarray(checkIndex(offset, "offset"), offset + checkIndex(length, "length"));
    return new Bytes(checkBytes(chosen, "view"));
  },

  of: (...bytes) => new Bytes(bytes),
  alloc: (size, fill, encoding) => (fill && size ? allocate(size).fill(fill, 0, undefined, encoding) : allocate(size)),
  allocUnsafe: (size) => allocate(size),
  allocUnsafeSlow: (size) => allocate(size),
  isBuffer: (value) => value instanceof Buffer,
  compare: (a, b) => native.compareBytes(checkBuffer(a, "buf1"), checkBuffer(b, "buf2")),
  isEncoding: (label) => typeof label === "string" && findEncoding(label) !== undefined,

  concat(list, length) {
    if (!Array.isArray(list)) throw errors().invalidType("list", "an instance of Array", list);
    if (list.length === 0) return new Bytes();
    const total = list.reduce((sum, item, index) => sum + checkBuffer(item, `list[${index}]`).length, 0);
    const buffer = allocate(length === undefined ? total : checkIndex(length, "length"));
    for (let index = 0, offset = 0; index < list.length && offset < buffer.length; offset += list[index++].length) {
      buffer.set(total > buffer.length ? list[index].subarray(0, buffer.length - offset) : list[index], offset);
    }
    return buffer;
  },

  byteLength(value, label) {
    if (typeof value === "string") return ((label && findEncoding(label)) || utf8).measure(value);
    if (ArrayBuffer.isView(value) || isArrayBuffer(value)) return value.byteLength;
    throw errors().invalidType("string", "of type string or an instance of Buffer or ArrayBuffer", value);
  },
});

function inspectBuffer(_depth, options, inspect) {
  const max = module.exports.INSPECT_MAX_BYTES;
  const hidden = this.length - max;
  const hex = this.toString("hex", 0, max).replace(/..(?!$)/g, "$& ");
  if (hidden > 0) return `<${this.constructor.name} ${hex} ... ${hidden} more byte${hidden > 1 ? "s" : ""}>`;
  const keys = inspect ? Object.keys(this).slice(this.length) : [];
  const properties = keys.map((key) => `${key}: ${inspect(this[key], { ...options, breakLength: Infinity })}`);
  return `<${this.constructor.name} ${[hex, ...properties].filter(Boolean).join(", ")}>`;
}

Object.setPrototypeOf(Buffer, Uint8Array);
Object.defineProperty(Buffer, Symbol.species, { value: Bytes, configurable: true });
Buffer.prototype = Object.assign(Bytes.prototype, methods, {
  constructor: Buffer,
  toLocaleString: methods.toString,
  inspect: inspectBuffer,
  [Symbol.for("nodejs.util.inspect.custom")]: inspectBuffer,
});
require("node/buffer/numbers")(Buffer.prototype);

function SlowBuffer(size) {
  return allocate(size);
}

module.exports = {
  Buffer,
  SlowBuffer,
  INSPECT_MAX_BYTES: 50,
  constants,
  kMaxLength: constants.MAX_LENGTH,
  kStringMaxLength: constants.MAX_STRING_LENGTH,
  isUtf8: (input) => native.decode(checkBytes(input, "input"), true) !== undefined,
  isAscii: (input) => checkBytes(input, "input").every((byte) => byte < 0x80),
  atob: globalThis.atob,
  btoa: globalThis.btoa,
  get Blob() {
    return require("web/blob").Blob;
  },
  get File() {
    return require("web/blob").File;
  },
};
