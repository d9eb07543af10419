// The `fs/promises` module.

const NAMES =
  "access copyFile cp link lstat lutimes mkdir mkdtemp opendir readdir readlink realpath rename rm rmdir stat " +
  "symlink truncate unlink utimes";

const run = (name, ...args) => require("node/fs/callbacks").withPromise(name, args);
const handles = () => require("node/fs/handle");
const unwrap = (file) => (typeof file?.fd === "number" ? file.fd : file);

// Unlike the other forms, this one also takes streams and iterables.
async function store(name, file, data, options) {
  const isIterable = typeof data === "object" && (data?.[Symbol.asyncIterator] || data?.[Symbol.iterator]);
  if (!isIterable || ArrayBuffer.isView(data)) return run(name, unwrap(file), data, options);
  const { flag, mode } = require("node/fs/arguments").toOptions(options);
  const isOwn = unwrap(file) === file;
  const fd = isOwn ? await run("open", file, flag ?? (name === "appendFile" ? "a" : "w"), mode) : file.fd;
  try {
    for await (const chunk of data) await run(name, fd, chunk, options);
  } finally {
    if (isOwn) await run("close", fd);
  }
}

module.exports = {
  appendFile: (file, data, options) => store("appendFile", file, data, options),
  constants: require("node/fs/constants"),
  open: async (path, flags, mode) => new (handles().FileHandle)(await run("open", path, flags, mode)),
  readFile: (file, options) => run("readFile", unwrap(file), options),
  writeFile: (file, data, options) => store("writeFile", file, data, options),
};

for (const name of NAMES.split(" ")) module.exports[name] = (...args) => run(name, ...args);
