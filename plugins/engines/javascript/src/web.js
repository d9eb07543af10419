// The globals that scripts expect from the web, and that QuickJS lacks.
(function (native) {
  const bytesOf = (data) =>
    ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    encode(text = "") {
      return native.encode(String(text).toWellFormed());
    }

    encodeInto(text, destination) {
      let [read, written] = [0, 0];
      for (const character of text) {
        const bytes = this.encode(character);
        if (written + bytes.length > destination.length) break;
        destination.set(bytes, written);
        [read, written] = [read + character.length, written + bytes.length];
      }
      return { read, written };
    }
  }

  // How many bytes at the end are the start of a character.
  function unfinished(bytes) {
    for (let count = 1; count <= Math.min(3, bytes.length); count++) {
      const leadingOnes = Math.clz32(~bytes[bytes.length - count] << 24);
      if (leadingOnes !== 1) return leadingOnes > count ? count : 0;
    }
    return 0;
  }

  class TextDecoder {
    #rest = new Uint8Array();
    #hasBegun = false;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
      Object.assign(this, { encoding: "utf-8", fatal, ignoreBOM });
    }

    decode(data = [], { stream = false } = {}) {
      const given = bytesOf(data);
      const bytes = new Uint8Array(this.#rest.length + given.length);
      bytes.set(this.#rest);
      bytes.set(given, this.#rest.length);
      const end = bytes.length - (stream ? unfinished(bytes) : 0);
      const text = native.decode(bytes.subarray(0, end), Boolean(this.fatal));
      const hasMark = !this.#hasBegun && !this.ignoreBOM && text?.startsWith("\ufeff");
      [this.#rest, this.#hasBegun] = [bytes.slice(end), stream && (this.#hasBegun || end > 0)];
      if (text === undefined) throw new TypeError("the data is not UTF-8");
      return hasMark ? text.slice(1) : text;
    }
  }

  function emptyCopy(value, copy) {
    if (value instanceof Date) return new Date(value);
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (ArrayBuffer.isView(value)) {
      return new globalThis[value[Symbol.toStringTag]](copy(value.buffer), value.byteOffset, value.length ?? value.byteLength);
    }
    if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
    if (value instanceof Error) {
      const types = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
      const error = new (types.find((type) => value instanceof type) ?? Error)(value.message);
      return Object.defineProperty(error, "stack", { value: value.stack, writable: true, configurable: true });
    }
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    return Array.isArray(value) ? new Array(value.length) : {};
  }

  function structuredClone(original) {
    const copies = new Map();
    function copy(value) {
      const isOpaque = [Promise, WeakMap, WeakSet, WeakRef].some((type) => value instanceof type);
      if (typeof value === "function" || typeof value === "symbol" || isOpaque) {
        throw new DOMException(`${String(value)} could not be cloned`, "DataCloneError");
      }
      if (value === null || typeof value !== "object") return value;
      if (copies.has(value)) return copies.get(value);
      const result = emptyCopy(value, copy);
      copies.set(value, result);
      if (result instanceof Map) {
        for (const [key, item] of value) result.set(copy(key), copy(item));
      } else if (result instanceof Set) {
        for (const item of value) result.add(copy(item));
      } else if (Array.isArray(result) || result.constructor === Object) {
        for (const [key, item] of Object.entries(value)) {
          Object.defineProperty(result, key, { value: copy(item), writable: true, enumerable: true, configurable: true });
        }
      }
      return result;
    }
    return copy(original);
  }

  const crypto = {
    getRandomValues(array) {
      if (!/Int|Uint/.test(array?.[Symbol.toStringTag])) throw new DOMException("expected an array of integers", "TypeMismatchError");
      if (array.byteLength > 65536) throw new DOMException("at most 65536 bytes can be filled", "QuotaExceededError");
      bytesOf(array).set(native.randomBytes(array.byteLength));
      return array;
    },

    randomUUID() {
      const bytes = native.randomBytes(16);
      [bytes[6], bytes[8]] = [(bytes[6] & 0x0f) | 0x40, (bytes[8] & 0x3f) | 0x80];
      const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
      return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  };

  Math.random = native.random;
  Object.assign(globalThis, { self: globalThis, TextEncoder, TextDecoder, structuredClone, crypto });
});
