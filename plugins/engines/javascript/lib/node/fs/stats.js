// What is known about a file: `Stats`, its times, and whether it can be used.

const { check, failedWith, toDescriptor, toPath } = require("node/fs/arguments");
const constants = require("node/fs/constants");

const { files } = native;
const { S_IFDIR, S_IFLNK, S_IFMT, W_OK, X_OK } = constants;
const errors = () => require("engine/errors");
const TIMES = ["atime", "mtime", "ctime", "birthtime"];

// These take an answer of `native.files.stat`, which may be a failure.
const isFolder = (numbers) => (numbers[0] & S_IFMT) === S_IFDIR;
const isLink = (numbers) => (numbers[0] & S_IFMT) === S_IFLNK;
const isSameFile = (a, b) => a[2] > 0 && a[1] === b[1] && a[2] === b[2];

// Gives `Type` the methods `isFile` and so on. `modeOf` takes one of its instances.
function addTypeTests(Type, modeOf) {
  for (const [name, type] of Object.entries({
    isBlockDevice: constants.S_IFBLK,
    isCharacterDevice: constants.S_IFCHR,
    isDirectory: S_IFDIR,
    isFIFO: constants.S_IFIFO,
    isFile: constants.S_IFREG,
    isSocket: constants.S_IFSOCK,
    isSymbolicLink: S_IFLNK,
  })) {
    function value() {
      return (modeOf(this) & S_IFMT) === type;
    }
    Object.defineProperty(Type.prototype, name, { value, writable: true, configurable: true });
  }
}

class Stats {}
class BigIntStats {}

for (const Type of [Stats, BigIntStats]) {
  addTypeTests(Type, (stats) => Number(stats.mode));
  for (const name of TIMES) {
    Object.defineProperty(Type.prototype, name, {
      configurable: true,
      enumerable: true,
      get() {
        return (this[name] = new Date(Math.round(Number(this[`${name}Ms`]))));
      },
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }
}

// WASI tells no permissions, owners or blocks, so these get the usual values. Its third time is that of creation.
function toStats(numbers, options) {
  const [type, dev, ino, nlink, size] = numbers;
  const mode = type | (isLink(numbers) ? 0o777 : isFolder(numbers) ? 0o755 : 0o644);
  const blocks = Math.ceil(size / 4096) * 8;
  const fields = { dev, mode, nlink, uid: 0, gid: 0, rdev: 0, blksize: 4096, ino, size, blocks };
  const millis = (index) => numbers[index] * 1e3 + numbers[index + 1] / 1e6;
  const [accessed, written, created] = [5, 7, 9];
  const places = [accessed, written, millis(written) > millis(created) ? written : created, created];
  if (!options?.bigint) {
    TIMES.forEach((name, index) => (fields[`${name}Ms`] = millis(places[index])));
    return Object.assign(new Stats(), fields);
  }
  const stats = new BigIntStats();
  const nanos = places.map((index) => BigInt(numbers[index]) * 1_000_000_000n + BigInt(numbers[index + 1]));
  for (const name in fields) stats[name] = BigInt(fields[name]);
  TIMES.forEach((name, index) => (stats[`${name}Ms`] = nanos[index] / 1_000_000n));
  TIMES.forEach((name, index) => (stats[`${name}Ns`] = nanos[index]));
  return stats;
}

function describe(syscall, path, options) {
  path = toPath(path);
  const answer = files.stat(path, syscall === "stat");
  if (options?.throwIfNoEntry === false && (failedWith(answer, "ENOENT") || failedWith(answer, "ENOTDIR"))) return;
  return toStats(check(answer, syscall, path), options);
}

function exists(path) {
  try {
    path = toPath(path);
  } catch {
    return false;
  }
  return typeof files.stat(path, true) !== "number";
}

function access(path, mode) {
  path = toPath(path);
  errors().checkInteger(mode ?? 0, "mode", 0, 7);
  const numbers = check(files.stat(path, true), "access", path);
  if (mode & X_OK && !isFolder(numbers)) throw require("node/fs/errors").systemError("EACCES", "access", path);
  if (!(mode & W_OK)) return;
  // WASI can only be asked by trying, and neither of these changes anything.
  if (isFolder(numbers)) check(files.utimes(path, NaN, NaN, true), "access", path);
  else files.close(check(files.open(path, constants.O_WRONLY), "access", path));
}

function toSeconds(time) {
  if (typeof time === "string" && Number.isFinite(+time)) return +time;
  if (Number.isFinite(time)) return time < 0 ? Date.now() / 1000 : time;
  if (time instanceof Date) return time.getTime() / 1000;
  throw errors().invalidType("time", "an instance of Date or an Time in seconds", time);
}

function setTimes(syscall, path, accessed, modified) {
  path = toPath(path);
  check(files.utimes(path, toSeconds(accessed), toSeconds(modified), syscall === "utime"), syscall, path);
}

module.exports = {
  Stats,
  access,
  addTypeTests,
  exists,
  fstat: (fd, options) => toStats(check(files.fstat(toDescriptor(fd)), "fstat"), options),
  futimes: (fd, atime, mtime) => check(files.futimes(toDescriptor(fd), toSeconds(atime), toSeconds(mtime)), "futime"),
  isFolder,
  isLink,
  isSameFile,
  lstat: (path, options) => describe("lstat", path, options),
  lutimes: (path, atime, mtime) => setTimes("lutime", path, atime, mtime),
  stat: (path, options) => describe("stat", path, options),
  utimes: (path, atime, mtime) => setTimes("utime", path, atime, mtime),
};
