// Random bytes and numbers. None are kept in store, since later jobs may start from a snapshot of this memory.

const { checkType, invalidType, outOfRange } = require("engine/errors");
const { Buffer } = require("node/buffer");
const { callBack } = require("node/crypto/bytes");
const { checkBytes } = require("web/bytes");

const RANGE = 2 ** 48;

function checkSize(size, name, max) {
  if (checkType(size, name, "number") >= 0 && size <= max) return Math.trunc(size);
  throw outOfRange(name, `>= 0 && <= ${max}`, size);
}

function randomBytes(size, callback) {
  if (callback !== undefined) return callBack(callback, () => randomBytes(size));
  return Buffer.from(native.randomBytes(checkSize(size, "size", 2 ** 31 - 1)));
}

// `offset` and `size` count the elements of a typed array.
function randomFillSync(buffer, offset = 0, size = undefined) {
  const bytes = checkBytes(buffer, "buf");
  const width = buffer.BYTES_PER_ELEMENT ?? 1;
  const start = checkSize(offset, "offset", bytes.length / width) * width;
  const count = size === undefined ? bytes.length - start : checkSize(size, "size", 2 ** 31 - 1) * width;
  if (start + count > bytes.length) throw outOfRange("size + offset", `<= ${bytes.length}`, start + count);
  bytes.set(native.randomBytes(count), start);
  return buffer;
}

function randomFill(buffer, ...rest) {
  callBack(rest.pop(), () => randomFillSync(buffer, ...rest));
}

function randomBetween(min, max) {
  if (!Number.isSafeInteger(min)) throw invalidType("min", "a safe integer", min);
  if (!Number.isSafeInteger(max)) throw invalidType("max", "a safe integer", max);
  if (max <= min) throw outOfRange("max", `greater than the value of "min" (${min})`, max);
  const count = max - min;
  if (count >= RANGE) throw outOfRange(min === 0 ? "max" : "max - min", `<= ${RANGE - 1}`, count);
  // Draws beyond the last whole multiple of `count` would favour small numbers.
  for (;;) {
    const draw = native.randomBytes(6).reduce((value, byte) => value * 256 + byte, 0);
    if (draw < RANGE - (RANGE % count)) return min + (draw % count);
  }
}

function randomInt(min, max, callback) {
  if (max === undefined || typeof max === "function") [min, max, callback] = [0, min, max];
  return callback === undefined ? randomBetween(min, max) : callBack(callback, () => randomBetween(min, max));
}

module.exports = { randomBytes, randomFill, randomFillSync, randomInt };
