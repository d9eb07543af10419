// `FileHandle`, which `fs.promises.open` gives.

const { coded, unavailable } = require("engine/errors");
const EventEmitter = require("node/events");
const { withPromise } = require("node/fs/callbacks");
const promises = require("node/fs/promises");

const streams = () => require("node/fs/streams");

class FileHandle extends EventEmitter {
  #fd;

  constructor(fd) {
    super();
    this.#fd = fd;
  }

  get fd() {
    return this.#fd;
  }

  async close() {
    const fd = this.#fd;
    if (fd < 0) return;
    this.#fd = -1;
    this.emit("close");
    await withPromise("close", [fd]);
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  createReadStream(options) {
    return new (streams().ReadStream)(undefined, { ...options, fd: this });
  }

  createWriteStream(options) {
    return new (streams().WriteStream)(undefined, { ...options, fd: this });
  }

  readLines(options) {
    return require("node/readline").createInterface({ input: this.createReadStream(options), crlfDelay: Infinity });
  }
}

for (const [method, name] of Object.entries({
  appendFile: "writeFile",
  datasync: "fdatasync",
  read: "read",
  readFile: "readFile",
  readv: "readv",
  stat: "fstat",
  sync: "fsync",
  truncate: "ftruncate",
  utimes: "futimes",
  write: "write",
  writeFile: "writeFile",
  writev: "writev",
})) {
  FileHandle.prototype[method] = async function (...args) {
    if (this.fd < 0) throw Object.assign(coded(Error, "EBADF", "file closed"), { syscall: name });
    if (name === "writeFile") return promises.writeFile(this, ...args);
    const result = await withPromise(name, [this.fd, ...args]);
    return /^(read|write)v?$/.test(name) ? { __proto__: null, ...result } : result;
  };
}

for (const name of ["chmod", "chown", "readableWebStream"]) {
  FileHandle.prototype[name] = () => {
    throw unavailable(`\`FileHandle.${name}\``);
  };
}

module.exports = { FileHandle };
