// Makes the `stack` of an error as it is in Node: its text first, then only the script's frames, at their places in the
// source. As there, that is worked out when it is first read.

const framesInQuickJs = Object.getOwnPropertyDescriptor(Error.prototype, "stack").get;
const captureInQuickJs = Error.captureStackTrace;
const { toString } = Error.prototype;

// For each file that is not run as it was written, a function from a line and a column to those in the source.
const origins = new Map();

function inSource(frame) {
  return frame.replace(/(\(|at )([^(]+):(\d+):(\d+)(?=\)?$)/, (place, start, file, line, column) => {
    const origin = origins.get(file)?.(Number(line), Number(column));
    return origin ? `${start}${file}:${origin.join(":")}` : place;
  });
}

// `JSON.parse` names its text `<input>`.
const isOwn = (frame) => !/^$|<engine>|at <input>|\(native\)$/.test(frame);

function format(error, frames) {
  // With `Error.prepareStackTrace`, a script decides what a stack is.
  if (typeof frames !== "string" || Error.prepareStackTrace) return frames;
  return [toString.call(error), ...frames.split("\n").filter(isOwn).map(inSource)].join("\n");
}

// This does nothing to a frozen error.
function setStack(error, value) {
  Reflect.defineProperty(error, "stack", { __proto__: null, value, writable: true, configurable: true });
  return value;
}

function set(value) {
  setStack(this, value);
}

Object.defineProperty(Error.prototype, "stack", {
  get() {
    const frames = framesInQuickJs.call(this);
    return frames === undefined ? undefined : setStack(this, format(this, frames));
  },
  set,
});

Error.captureStackTrace = function captureStackTrace(error, above) {
  captureInQuickJs(error, above);
  const frames = error.stack;
  if (Error.prepareStackTrace) return;
  Reflect.defineProperty(error, "stack", {
    __proto__: null,
    get: () => setStack(error, format(error, frames)),
    set,
    configurable: true,
  });
};

function framesOf(error) {
  const [stack, text] = [String(error.stack ?? ""), toString.call(error)];
  const lines = (stack.startsWith(text) ? stack.slice(text.length) : stack).split("\n");
  return lines.filter((line) => line.startsWith("    at ") && isOwn(line)).join("\n");
}

module.exports = { framesOf, origins };
