// `process.stdin`, `process.stdout` and `process.stderr`.

const made = [];

// Most scripts want only `write` or `fd`. So each of the three starts as a plain object with `members`, and becomes a
// stream when anything else is asked of it.
function lazyStream(fd, members, upgrade) {
  const base = () => {
    Object.setPrototypeOf(shape, null);
    require("node/process/streams")[upgrade](stream, shape);
    return Object.getPrototypeOf(shape);
  };
  const traps = {
    get: (_, key, receiver) => Reflect.get(base(), key, receiver),
    getPrototypeOf: base,
    has: (_, key) => key in base(),
  };
  const shape = { __proto__: new Proxy({}, traps), isTTY: undefined, ...members };
  const stream = { __proto__: shape, fd };
  return stream;
}

function output(fd) {
  function write(chunk, encoding, callback) {
    const state = stream._writableState;
    const isOpen = state === undefined || (state.length + state.corked === 0 && !state.ending);
    const isPlain = typeof chunk === "string" && encoding === undefined && callback === undefined;
    if (isOpen && isPlain && (state === undefined || state.defaultEncoding === "utf8")) {
      native.print(fd, chunk);
      return true;
    }
    return stream._writeAsStream(chunk, encoding, callback);
  }
  const stream = lazyStream(fd, { _writableState: undefined, columns: undefined, write }, "makeOutput");
  return stream;
}

module.exports = {
  get stdin() {
    return (made[0] ??= lazyStream(0, {}, "makeInput"));
  },

  get stdout() {
    return (made[1] ??= output(1));
  },

  get stderr() {
    return (made[2] ??= output(2));
  },

  // Gives the stream of a descriptor only if the script has asked for it.
  existing: (fd) => made[fd],

  // A stream that has met the end of one job's stdin is of no use to the next job.
  forget() {
    made[0] = undefined;
  },
};
