// `process.stdin`, `process.stdout` and `process.stderr`.

const made = [];

// Most scripts want only `write` or `fd`. So each of the three starts with only the members of `shape`, and becomes a
// stream when anything else is asked of it.
function lazyStream(fd, shape, upgrade) {
  const stream = { __proto__: shape, fd };
  const base = () => {
    require("node/process/streams")[upgrade](stream, shape);
    return Object.getPrototypeOf(shape);
  };
  const traps = {
    get: (_, key, receiver) => Reflect.get(base(), key, receiver),
    getPrototypeOf: base,
    has: (_, key) => key in base(),
  };
  Object.setPrototypeOf(shape, new Proxy({}, traps));
  return stream;
}

const isIdle = (state) => state.length + state.corked === 0 && !state.ending && state.defaultEncoding === "utf8";

function output(fd) {
  const shape = {
    _writableState: undefined,
    columns: undefined,
    isTTY: undefined,

    write(chunk, encoding, callback) {
      const isPlain = typeof chunk === "string" && encoding === undefined && callback === undefined;
      if (!isPlain || (stream._writableState && !isIdle(stream._writableState))) {
        return super.write.call(stream, chunk, encoding, callback);
      }
      native.print(fd, chunk);
      return true;
    },
  };
  const stream = lazyStream(fd, shape, "makeOutput");
  return stream;
}

module.exports = {
  get stdin() {
    return (made[0] ??= lazyStream(0, { isTTY: undefined }, "makeInput"));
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
