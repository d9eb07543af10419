// `KeyObject`. Every key is a secret one.

const { invalidType, invalidValue } = require("engine/errors");
const { toBytes, toOutput } = require("node/crypto/bytes");
const { CryptoKey, secretOf } = require("web/crypto/key");
const { areEqual } = require("web/crypto/primitives");

class KeyObject {
  static from(key) {
    if (!(key instanceof CryptoKey)) throw invalidType("key", "an instance of CryptoKey", key);
    return new SecretKeyObject(secretOf(key));
  }

  get [Symbol.toStringTag]() {
    return "KeyObject";
  }
}

class SecretKeyObject extends KeyObject {
  #secret;

  constructor(secret) {
    super();
    this.#secret = new Uint8Array(secret);
  }

  get type() {
    return "secret";
  }

  get symmetricKeySize() {
    return this.#secret.length;
  }

  export({ format = "buffer" } = {}) {
    if (format === "buffer") return toOutput(this.#secret);
    if (format === "jwk") return { kty: "oct", k: toOutput(this.#secret, "base64url") };
    throw invalidValue("options.format", format, "must be one of: undefined, 'buffer', 'jwk'");
  }

  equals(other) {
    if (!(other instanceof KeyObject)) throw invalidType("otherKeyObject", "an instance of KeyObject", other);
    return areEqual(this.#secret, other.#secret);
  }
}

const createSecretKey = (key, encoding) => new SecretKeyObject(toBytes(key, "key", encoding));

function keyBytes(key, name, encoding) {
  if (key instanceof KeyObject) return key.export();
  return key instanceof CryptoKey ? secretOf(key) : toBytes(key, name, encoding);
}

module.exports = { KeyObject, createSecretKey, keyBytes };
