// The operations on descriptors.

const { check, checkMode, encode, failedWith, toBytes, toDescriptor, toPath } = require("node/fs/arguments");

const { files } = native;
const errors = () => require("engine/errors");
const VIEW = "an instance of Buffer, TypedArray, or DataView";
const CURRENT = -1;

function parseFlags(flags) {
  if (flags == null || flags === "r") return 0;
  if (typeof flags === "number") return errors().checkInteger(flags, "flags", -(2 ** 31), 2 ** 31 - 1);
  if (typeof flags !== "string" || !/^(?:[rwa]|[wa]x|x[wa]|[ra]s|s[ra])\+?$/.test(flags)) {
    throw errors().invalidValue("flags", flags);
  }
  const { O_APPEND, O_CREAT, O_EXCL, O_RDWR, O_SYNC, O_TRUNC, O_WRONLY } = require("node/fs/constants");
  const meanings = { r: 0, w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND, x: O_EXCL, s: O_SYNC, "+": 0 };
  const access = flags.endsWith("+") ? O_RDWR : flags.includes("r") ? 0 : O_WRONLY;
  return [...flags].reduce((bits, letter) => bits | meanings[letter], access);
}

function open(path, flags, mode) {
  path = toPath(path);
  const bits = parseFlags(flags);
  if (bits !== 0) {
    const { O_CREAT, O_DSYNC, O_RDWR, O_WRONLY } = require("node/fs/constants");
    if (bits & O_CREAT) checkMode(mode, 0o666);
    if (bits & O_DSYNC && bits & (O_RDWR | O_WRONLY)) throw errors().unavailable("writing with `O_SYNC`");
  }
  return check(files.open(path, bits), "open", path);
}

// WASI answers `EBADF` for a folder.
function checkRead(answer, fd) {
  const isFolder = failedWith(answer, "EBADF") && require("node/fs/stats").isFolder(files.fstat(fd));
  if (isFolder) throw require("node/fs/errors").systemError("EISDIR", "read");
  return check(answer, "read");
}

function toPosition(position) {
  if (position == null) return CURRENT;
  if (typeof position === "bigint") position = Number(position);
  if (typeof position !== "number") throw errors().invalidType("position", "of type bigint or integer", position);
  return errors().checkInteger(position, "position", CURRENT);
}

function part(bytes, offset, length) {
  if (offset >>> 0 !== offset) errors().checkInteger(offset, "offset", 0);
  if (length < 0) throw errors().outOfRange("length", ">= 0", length);
  if (offset + length > bytes.length) throw errors().outOfRange("length", `<= ${bytes.length - offset}`, length);
  // `subarray` of a Buffer is slower.
  return length === bytes.length ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + offset, length);
}

// Gives the bytes to fill and the position, from arguments that are in a row or in an object.
function planRead(buffer, offset, length, position) {
  if (!ArrayBuffer.isView(buffer)) throw errors().invalidType("buffer", VIEW, buffer);
  if (length === undefined && typeof offset !== "number") {
    ({ offset, length, position } = errors().checkType(offset ?? {}, "options", "object"));
    length ??= buffer.byteLength - (offset ?? 0);
  }
  length |= 0;
  if (length !== 0 && buffer.byteLength === 0) {
    throw errors().invalidValue("buffer", buffer, "is empty and cannot be written");
  }
  return [length === 0 ? new Uint8Array(0) : part(toBytes(buffer), offset ?? 0, length), toPosition(position)];
}

function read(fd, buffer, offset, length, position) {
  toDescriptor(fd);
  if (arguments.length === 3 && offset != null) errors().checkType(offset, "options", "object");
  const [bytes, from] = planRead(buffer, offset, length, position);
  const count = bytes.length === 0 ? 0 : files.read(fd, bytes, from);
  return count < 0 ? checkRead(count, fd) : count;
}

const writeBytes = (fd, bytes, position) =>
  check(files.write(fd, bytes, Number.isInteger(position) ? position : CURRENT), "write");

// After a string come a position and an encoding.
function write(fd, data, offset, length, position) {
  toDescriptor(fd);
  if (typeof data === "string") return writeBytes(fd, encode(data, length), offset);
  if (!ArrayBuffer.isView(data)) throw errors().invalidType("buffer", `of type string or ${VIEW}`, data);
  if (typeof offset === "object") ({ offset, length, position } = offset ?? { length, position });
  offset ??= 0;
  if (offset > data.byteLength) throw errors().outOfRange("offset", `<= ${data.byteLength}`, offset);
  if (typeof length !== "number") length = data.byteLength - offset;
  return writeBytes(fd, part(toBytes(data), offset, length), position);
}

function transferEach(transfer, fd, buffers, position) {
  toDescriptor(fd);
  if (!Array.isArray(buffers) || !buffers.every(ArrayBuffer.isView)) {
    throw errors().invalidType("buffers", "an ArrayBufferView[]", buffers);
  }
  let total = 0;
  for (const buffer of buffers) {
    const from = typeof position === "number" && position >= 0 ? position + total : null;
    const count = transfer(fd, buffer, 0, buffer.byteLength, from);
    total += count;
    if (count < buffer.byteLength) break;
  }
  return total;
}

function ftruncate(fd, length = 0) {
  check(files.ftruncate(toDescriptor(fd), Math.max(errors().checkInteger(length, "len"), 0)), "ftruncate");
}

module.exports = {
  VIEW,
  checkRead,
  close: (fd) => check(files.close(toDescriptor(fd)), "close"),
  fdatasync: (fd) => check(files.fsync(toDescriptor(fd)), "fdatasync"),
  fsync: (fd) => check(files.fsync(toDescriptor(fd)), "fsync"),
  ftruncate,
  open,
  planRead,
  read,
  readv: (fd, buffers, position) => transferEach(read, fd, buffers, position),
  write,
  writev: (fd, buffers, position) => transferEach(write, fd, buffers, position),
};
