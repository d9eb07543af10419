// The operations on a folder with all that is in it: `rm` and `cp`.

const { checkType, coded, unavailable } = require("engine/errors");
const { check, toPath } = require("node/fs/arguments");
const { mkdir, readlink, symlink, unlink } = require("node/fs/entries");
const { refusal } = require("node/fs/errors");
const { readdir } = require("node/fs/listing");
const { lstat, stat, utimes } = require("node/fs/stats");
const { dirname, join, relative, resolve } = require("node/path");

function remove(path, entry) {
  if (!entry.isDirectory()) return unlink(path);
  for (const inner of readdir(path, { withFileTypes: true })) remove(`${path}/${inner.name}`, inner);
  return check(native.files.rmdir(path), "rmdir", path);
}

function rm(path, options = {}) {
  path = toPath(path);
  const { force, recursive } = checkType(options, "options", "object");
  const stats = lstat(path, { throwIfNoEntry: !force });
  if (stats?.isDirectory() && !recursive) {
    throw refusal("ERR_FS_EISDIR", "Path is a directory", "EISDIR", "is a directory", "rm", path);
  }
  if (stats) remove(path, stats);
}

function copyLink(from, to, isReplacing, { verbatimSymlinks }) {
  // WASI refuses absolute targets, so this leads to the same file by a relative one.
  const target = verbatimSymlinks ? readlink(from) : relative(dirname(to), resolve(dirname(from), readlink(from)));
  if (isReplacing) unlink(to);
  symlink(target || ".", to);
}

function copy(from, to, options) {
  const { dereference, errorOnExist, filter, force = true, mode, preserveTimestamps, recursive } = options;
  const isWanted = filter ? filter(from, to) : true;
  if (isWanted instanceof Promise) throw unavailable("an async `filter` of `fs.cp`");
  if (!isWanted) return;
  const describe = dereference ? stat : lstat;
  const [source, existing] = [describe(from), describe(to, { throwIfNoEntry: false })];
  if (existing && source.isDirectory() !== existing.isDirectory()) {
    const [code, message] = source.isDirectory()
      ? ["ERR_FS_CP_DIR_TO_NON_DIR", `Cannot overwrite non-directory ${to} with directory ${from}`]
      : ["ERR_FS_CP_NON_DIR_TO_DIR", `Cannot overwrite directory ${to} with non-directory ${from}`];
    throw coded(Error, code, message);
  }
  if (source.isDirectory() && !recursive) {
    throw coded(Error, "ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${from}`);
  }
  mkdir(source.isDirectory() ? to : dirname(to), { recursive: true });
  if (source.isDirectory()) {
    for (const name of readdir(from)) copy(join(from, name), join(to, name), options);
  } else if (source.isSymbolicLink()) {
    copyLink(from, to, Boolean(existing), options);
  } else if (!existing || force) {
    if (existing) unlink(to);
    require("node/fs/contents").copyFile(from, to, mode);
    if (preserveTimestamps) utimes(to, source.atime, source.mtime);
  } else if (errorOnExist) {
    throw refusal("ERR_FS_CP_EEXIST", "Target already exists", "EEXIST", `${to} already exists`, "cp", to);
  }
}

function cp(source, destination, options = {}) {
  const [from, to] = [toPath(source, "src"), toPath(destination, "dest")];
  const { realpath } = require("node/fs/entries");
  // The destination may not be there yet.
  const real = (path) => (stat(path, { throwIfNoEntry: false }) ? realpath(path) : resolve(path));
  const place = (path) => join(real(dirname(resolve(path))), relative(dirname(resolve(path)), path), "/");
  if (place(to).startsWith(place(from))) {
    throw coded(Error, "ERR_FS_CP_EINVAL", `Cannot copy ${from} to itself or to a folder inside it: ${to}`);
  }
  copy(from, to, checkType(options, "options", "object"));
}

module.exports = { cp, rm };
