// `crypto.subtle`, for SHA digests, HMAC, PBKDF2 and HKDF.

const { checkInteger, invalidType, unavailable } = require("engine/errors");
const { checkBytes } = require("web/bytes");
const { CryptoKey, secretOf } = require("web/crypto/key");
const { areEqual, digest, hkdf } = require("web/crypto/primitives");
const { expose, permit } = require("web/interface");

const hashes = {
  "SHA-1": { nativeName: "sha1", blockBits: 512, jwkName: "HS1" },
  "SHA-256": { nativeName: "sha256", blockBits: 512, jwkName: "HS256" },
  "SHA-384": { nativeName: "sha384", blockBits: 1024, jwkName: "HS384" },
  "SHA-512": { nativeName: "sha512", blockBits: 1024, jwkName: "HS512" },
};
const usagesByAlgorithm = {
  HMAC: ["sign", "verify"],
  PBKDF2: ["deriveKey", "deriveBits"],
  HKDF: ["deriveKey", "deriveBits"],
};

function fail(name, message) {
  throw new DOMException(message, name);
}

function nameOf(algorithm, known) {
  const given = `${algorithm?.name ?? algorithm}`;
  if (known.includes(given.toUpperCase())) return given.toUpperCase();
  return fail("NotSupportedError", `Unrecognized algorithm name: wexec has ${known.join(", ")} here, and not ${given}`);
}

const hashName = (algorithm) => nameOf(algorithm, Object.keys(hashes));
const nativeHash = (algorithm) => hashes[hashName(algorithm)].nativeName;

function checkKey(key) {
  if (key instanceof CryptoKey) return key;
  throw invalidType("key", "an instance of CryptoKey", key);
}

function secretFor(key, name, usage) {
  if (checkKey(key).algorithm.name === name && key.usages.includes(usage)) return secretOf(key);
  return fail("InvalidAccessError", `Unable to use this key to ${usage}`);
}

function describeHmac({ hash, length }, secret) {
  if (secret.length === 0) fail("DataError", "Zero-length key is not supported");
  if (length !== undefined && length !== secret.length * 8) fail("DataError", "Invalid key length");
  return { name: "HMAC", hash: { name: hashName(hash) }, length: secret.length * 8 };
}

function newKey(given, secret, extractable, wantedUsages) {
  const name = nameOf(given, Object.keys(usagesByAlgorithm));
  const usages = [...new Set(wantedUsages)];
  if (usages.length === 0) fail("SyntaxError", "Usages cannot be empty when importing a secret key.");
  if (!usages.every((usage) => usagesByAlgorithm[name].includes(usage))) {
    fail("SyntaxError", `Unsupported key usage for ${name === "PBKDF2" ? "a" : "an"} ${name} key`);
  }
  if (extractable && name !== "HMAC") fail("SyntaxError", `${name} keys are not extractable`);
  const algorithm = name === "HMAC" ? describeHmac(given, secret) : { name };
  return new CryptoKey(permit, { algorithm, secret, extractable: Boolean(extractable), usages });
}

function readJwk(jwk, algorithm, extractable, usages) {
  if (jwk?.kty !== "oct") fail("DataError", 'Invalid JWK "kty" Parameter');
  if (jwk.use !== undefined && jwk.use !== "sig") fail("DataError", 'Invalid JWK "use" Parameter');
  if (jwk.key_ops && !usages.every((usage) => jwk.key_ops.includes(usage))) {
    fail("DataError", "Key operations and usage mismatch");
  }
  if (jwk.ext === false && extractable) fail("DataError", 'JWK "ext" Parameter and extractable mismatch');
  if (jwk.alg !== undefined && jwk.alg !== hashes[hashName(algorithm.hash)].jwkName) {
    fail("DataError", 'JWK "alg" does not match the requested algorithm');
  }
  return require("node/buffer").Buffer.from(jwk.k, "base64url");
}

function byteCount(bits) {
  if (bits === null || bits === undefined) fail("OperationError", "length cannot be null");
  if (checkInteger(bits, "length", 0) % 8 !== 0) fail("OperationError", "length must be a multiple of 8");
  return bits / 8;
}

function hmacKeySize(algorithm) {
  nameOf(algorithm, ["HMAC"]);
  return byteCount(algorithm.length ?? hashes[hashName(algorithm.hash)].blockBits);
}

function hmac(algorithm, key, usage, data) {
  const secret = secretFor(key, nameOf(algorithm, ["HMAC"]), usage);
  return digest(nativeHash(key.algorithm.hash), secret, checkBytes(data, "data"));
}

function derive(algorithm, key, usage, size) {
  const name = nameOf(algorithm, ["PBKDF2", "HKDF"]);
  const inputs = [
    nativeHash(algorithm.hash),
    secretFor(key, name, usage),
    checkBytes(algorithm.salt, "algorithm.salt"),
  ];
  if (name === "HKDF") {
    return (
      hkdf(...inputs, checkBytes(algorithm.info, "algorithm.info"), size) ?? fail("OperationError", "Invalid length")
    );
  }
  if (algorithm.iterations === 0) fail("OperationError", "iterations cannot be zero");
  return native.pbkdf2(...inputs, checkInteger(algorithm.iterations, "algorithm.iterations", 1, 2 ** 32 - 1), size);
}

class SubtleCrypto {
  async digest(algorithm, data) {
    return digest(nativeHash(algorithm), undefined, checkBytes(data, "data")).buffer;
  }

  async generateKey(algorithm, extractable, usages) {
    return newKey(algorithm, native.randomBytes(hmacKeySize(algorithm)), extractable, usages);
  }

  async importKey(format, data, algorithm, extractable, usages) {
    const name = nameOf(algorithm, Object.keys(usagesByAlgorithm));
    if (format === "raw") return newKey(algorithm, checkBytes(data, "keyData").slice(), extractable, usages);
    if (format !== "jwk" || name !== "HMAC")
      fail("NotSupportedError", `Unable to import ${name} key with format ${format}`);
    return newKey(algorithm, readJwk(data, algorithm, extractable, usages), extractable, usages);
  }

  async exportKey(format, key) {
    if (!checkKey(key).extractable) fail("InvalidAccessException", "key is not extractable");
    if (format === "raw") return new Uint8Array(secretOf(key)).buffer;
    if (format !== "jwk") fail("NotSupportedError", `Unable to export HMAC secret key using ${format} format`);
    const k = secretOf(key).toBase64({ alphabet: "base64url", omitPadding: true });
    return { key_ops: [...key.usages], ext: true, alg: hashes[key.algorithm.hash.name].jwkName, kty: "oct", k };
  }

  async sign(algorithm, key, data) {
    return hmac(algorithm, key, "sign", data).buffer;
  }

  async verify(algorithm, key, signature, data) {
    return areEqual(hmac(algorithm, key, "verify", data), checkBytes(signature, "signature"));
  }

  async deriveBits(algorithm, key, length) {
    return derive(algorithm, key, "deriveBits", byteCount(length)).buffer;
  }

  async deriveKey(algorithm, key, keyAlgorithm, extractable, usages) {
    return newKey(keyAlgorithm, derive(algorithm, key, "deriveKey", hmacKeySize(keyAlgorithm)), extractable, usages);
  }
}

for (const name of ["encrypt", "decrypt", "wrapKey", "unwrapKey"]) {
  SubtleCrypto.prototype[name] = () => Promise.reject(unavailable(`\`crypto.subtle.${name}\``));
}
expose(SubtleCrypto);

module.exports = { subtle: new SubtleCrypto() };
