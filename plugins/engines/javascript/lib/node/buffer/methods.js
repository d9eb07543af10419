// The methods of `Buffer` that work on text and on runs of bytes.

const { checkEncoding, utf8, utf16le } = require("node/buffer/encodings");

const errors = () => require("engine/errors");
const plain = Uint8Array.prototype;
const whole = (value) => Math.trunc(value) || 0;
const part = (bytes, start, end) => plain.subarray.call(bytes, start, end);

function checkBuffer(value, name) {
  if (value instanceof Uint8Array) return value;
  throw errors().invalidType(name, "an instance of Buffer or Uint8Array", value);
}

function checkIndex(value, name, max = Number.MAX_SAFE_INTEGER) {
  return Number.isInteger(value) && value >= 0 && value <= max ? value : errors().checkInteger(value, name, 0, max);
}

function checkCopyIndex(value, name, max = Infinity) {
  const index = Number.isSafeInteger(Math.floor(value)) ? Math.floor(value) : 0;
  if (index >= 0 && index <= max) return index;
  throw errors().outOfRange(name, max === Infinity ? ">= 0" : `>= 0 && <= ${max}`, index);
}

function writeText(buffer, text, offset, length, encoding) {
  if (typeof text !== "string") throw errors().coded(TypeError, "ERR_INVALID_ARG_TYPE", "argument must be a string");
  const room = Math.min(length, buffer.length - offset);
  const bytes = encoding.prefix?.(text, room) ?? encoding.toBytes(text).subarray(0, room);
  plain.set.call(buffer, bytes, offset);
  return bytes.length;
}

function patternOf(value, encoding) {
  if (typeof value === "string") return value === "" ? [0] : checkEncoding(encoding || undefined).toBytes(value);
  return ArrayBuffer.isView(value) ? require("web/bytes").bytesOf(value) : [value];
}

function repeat(target, pattern) {
  if (pattern.length === 1) return plain.fill.call(target, pattern[0]);
  target.set(pattern.subarray(0, target.length));
  for (let done = pattern.length; done < target.length; done *= 2) target.copyWithin(done, 0, done);
}

function findFrom(buffer, needle, start, isBackwards) {
  if (start < 0) return -1;
  if (isBackwards) return native.findBytes(part(buffer, 0, start + needle.length), needle, true);
  const index = native.findBytes(part(buffer, start), needle, false);
  return index < 0 ? -1 : start + index;
}

function find(buffer, value, offset, label, isBackwards) {
  if (typeof offset === "string") return find(buffer, value, undefined, offset, isBackwards);
  let start = Number.isNaN(+offset) ? (isBackwards ? buffer.length : 0) : Math.trunc(offset) + 0;
  if (start < 0) start = Math.max(start + buffer.length, isBackwards ? -1 : 0);
  if (typeof value === "number") {
    return start < 0 ? -1 : (isBackwards ? plain.lastIndexOf : plain.indexOf).call(buffer, value & 0xff, start);
  }
  if (typeof value !== "string" && !(value instanceof Uint8Array)) {
    throw errors().invalidType("value", "one of type number or string or an instance of Buffer or Uint8Array", value);
  }
  const encoding = checkEncoding(label);
  const needle = typeof value === "string" ? encoding.toBytes(value) : value;
  if (needle.length === 0) return Math.min(Math.max(start, 0), buffer.length);
  let index = findFrom(buffer, needle, encoding === utf16le ? start - (start % 2) : start, isBackwards);
  while (encoding === utf16le && index % 2 === 1) {
    index = findFrom(buffer, needle, isBackwards ? index - 1 : index + 1, isBackwards);
  }
  return index;
}

function swap(buffer, size) {
  if (buffer.length % size !== 0) {
    throw errors().coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`);
  }
  for (let start = 0; start < buffer.length; start += size) {
    for (let low = start, high = start + size - 1; low < high; low++, high--) {
      const byte = buffer[low];
      buffer[low] = buffer[high];
      buffer[high] = byte;
    }
  }
  return buffer;
}

const methods = {
  toString(encoding, start, end) {
    if (start === undefined && end === undefined) return checkEncoding(encoding).toText(this);
    const bytes = part(this, Math.max(whole(start), 0), end === undefined ? end : Math.max(whole(end), 0));
    return checkEncoding(encoding).toText(bytes);
  },

  toJSON() {
    return { type: "Buffer", data: Array.from(this) };
  },

  write(text, offset, length, encoding) {
    if (offset === undefined) return writeText(this, text, 0, this.length, utf8);
    if (typeof offset === "string" && length === undefined) [offset, encoding] = [0, offset];
    else if (typeof length === "string") [length, encoding] = [undefined, length];
    checkIndex(offset, "offset", this.length);
    const room = length === undefined ? this.length : checkIndex(length, "length", this.length);
    return writeText(this, text, offset, room, checkEncoding(encoding || undefined));
  },

  fill(value, offset, end = this.length, encoding) {
    if (offset === undefined) [offset, end, encoding] = [0, this.length, undefined];
    if (typeof value === "string" && typeof offset === "string") [offset, end, encoding] = [0, this.length, offset];
    else if (typeof value === "string" && typeof end === "string") [end, encoding] = [this.length, end];
    const pattern = patternOf(value, encoding);
    const target = part(this, checkIndex(offset, "offset"), checkIndex(end, "end", this.length));
    if (target.length === 0) return this;
    if (pattern.length === 0) throw errors().invalidValue("value", value);
    repeat(target, pattern);
    return this;
  },

  copy(target, targetStart, sourceStart, sourceEnd = this.length) {
    if (!ArrayBuffer.isView(target)) checkBuffer(target, "target");
    const bytes = target instanceof Uint8Array ? target : require("web/bytes").bytesOf(target);
    const offset = checkCopyIndex(targetStart, "targetStart");
    const start = checkCopyIndex(sourceStart, "sourceStart", this.length);
    const count = Math.min(checkCopyIndex(sourceEnd, "sourceEnd"), this.length, start + bytes.length - offset) - start;
    if (count <= 0) return 0;
    bytes.set(part(this, start, start + count), offset);
    return count;
  },

  slice(start, end) {
    return this.subarray(start, end);
  },

  equals(other) {
    return checkBuffer(other, "otherBuffer").length === this.length && native.compareBytes(this, other) === 0;
  },

  compare(target, targetStart = 0, targetEnd, sourceStart = 0, sourceEnd = this.length) {
    checkBuffer(target, "target");
    checkIndex(targetStart, "targetStart");
    if (targetEnd !== undefined) checkIndex(targetEnd, "targetEnd", target.length);
    const source = part(this, checkIndex(sourceStart, "sourceStart"), checkIndex(sourceEnd, "sourceEnd", this.length));
    return native.compareBytes(source, part(target, targetStart, targetEnd));
  },

  indexOf(value, offset, encoding) {
    return find(this, value, offset, encoding, false);
  },

  lastIndexOf(value, offset, encoding) {
    return find(this, value, offset, encoding, true);
  },

  includes(value, offset, encoding) {
    return find(this, value, offset, encoding, false) >= 0;
  },

  swap16() {
    return swap(this, 2);
  },

  swap32() {
    return swap(this, 4);
  },

  swap64() {
    return swap(this, 8);
  },
};

// Node does not document these, but serializers call them for speed.
for (const label of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  methods[`${label}Slice`] = function (start, end) {
    return methods.toString.call(this, label, start, end);
  };
  methods[`${label}Write`] = function (text, offset = 0, length = Infinity) {
    return writeText(this, text, checkIndex(offset, "offset", this.length), length, checkEncoding(label));
  };
}

module.exports = { checkBuffer, checkIndex, methods };
