// The `fs` module. Most scripts only read stdin and write stdout, so that is done here and the rest is loaded on use.

const { files } = native;
const UTF8 = { __proto__: null, utf8: true, "utf-8": true, UTF8: true, "UTF-8": true };
const PROMISIFY = Symbol.for("nodejs.util.promisify.custom");

const fs = module.exports;
const callbacks = () => require("node/fs/callbacks");

for (const [file, names] of [
  ["contents", "appendFile copyFile readFile truncate writeFile"],
  ["descriptors", "close fdatasync fsync ftruncate open read readv write writev"],
  ["entries", "link mkdir mkdtemp readlink realpath rename rmdir symlink unlink"],
  ["listing", "opendir readdir"],
  ["stats", "access exists fstat futimes lstat lutimes stat utimes"],
  ["trees", "cp rm"],
]) {
  for (const name of names.split(" ")) {
    let operation;
    fs[name] = (...args) => callbacks().withCallback(name, args);
    fs[`${name}Sync`] = (...args) => (operation ??= require(`node/fs/${file}`)[name])(...args);
  }
}

const { readFileSync, readSync, writeSync } = fs;

// After a failure each of these takes the general way, which meets it again and makes the error.
Object.assign(fs, {
  readFileSync(path, options) {
    const isText = typeof options === "string" && UTF8[options];
    const bytes = isText && (path === 0 || path === "/dev/stdin") ? files.readAll(0) : -1;
    return typeof bytes === "number" ? readFileSync(path, options) : native.decode(bytes, false);
  },

  readSync(fd, buffer, offset, length, position) {
    const isWhole = fd === 0 && buffer instanceof Uint8Array && offset === 0 && length === buffer.length;
    const count = isWhole && position == null ? files.read(0, buffer, -1) : -1;
    return count < 0 ? readSync(...arguments) : count;
  },

  writeSync(fd, data, offset, length, position) {
    const isPrint = (fd === 1 || fd === 2) && typeof data === "string" && offset == null && length === undefined;
    if (!isPrint) return writeSync(fd, data, offset, length, position);
    native.print(fd, data);
    return native.utf8Length(data);
  },

  createReadStream: (path, options) => new fs.ReadStream(path, options),
  createWriteStream: (path, options) => new fs.WriteStream(path, options),
  F_OK: 0,
  R_OK: 4,
  W_OK: 2,
  X_OK: 1,
});

fs.realpath.native = fs.realpath;
fs.realpathSync.native = fs.realpathSync;
for (const name of ["exists", "read", "readv", "write", "writev"]) {
  Object.defineProperty(fs[name], PROMISIFY, { value: (...args) => callbacks().withPromise(name, args) });
}

function defineLazily(name, load) {
  const set = (value) => Object.defineProperty(fs, name, { value, writable: true });
  Object.defineProperty(fs, name, { configurable: true, enumerable: true, get: load, set });
}

defineLazily("Dir", () => require("node/fs/listing").Dir);
defineLazily("Dirent", () => require("node/fs/listing").Dirent);
defineLazily("ReadStream", () => require("node/fs/streams").ReadStream);
defineLazily("Stats", () => require("node/fs/stats").Stats);
defineLazily("WriteStream", () => require("node/fs/streams").WriteStream);
defineLazily("constants", () => require("node/fs/constants"));
defineLazily("promises", () => require("engine/modules/built-ins").load("fs/promises"));
