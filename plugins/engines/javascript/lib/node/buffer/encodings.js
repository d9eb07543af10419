// The encodings of `Buffer`. Text that is malformed is read as far as it makes sense, and never refused.

function codeUnits(Type, text) {
  const units = new Type(text.length);
  for (let index = 0; index < text.length; index++) units[index] = text.charCodeAt(index);
  return new Uint8Array(units.buffer);
}

const isAscii = (text) => native.utf8Length(text) === text.length;
const lowBytes = (text) => (isAscii(text) ? native.encode(text) : codeUnits(Uint8Array, text));

function readAscii(bytes) {
  const text = native.decodeLatin1(bytes);
  return isAscii(text) ? text : native.decodeLatin1(bytes.map((byte) => byte & 0x7f));
}

function parseHex(text) {
  const end = text.search(/[^\da-f]/i);
  return Uint8Array.fromHex(text.slice(0, (end < 0 ? text.length : end) & ~1));
}

function parseBase64(text, alphabet) {
  try {
    return Uint8Array.fromBase64(text, { alphabet });
  } catch {
    const digits = text
      .split("=", 1)[0]
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z\d+/]+/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

const base64 = (alphabet) => ({
  name: alphabet,
  toBytes: (text) => parseBase64(text, alphabet),
  toText: (bytes) => bytes.toBase64({ alphabet, omitPadding: alphabet === "base64url" }),
  measure: (text) => Math.floor(((text.length - text.endsWith("=") - text.endsWith("==")) * 3) / 4),
});

// `prefix` gives the whole characters that fit in `room` bytes.
const utf8 = {
  name: "utf8",
  toBytes: (text) => native.encode(text),
  toText: (bytes) => native.decode(bytes, false),
  measure: (text) => native.utf8Length(text),
  prefix(text, room) {
    const bytes = native.encode(text.slice(0, room));
    while ((bytes[room] & 0xc0) === 0x80) room--;
    return bytes.subarray(0, room);
  },
};

const utf16le = {
  name: "utf16le",
  toBytes: (text) => codeUnits(Uint16Array, text),
  toText: (bytes) => native.decodeUtf16(bytes.subarray(0, bytes.length & ~1)),
  measure: (text) => text.length * 2,
  prefix: (text, room) => codeUnits(Uint16Array, text.slice(0, room >> 1)),
};

const latin1 = {
  name: "latin1",
  toBytes: lowBytes,
  toText: (bytes) => native.decodeLatin1(bytes),
  measure: (text) => text.length,
  prefix: (text, room) => lowBytes(text.slice(0, room)),
};

const encodings = {
  __proto__: null,
  utf8,
  "utf-8": utf8,
  utf16le,
  "utf-16le": utf16le,
  ucs2: utf16le,
  "ucs-2": utf16le,
  latin1,
  binary: latin1,
  ascii: { ...latin1, name: "ascii", toText: readAscii },
  hex: { name: "hex", toBytes: parseHex, toText: (bytes) => bytes.toHex(), measure: (text) => text.length >> 1 },
  base64: base64("base64"),
  base64url: base64("base64url"),
};

const findEncoding = (label) => encodings[label] ?? encodings[String(label).toLowerCase()];

function checkEncoding(label = "utf8") {
  const encoding = findEncoding(label);
  if (encoding) return encoding;
  throw require("engine/errors").coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${label}`);
}

module.exports = { checkEncoding, findEncoding, utf8, utf16le };
