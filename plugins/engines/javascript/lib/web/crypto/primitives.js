// The algorithms that Node's `crypto` and the web's have in common.

const { joinBytes } = require("web/bytes");

// With a `key` it is an HMAC.
function digest(name, key, ...parts) {
  const handle = native.newHash(name, key);
  for (const part of parts) native.updateHash(handle, part);
  return native.finishHash(handle);
}

// RFC 5869. Gives `undefined` if `length` is more than the hash can give.
function hkdf(name, secret, salt, info, length) {
  const key = digest(name, salt, secret);
  if (length > 255 * key.length) return undefined;
  const blocks = [new Uint8Array()];
  for (let count = 1; (count - 1) * key.length < length; count++) {
    blocks.push(digest(name, key, blocks.at(-1), info, Uint8Array.of(count)));
  }
  return joinBytes(blocks).slice(0, length);
}

// Looks at every byte, wherever the first difference is.
const areEqual = (a, b) => a.length === b.length && a.reduce((bits, byte, index) => bits | (byte ^ b[index]), 0) === 0;

module.exports = { areEqual, digest, hkdf };
