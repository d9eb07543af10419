// The global `crypto`. No random bytes are kept in store, since later jobs may start from a snapshot of this memory.

const { bytesOf } = require("web/bytes");
const { expose } = require("web/interface");

class Crypto {
  get subtle() {
    return require("web/crypto/subtle").subtle;
  }

  getRandomValues(array) {
    if (!ArrayBuffer.isView(array) || !/Int|Uint/.test(native.classOf(array))) {
      throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    if (array.byteLength > 65536)
      throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    bytesOf(array).set(native.randomBytes(array.byteLength));
    return array;
  }

  randomUUID() {
    const bytes = native.randomBytes(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    const hex = bytes.toHex();
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
  }
}

expose(Crypto);

module.exports = { crypto: new Crypto() };
