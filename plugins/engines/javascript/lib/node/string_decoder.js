// The `string_decoder` module: text from bytes that arrive in pieces.

const { checkEncoding, toBuffer } = require("node/stream/chunks");

const ALIASES = { __proto__: null, binary: "latin1", ucs2: "utf16le" };
const NOTHING = new Uint8Array(0);
const pending = Symbol("pending");

const utf8Size = (lead) => (lead >= 0xf8 ? 1 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1);

// How many bytes at the end must wait for more.
function incompleteLength(bytes, encoding) {
  const { length } = bytes;
  if (encoding === "utf8") {
    for (let count = 1; count <= Math.min(3, length); count++) {
      const byte = bytes[length - count];
      if ((byte & 0xc0) !== 0x80) return utf8Size(byte) > count ? count : 0;
    }
  } else if (encoding === "utf16le") {
    const odd = length % 2;
    return (bytes[length - odd - 1] & 0xfc) === 0xd8 ? odd + 2 : odd;
  } else if (encoding.startsWith("base64")) {
    return length % 3;
  }
  return 0;
}

const decode = (bytes, encoding) =>
  encoding === "utf8" ? native.decode(bytes, false) : toBuffer(bytes).toString(encoding);

// Not a class, since old packages write `StringDecoder.call(this, encoding)`.
function StringDecoder(encoding) {
  const name = checkEncoding(encoding || "utf8")
    .toLowerCase()
    .replace("-", "");
  this.encoding = ALIASES[name] ?? name;
  this[pending] = NOTHING;
}

Object.assign(StringDecoder.prototype, {
  write(chunk) {
    if (typeof chunk === "string") return chunk;
    if (!ArrayBuffer.isView(chunk)) {
      throw require("engine/errors").invalidType("buf", "an instance of Buffer, TypedArray, or DataView", chunk);
    }
    let bytes = new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    if (this[pending].length > 0) {
      const joined = new Uint8Array(this[pending].length + bytes.length);
      joined.set(this[pending]);
      joined.set(bytes, this[pending].length);
      bytes = joined;
    }
    const end = bytes.length - incompleteLength(bytes, this.encoding);
    this[pending] = bytes.slice(end);
    return decode(bytes.subarray(0, end), this.encoding);
  },

  end(chunk) {
    const text = chunk === undefined ? "" : this.write(chunk);
    const rest = decode(this[pending], this.encoding);
    this[pending] = NOTHING;
    return text + rest;
  },
});

module.exports = { StringDecoder };
