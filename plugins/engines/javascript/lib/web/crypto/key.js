// `CryptoKey`. Every key is a secret one.

const { checkPermit, expose } = require("web/interface");

let secretOf;

class CryptoKey {
  #parts;

  static {
    secretOf = (key) => key.#parts.secret;
  }

  constructor(given = undefined, parts = undefined) {
    checkPermit(given);
    this.#parts = parts;
  }

  get type() {
    return "secret";
  }

  get extractable() {
    return this.#parts.extractable;
  }

  get algorithm() {
    return this.#parts.algorithm;
  }

  get usages() {
    return this.#parts.usages;
  }
}

expose(CryptoKey, ["type", "extractable", "algorithm", "usages"]);

module.exports = { CryptoKey, secretOf };
