// The contents of folders: `readdir`, `Dirent` and `Dir`.

const { check, recode, toOptions, toPath } = require("node/fs/arguments");
const { addTypeTests, isFolder } = require("node/fs/stats");

const { files } = native;
const join = (folder, name) => require("node/path").join(folder, name);
const type = Symbol("type");

// Node's numbers for the types of entries, as indices of the types in a mode.
const MODES = [0, 0o100000, 0o40000, 0o120000, 0o10000, 0o140000, 0o20000, 0o60000];

class Dirent {
  constructor(name, number, path) {
    this.name = name;
    this.path = this.parentPath = path;
    this[type] = number;
  }
}
addTypeTests(Dirent, (entry) => MODES[entry[type]]);

function list(path, syscall) {
  const entries = check(files.readdir(path), syscall, path).sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.map(([name, mode]) => new Dirent(name, MODES.indexOf(mode), path));
}

// Gives each entry with its path from `root`. Node follows links here only when it gives bare names.
function walk(root, syscall, { recursive, withFileTypes }) {
  const found = list(root, syscall).map((entry) => [entry, entry.name]);
  for (const [entry, relative] of recursive ? found : []) {
    const path = join(entry.parentPath, entry.name);
    const isFollowed = !withFileTypes && entry.isSymbolicLink() && isFolder(files.stat(path, true));
    if (!entry.isDirectory() && !isFollowed) continue;
    for (const inner of list(path, syscall)) found.push([inner, `${relative}/${inner.name}`]);
  }
  return found;
}

function readdir(path, options, syscall = "scandir") {
  const { encoding, withFileTypes } = (options = toOptions(options));
  return walk(toPath(path), syscall, options).map(([entry, relative]) =>
    withFileTypes ? Object.assign(entry, { name: recode(entry.name, encoding) }) : recode(relative, encoding),
  );
}

function settle(operation, callback) {
  const { deliver, promiseOf } = require("node/fs/callbacks");
  return callback ? deliver(operation, callback) : promiseOf(operation);
}

class Dir {
  #path;
  // The last is read first. It is null once the folder is closed.
  #entries;

  constructor(path, options) {
    this.#path = toPath(path);
    this.#entries = readdir(path, { ...toOptions(options), withFileTypes: true }, "opendir").reverse();
  }

  get path() {
    return this.#path;
  }

  readSync() {
    if (!this.#entries) throw require("engine/errors").coded(Error, "ERR_DIR_CLOSED", "Directory handle was closed");
    return this.#entries.pop() ?? null;
  }

  closeSync() {
    this.readSync();
    this.#entries = null;
  }

  read(callback) {
    return settle(() => this.readSync(), callback);
  }

  close(callback) {
    return settle(() => this.closeSync(), callback);
  }

  async *[Symbol.asyncIterator]() {
    try {
      for (let entry; (entry = await this.read());) yield entry;
    } finally {
      await this.close();
    }
  }
}

module.exports = {
  Dir,
  Dirent,
  opendir: (path, options) => new Dir(path, options),
  readdir: (path, options) => readdir(path, options),
};
