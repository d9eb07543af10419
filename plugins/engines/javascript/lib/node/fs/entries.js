// The operations that make, move and remove single entries of folders, and those that follow links.

const { check, checkMode, failedWith, recode, toOptions, toPath } = require("node/fs/arguments");
const { isFolder, isLink } = require("node/fs/stats");

const { files } = native;
const paths = () => require("node/path");
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

function onOne(syscall, path) {
  path = toPath(path);
  return check(files[syscall](path), syscall, path);
}

const onTwo = (syscall, from, to) => check(files[syscall](from, to), syscall, from, to);

// Gives the first folder that had to be made, if any.
function makeWithParents(path, wanted) {
  let answer = files.mkdir(path);
  let first;
  if (failedWith(answer, "ENOENT") && paths().dirname(path) !== path && path !== "") {
    first = makeWithParents(paths().dirname(path), wanted);
    answer = files.mkdir(path);
  }
  if (answer === undefined) return first ?? path;
  if (!isFolder(files.stat(path, true))) check(answer, "mkdir", wanted);
  return first;
}

function mkdir(path, options) {
  const { mode, recursive = false } = typeof options === "object" ? (options ?? {}) : { mode: options };
  checkMode(mode, 0o777);
  if (!require("engine/errors").checkType(recursive, "options.recursive", "boolean")) return onOne("mkdir", path);
  path = toPath(path);
  return makeWithParents(path, path);
}

function mkdtemp(prefix, options) {
  prefix = toPath(prefix, "prefix");
  const { encoding } = toOptions(options);
  for (;;) {
    const path = prefix + Array.from(native.randomBytes(6), (byte) => LETTERS[byte % LETTERS.length]).join("");
    const answer = files.mkdir(path);
    if (failedWith(answer, "EEXIST")) continue;
    check(answer, "mkdtemp", `${prefix}XXXXXX`);
    return recode(path, encoding);
  }
}

function rmdir(path, options) {
  if (!options?.recursive || !isFolder(files.stat(toPath(path), false))) onOne("rmdir", path);
  else require("node/fs/trees").rm(path, options);
}

function realpath(path, options) {
  const wanted = paths().resolve(toPath(path));
  const ahead = wanted.split("/").reverse();
  let resolved = "/";
  // The system finds the loops of links.
  const whole = files.stat(wanted, true);
  if (failedWith(whole, "ELOOP")) check(whole, "stat", wanted);
  while (ahead.length > 0) {
    const next = paths().join(resolved, ahead.pop());
    // The folders above a grant cannot be seen, and are no links.
    const isAbove = ahead.length > 0 && !files.isGranted(next);
    if (isAbove || !isLink(check(files.stat(next, false), "lstat", next))) {
      resolved = next;
      continue;
    }
    check(files.stat(next, true), "stat", next);
    const target = onOne("readlink", next);
    if (target.startsWith("/")) resolved = "/";
    ahead.push(...target.split("/").reverse());
  }
  return recode(resolved, toOptions(options).encoding);
}

module.exports = {
  link: (from, to) => onTwo("link", toPath(from, "existingPath"), toPath(to, "newPath")),
  mkdir,
  mkdtemp,
  readlink: (path, options) => recode(onOne("readlink", path), toOptions(options).encoding),
  realpath,
  rename: (from, to) => onTwo("rename", toPath(from, "oldPath"), toPath(to, "newPath")),
  rmdir,
  symlink: (target, path) => onTwo("symlink", toPath(target, "target"), toPath(path)),
  unlink: (path) => onOne("unlink", path),
};
