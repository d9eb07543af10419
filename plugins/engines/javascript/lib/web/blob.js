// `Blob` and `File`.

const { bytesOf, joinBytes } = require("web/bytes");
const { checkGiven, checkOptions, expose, wellFormed } = require("web/interface");

const errors = () => require("engine/errors");

// Its own bytes, which must not be changed.
let bytesOfBlob;

class Blob {
  #bytes;
  #type;

  static {
    bytesOfBlob = (blob) => blob.#bytes;
  }

  constructor(sources = [], options = undefined) {
    const { type = "", endings = "transparent" } = checkOptions(options);
    if (typeof sources !== "object" || !sources?.[Symbol.iterator]) {
      throw errors().invalidType("sources", "a sequence", sources);
    }
    if (endings !== "transparent" && endings !== "native") throw errors().invalidValue("options.endings", endings);
    const encode = (text) => native.encode(endings === "native" ? text.replaceAll("\r\n", "\n") : text);
    const toBytes = (source) => (source instanceof Blob ? source.#bytes : (bytesOf(source) ?? encode(`${source}`)));
    this.#bytes = joinBytes(Array.from(sources, toBytes));
    this.#type = /[^ -~]/.test(type) ? "" : `${type}`.toLowerCase();
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  slice(start = 0, end = undefined, type = "") {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  async bytes() {
    return this.#bytes.slice();
  }

  async text() {
    return native.decode(this.#bytes, false).replace(/^\ufeff/, "");
  }

  stream() {
    return require("web/readable").streamOf(this.#bytes.slice());
  }
}

class File extends Blob {
  #name;
  #lastModified;

  constructor(sources, name, options = undefined) {
    checkGiven(arguments.length, "fileBits", "fileName");
    super(sources, options);
    this.#name = wellFormed(name);
    this.#lastModified = options?.lastModified === undefined ? Date.now() : +options.lastModified || 0;
  }

  get name() {
    return this.#name;
  }

  get lastModified() {
    return this.#lastModified;
  }
}

expose(Blob, ["size", "type"]);
expose(File, ["size", "type", "name", "lastModified"]);

module.exports = { Blob, File, bytesOfBlob };
