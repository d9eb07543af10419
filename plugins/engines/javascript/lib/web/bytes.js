// The ways in which scripts hand over bytes, each seen as a `Uint8Array`.

const isArrayBuffer = (value) =>
  typeof value === "object" && value !== null && native.classOf(value).endsWith("ArrayBuffer");

// Shares the memory of `source`. Gives `undefined` for what is neither an `ArrayBuffer` nor a view of one.
function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return isArrayBuffer(source) ? new Uint8Array(source) : undefined;
}

function checkBytes(source, name) {
  const bytes = bytesOf(source);
  if (bytes) return bytes;
  throw require("engine/errors").invalidType(
    name,
    "an instance of ArrayBuffer, Buffer, TypedArray, or DataView",
    source,
  );
}

function joinBytes(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

module.exports = { bytesOf, checkBytes, isArrayBuffer, joinBytes };
