// The forms of the operations that take a callback. The work is done at once, and reported in a later turn of the loop.

const { aborted, checkType } = require("engine/errors");
const { later, whenInput } = require("engine/loop");
const { toOptions } = require("node/fs/arguments");

const STDIN = [0, "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];
const CHUNK = 65536;

// A script may replace a member of `fs`, which must not change the others.
const operations = {
  ...require("node/fs/contents"),
  ...require("node/fs/descriptors"),
  ...require("node/fs/entries"),
  ...require("node/fs/listing"),
  ...require("node/fs/stats"),
  cp: (...args) => require("node/fs/trees").cp(...args),
  rm: (...args) => require("node/fs/trees").rm(...args),
};

// Gives the arguments for a callback. Wrong arguments of the operation are thrown instead.
function attempt(operation) {
  try {
    const result = operation();
    return result === undefined ? [null] : [null, result];
  } catch (error) {
    if (error instanceof TypeError || error instanceof RangeError) throw error;
    return [error];
  }
}

function deliver(operation, callback, signal) {
  const outcome = signal?.aborted ? [] : attempt(operation);
  later(() => (signal?.aborted ? callback(aborted(signal)) : callback(...outcome)));
}

const toPromise = (start) =>
  new Promise((resolve, reject) => start((error, ...results) => (error ? reject(error) : resolve(results))));

// Timers must go on while stdin has nothing to give.
function readWhenReady(fd, operation, callback) {
  if (fd === 0) whenInput(() => callback(...attempt(operation)));
  else deliver(operation, callback);
}

function readStdin({ encoding, signal }, callback, chunks = []) {
  if (signal?.aborted) return later(() => callback(aborted(signal)));
  const chunk = new Uint8Array(CHUNK);
  const onRead = (error, count) => {
    if (error) return callback(error);
    chunks.push(chunk.slice(0, count));
    if (count > 0) readStdin({ encoding, signal }, callback, chunks);
    else deliver(() => operations.present(require("web/bytes").joinBytes(chunks), encoding), callback);
  };
  readWhenReady(0, () => operations.read(0, chunk), onRead);
}

const withBuffer = (callback, buffer) => (error, count) => callback(error, count ?? 0, buffer);

// These differ from their sync forms in more than the callback.
const special = {
  exists: ([path], callback) => later(callback.bind(undefined, operations.exists(path))),

  read([fd, buffer, ...rest], callback) {
    if (rest.length === 0 && !ArrayBuffer.isView(buffer)) {
      [buffer, rest] = [buffer?.buffer ?? require("node/buffer").Buffer.alloc(16384), [buffer]];
    }
    const [bytes, position] = operations.planRead(buffer, ...rest);
    readWhenReady(fd, () => operations.read(fd, bytes, 0, bytes.length, position), withBuffer(callback, buffer));
  },

  readFile([file, options], callback) {
    if (STDIN.includes(file)) readStdin(toOptions(options), callback);
    else deliver(() => operations.readFile(file, options), callback, options?.signal);
  },

  readv: (args, callback) => deliver(() => operations.readv(...args), withBuffer(callback, args[1])),
  write: (args, callback) => deliver(() => operations.write(...args), withBuffer(callback, args[1])),
  writev: (args, callback) => deliver(() => operations.writev(...args), withBuffer(callback, args[1])),
};

function start(name, args, callback) {
  const signal = name === "writeFile" || name === "appendFile" ? args[2]?.signal : undefined;
  if (special[name]) special[name](args, callback);
  else deliver(() => operations[name](...args), callback, signal);
}

function rethrow(error) {
  if (error) throw error;
}

function withCallback(name, args) {
  while (args.length > 0 && args.at(-1) === undefined) args.pop();
  if (name === "close" && args.length === 1) args.push(rethrow);
  const callback = checkType(args.pop(), "cb", "function");
  start(name, args, callback);
}

const RESULT_NAMES = {
  read: ["bytesRead", "buffer"],
  readv: ["bytesRead", "buffers"],
  write: ["bytesWritten", "buffer"],
  writev: ["bytesWritten", "buffers"],
};

function withPromise(name, args) {
  if (name === "exists") return new Promise((resolve) => start(name, args, resolve));
  const keys = RESULT_NAMES[name];
  return toPromise((callback) => start(name, args, callback)).then(([first, second]) =>
    keys ? { [keys[0]]: first, [keys[1]]: second } : first,
  );
}

const promiseOf = (operation) => toPromise((callback) => deliver(operation, callback)).then(([result]) => result);

module.exports = { deliver, promiseOf, start, withCallback, withPromise };
