// What the operations of `fs` share: the checks of their arguments, and of the system's answers.

const errors = () => require("engine/errors");
const buffers = () => require("node/buffer").Buffer;

function toPath(path, name = "path") {
  if (typeof path !== "string") {
    if (path instanceof Uint8Array) path = native.decode(path, false);
    else if (path?.href && path.protocol) path = require("node/url").fileURLToPath(path);
    else throw errors().invalidType(name, "of type string or an instance of Buffer or URL", path);
  }
  if (!path.includes("\0")) return path;
  throw errors().invalidValue(name, path, "must be a string, Uint8Array, or URL without null bytes");
}

const toDescriptor = (fd) =>
  typeof fd === "number" && (fd & 0x7fffffff) === fd ? fd : errors().checkInteger(fd, "fd", 0, 2 ** 31 - 1);

// A string stands for the encoding.
function toOptions(options) {
  if (options == null || typeof options === "function") return {};
  if (typeof options === "string") options = { encoding: options };
  else if (typeof options !== "object") throw errors().invalidType("options", "one of type string or object", options);
  const { encoding } = options;
  if (!encoding || encoding === "utf8" || encoding === "buffer" || buffers().isEncoding(encoding)) return options;
  throw errors().invalidValue("encoding", encoding, "is invalid encoding");
}

// WASI cannot set permissions, so only those are taken that a new file or folder gets anyway. `widest` is 0o666 or 0o777.
function checkMode(mode, widest) {
  if (mode == null) return;
  const bits = typeof mode === "string" && /^[0-7]+$/.test(mode) ? Number.parseInt(mode, 8) : mode;
  errors().checkInteger(bits, "mode", 0, 2 ** 32 - 1);
  if (((bits & 0o7777) | 0o22) !== widest) throw errors().unavailable(`the file mode \`0o${bits.toString(8)}\``);
}

const toBuffer = (bytes) => buffers().from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

const toBytes = (view) =>
  view instanceof Uint8Array ? view : new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

const encode = (text, encoding) =>
  !encoding || encoding === "utf8" ? native.encode(text) : buffers().from(text, encoding);

// Gives a name or a path in the encoding that the caller asked for.
function recode(name, encoding) {
  if (!encoding || encoding === "utf8") return name;
  return encoding === "buffer" ? buffers().from(name) : buffers().from(name).toString(encoding);
}

// Gives the answer of a function of `native.files`, unless that is a failure.
function check(answer, syscall, path, dest) {
  if (typeof answer !== "number" || answer >= 0) return answer;
  throw require("node/fs/errors").systemError(answer, syscall, path, dest);
}

const failedWith = (answer, code) =>
  typeof answer === "number" && answer < 0 && require("node/fs/errors").codeOf(answer) === code;

module.exports = { check, checkMode, encode, failedWith, recode, toBuffer, toBytes, toDescriptor, toOptions, toPath };
