// Node's `crypto` module: hashes, HMAC, key derivation and random numbers.

const { checkInteger, coded } = require("engine/errors");
const { callBack, toBytes, toOutput } = require("node/crypto/bytes");
const { checkDigest, createHash, createHmac, hash } = require("node/crypto/hashes");
const { KeyObject, createSecretKey, keyBytes } = require("node/crypto/keys");
const { checkBytes } = require("web/bytes");
const { crypto: webcrypto } = require("web/crypto");
const primitives = require("web/crypto/primitives");

const MAX_COUNT = 2 ** 31 - 1;

function pbkdf2Sync(password, salt, iterations, length, digest) {
  const inputs = [checkDigest(digest, "digest"), toBytes(password, "password"), toBytes(salt, "salt")];
  checkInteger(iterations, "iterations", 1, MAX_COUNT);
  return toOutput(native.pbkdf2(...inputs, iterations, checkInteger(length, "keylen", 0, MAX_COUNT)));
}

function pbkdf2(password, salt, iterations, length, digest, callback) {
  callBack(callback, () => pbkdf2Sync(password, salt, iterations, length, digest));
}

function hkdfSync(digest, key, salt, info, length) {
  const inputs = [checkDigest(digest, "digest"), keyBytes(key, "ikm"), toBytes(salt, "salt"), toBytes(info, "info")];
  const bytes = primitives.hkdf(...inputs, checkInteger(length, "length", 0));
  if (!bytes) throw coded(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
  return bytes.buffer;
}

function hkdf(digest, key, salt, info, length, callback) {
  callBack(callback, () => hkdfSync(digest, key, salt, info, length));
}

function timingSafeEqual(first, second) {
  const [a, b] = [checkBytes(first, "buf1"), checkBytes(second, "buf2")];
  if (a.length === b.length) return primitives.areEqual(a, b);
  throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

module.exports = {
  ...require("node/crypto/random"),
  Hash: createHash,
  Hmac: createHmac,
  KeyObject,
  createHash,
  createHmac,
  createSecretKey,
  getCiphers: () => [],
  getCurves: () => [],
  getFips: () => 0,
  getHashes: () => native.hashNames().sort(),
  getRandomValues: (array) => webcrypto.getRandomValues(array),
  hash,
  hkdf,
  hkdfSync,
  pbkdf2,
  pbkdf2Sync,
  randomUUID: () => webcrypto.randomUUID(),
  timingSafeEqual,
  webcrypto,
  get subtle() {
    return webcrypto.subtle;
  },
};
