// How the functions of `crypto` take bytes and give them back.

const { Buffer } = require("node/buffer");
const { bytesOf } = require("web/bytes");

function toBytes(value, name, encoding) {
  if (typeof value === "string")
    return encoding && encoding !== "buffer" ? Buffer.from(value, encoding) : native.encode(value);
  const bytes = bytesOf(value);
  if (bytes) return bytes;
  const expected = "of type string or an instance of ArrayBuffer, Buffer, TypedArray, or DataView";
  throw require("engine/errors").invalidType(name, expected, value);
}

// Without a known encoding it is a `Buffer`.
function toOutput(bytes, encoding) {
  const buffer = Buffer.from(bytes);
  return Buffer.isEncoding(encoding) ? buffer.toString(encoding) : buffer;
}

// Does the work at once, so that wrong arguments throw, and calls back in a later turn.
function callBack(callback, work) {
  require("engine/errors").checkType(callback, "callback", "function");
  const result = work();
  require("engine/loop").later(() => callback(null, result));
}

module.exports = { callBack, toBytes, toOutput };
