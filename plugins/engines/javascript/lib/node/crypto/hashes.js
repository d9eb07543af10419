// `Hash` and `Hmac`.

const { checkType, coded, invalidType } = require("engine/errors");
const { toBytes, toOutput } = require("node/crypto/bytes");
const { keyBytes } = require("node/crypto/keys");

// OpenSSL knows each hash by several names.
function nativeName(algorithm) {
  return algorithm
    .toLowerCase()
    .replace(/^(?:rsa|ssl3)-|withrsa(?:encryption)?$/, "")
    .replace(/^sha2?-/, "sha")
    .replace("/", "-")
    .replace(/^(?:ripemd|rmd160|ripemd-160)$/, "ripemd160");
}

function checkDigest(algorithm, argument) {
  const name = nativeName(checkType(algorithm, argument, "string"));
  if (native.hashNames().includes(name)) return name;
  throw coded(TypeError, "ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${algorithm}`);
}

function checkData(data, name, encoding) {
  if (typeof data === "string" || ArrayBuffer.isView(data)) return toBytes(data, name, encoding);
  throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

let handleOf;

class Digest {
  #handle;
  #options;
  #result;
  #isFinished = false;
  #isStream = false;

  // A digest is also a `Transform`. Few scripts use that, so it becomes one only when asked for something that it lacks.
  static {
    const Transform = () => require("node/stream").Transform;
    const get = (base, key, digest) => {
      if (key in base || !(#handle in digest)) return base[key];
      if (digest.#isStream) return Reflect.get(Transform().prototype, key, digest);
      digest.#isStream = true;
      Transform().call(digest, digest.#options);
      return digest[key];
    };
    const set = (_, key, value, digest) => Reflect.set(Transform().prototype, key, value, digest);
    Object.setPrototypeOf(this.prototype, new Proxy({}, { get, set, getPrototypeOf: () => Transform().prototype }));

    handleOf = (digest) => {
      if (digest.#isFinished) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
      return digest.#handle;
    };
  }

  constructor(handle, options) {
    this.#handle = handle;
    this.#options = options;
  }

  #finish() {
    return (this.#result ??= native.finishHash(this.#handle));
  }

  update(data, encoding) {
    if (this.#result && !this.#isFinished) throw coded(Error, "ERR_CRYPTO_HASH_UPDATE_FAILED", "Hash update failed");
    native.updateHash(handleOf(this), checkData(data, "data", encoding));
    return this;
  }

  digest(encoding) {
    if (this.#isFinished && this instanceof Hmac) return toOutput([], encoding);
    handleOf(this);
    this.#isFinished = true;
    return toOutput(this.#finish(), encoding);
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    return `${this.constructor.name} {}`;
  }

  _transform(chunk, encoding, callback) {
    this.update(chunk, encoding);
    callback();
  }

  _flush(callback) {
    callback(null, toOutput(this.#finish()));
  }
}

class Hash extends Digest {
  copy(options) {
    return new Hash(native.copyHash(handleOf(this)), options);
  }
}

class Hmac extends Digest {}

function createHash(algorithm, options) {
  const handle = native.newHash(nativeName(checkType(algorithm, "algorithm", "string")), undefined);
  if (!handle) throw new Error(`Digest method not supported: ${algorithm}`);
  const size = options?.outputLength;
  if (size !== undefined && size !== native.finishHash(native.copyHash(handle)).length) {
    throw coded(
      Error,
      "ERR_OSSL_EVP_NOT_XOF_OR_INVALID_LENGTH",
      `The output of ${algorithm} cannot have ${size} bytes`,
    );
  }
  return new Hash(handle, options);
}

function createHmac(algorithm, key, options) {
  return new Hmac(native.newHash(checkDigest(algorithm, "hmac"), keyBytes(key, "key", options?.encoding)), options);
}

function hash(algorithm, input, encoding = "hex") {
  const result = createHash(algorithm).update(checkData(input, "input")).digest();
  return checkType(encoding, "outputEncoding", "string") === "buffer" ? result : result.toString(encoding);
}

// Node's `Hash` and `Hmac` take the name of an algorithm, with or without `new`.
createHash.prototype = Hash.prototype;
createHmac.prototype = Hmac.prototype;

module.exports = { checkDigest, createHash, createHmac, hash };
