// `TextEncoder` and `TextDecoder`.

const { checkBytes, joinBytes } = require("web/bytes");
const { checkOptions, expose, inspectKey } = require("web/interface");

const errors = () => require("engine/errors");

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return native.encode(`${text}`);
  }

  encodeInto(text, destination) {
    if (typeof text !== "string") throw errors().invalidType("src", "of type string", text);
    if (!(destination instanceof Uint8Array))
      throw errors().invalidType("dest", "an instance of Uint8Array", destination);
    const bytes = require("node/buffer/encodings").utf8.prefix(text, destination.length);
    destination.set(bytes);
    return { read: native.decode(bytes, false).length, written: bytes.length };
  }

  [inspectKey]() {
    return { encoding: this.encoding };
  }
}

// `unfinished` counts the bytes at the end that start a character. `decode` gives `undefined` for a fatal error.
const utf8 = {
  name: "utf-8",
  labels: "utf-8 utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8",
  decode: (bytes, isFatal) => native.decode(bytes, isFatal),
  unfinished(bytes) {
    for (let count = 1; count <= Math.min(3, bytes.length); count++) {
      const leadingOnes = Math.clz32(~bytes.at(-count) << 24);
      if (leadingOnes !== 1) return leadingOnes > count ? count : 0;
    }
    return 0;
  },
};

function utf16(name, labels, isLittle) {
  function unfinished(bytes) {
    const odd = bytes.length % 2;
    const endsInLeadSurrogate = (bytes[bytes.length - odd - (isLittle ? 1 : 2)] & 0xfc) === 0xd8;
    return odd + (endsInLeadSurrogate ? 2 : 0);
  }

  function decode(bytes, isFatal) {
    const cut = unfinished(bytes);
    const units = bytes.subarray(0, bytes.length - cut);
    const text = native.decodeUtf16(isLittle ? units : units.map((_, index) => units[index ^ 1]));
    if (cut === 0 && text.isWellFormed()) return text;
    return isFatal ? undefined : text.toWellFormed() + (cut > 0 ? "\ufffd" : "");
  }

  return { name, labels, decode, unfinished };
}

const windowsExtras = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

const windows1252 = {
  name: "windows-1252",
  labels:
    "windows-1252 ansi_x3.4-1968 ascii cp1252 cp819 csisolatin1 ibm819 iso-8859-1 iso-ir-100 iso8859-1 iso88591 " +
    "iso_8859-1 iso_8859-1:1987 l1 latin1 us-ascii x-cp1252",
  decode: (bytes) => native.decodeLatin1(bytes).replace(/[\x80-\x9f]/g, (c) => windowsExtras[c.charCodeAt(0) - 0x80]),
  unfinished: () => 0,
};

const encodings = [
  utf8,
  utf16("utf-16le", "utf-16le utf-16 csunicode iso-10646-ucs-2 ucs-2 unicode unicodefeff", true),
  utf16("utf-16be", "utf-16be unicodefffe", false),
  windows1252,
];

function findEncoding(label) {
  const wanted = label.trim().toLowerCase();
  const encoding = encodings.find(({ labels }) => labels.split(" ").includes(wanted));
  if (encoding) return encoding;
  throw errors().coded(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
}

class TextDecoder {
  #encoding;
  #isFatal;
  #keepsMark;
  #hasBegun = false;
  #rest;

  constructor(label = "utf-8", options = undefined) {
    const { fatal, ignoreBOM } = checkOptions(options);
    this.#encoding = label === "utf-8" ? utf8 : findEncoding(`${label}`);
    this.#isFatal = Boolean(fatal);
    this.#keepsMark = Boolean(ignoreBOM);
  }

  get encoding() {
    return this.#encoding.name;
  }

  get fatal() {
    return this.#isFatal;
  }

  get ignoreBOM() {
    return this.#keepsMark;
  }

  decode(input = new Uint8Array(), options = undefined) {
    // Node refuses an array, but wexec's scripts have always been able to pass one.
    const given = Array.isArray(input) ? new Uint8Array(input) : checkBytes(input, "input");
    const bytes = this.#rest ? joinBytes([this.#rest, given]) : given;
    const goesOn = Boolean(checkOptions(options).stream);
    const end = bytes.length - (goesOn ? this.#encoding.unfinished(bytes) : 0);
    const text = this.#encoding.decode(bytes.subarray(0, end), this.#isFatal);
    const dropsMark = !this.#hasBegun && !this.#keepsMark;
    this.#rest = end < bytes.length ? bytes.slice(end) : undefined;
    this.#hasBegun = goesOn && (this.#hasBegun || end > 0);
    if (text !== undefined) return dropsMark && text[0] === "\ufeff" ? text.slice(1) : text;
    const message = `The encoded data was not valid for encoding ${this.encoding}`;
    throw errors().coded(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
  }
}

expose(TextEncoder);
expose(TextDecoder, ["encoding", "fatal", "ignoreBOM"]);

module.exports = { TextDecoder, TextEncoder };
