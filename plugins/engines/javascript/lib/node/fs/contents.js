// The operations on all that a file holds.

const { check, encode, toBuffer, toBytes, toDescriptor, toOptions, toPath } = require("node/fs/arguments");
const { VIEW, checkRead, fsync, ftruncate, open } = require("node/fs/descriptors");

const { files } = native;
const errors = () => require("engine/errors");

// Calls `use` with a descriptor. `file` may be one already, and then stays open.
function withFile(file, flags, mode, use) {
  if (typeof file === "number") return use(toDescriptor(file));
  const fd = open(file, flags, mode);
  try {
    return use(fd);
  } finally {
    files.close(fd);
  }
}

function present(bytes, encoding) {
  if (encoding === "utf8") return native.decode(bytes, false);
  return encoding ? toBuffer(bytes).toString(encoding) : toBuffer(bytes);
}

function readFile(file, options) {
  const { encoding, flag } = toOptions(options);
  return withFile(file, flag, undefined, (fd) => present(checkRead(files.readAll(fd), fd), encoding));
}

function store(file, data, options, defaultFlag) {
  const { encoding, flag, flush, mode } = toOptions(options);
  if (typeof data !== "string" && !ArrayBuffer.isView(data)) {
    throw errors().invalidType("data", `of type string or ${VIEW}`, data);
  }
  const bytes = typeof data === "string" ? encode(data, encoding) : toBytes(data);
  withFile(file, flag || defaultFlag, mode, (fd) => {
    check(files.write(fd, bytes, -1), "write");
    if (flush) fsync(fd);
  });
}

function copyFile(source, destination, mode) {
  const { COPYFILE_EXCL, COPYFILE_FICLONE_FORCE, O_CREAT, O_EXCL, O_WRONLY } = require("node/fs/constants");
  const { isFolder, isSameFile } = require("node/fs/stats");
  const paths = [toPath(source, "src"), toPath(destination, "dest")];
  const checked = (answer) => check(answer, "copyfile", ...paths);
  const refuse = (code) => require("node/fs/errors").systemError(code, "copyfile", ...paths);
  if (errors().checkInteger(mode ?? 0, "mode", 0, 7) & COPYFILE_FICLONE_FORCE) throw refuse("ENOTSUP");
  const from = checked(files.open(paths[0], 0));
  let to;
  try {
    if (isFolder(files.fstat(from))) throw refuse("EISDIR");
    to = checked(files.open(paths[1], O_WRONLY | O_CREAT | (mode & COPYFILE_EXCL ? O_EXCL : 0)));
    if (isSameFile(files.fstat(from), files.fstat(to))) return;
    // This fails for a device, which has nothing to cut.
    files.ftruncate(to, 0);
    const chunk = new Uint8Array(65536);
    for (let count; (count = checked(files.read(from, chunk, -1))) > 0;) {
      checked(files.write(to, chunk.subarray(0, count), -1));
    }
  } finally {
    files.close(from);
    if (to !== undefined) files.close(to);
  }
}

module.exports = {
  appendFile: (file, data, options) => store(file, data, options, "a"),
  copyFile,
  present,
  readFile,
  truncate: (file, length) => withFile(file, "r+", undefined, (fd) => ftruncate(fd, length)),
  writeFile: (file, data, options) => store(file, data, options, "w"),
};
