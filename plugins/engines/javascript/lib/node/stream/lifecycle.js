// What readable and writable streams share: options, construction, failure and destruction.

const { nextTick } = require("engine/loop");
const { checkEncoding } = require("node/stream/chunks");
const { streamError } = require("node/stream/errors");
const Queue = require("node/stream/queue");

const errors = () => require("engine/errors");
const defaultMarks = { bytes: 65536, objects: 16 };

const getDefaultHighWaterMark = (isObjectMode) => defaultMarks[isObjectMode ? "objects" : "bytes"];

function setDefaultHighWaterMark(isObjectMode, mark) {
  defaultMarks[isObjectMode ? "objects" : "bytes"] = errors().checkInteger(mark, "value", 0);
}

// The state of one side of a stream. Packages read `_readableState` and `_writableState`, so fields have Node's names.
class Side {
  buffer = new Queue();
  length = 0;
  // Whether the call of `_read` or `_write` is still on the stack.
  sync = true;
  constructed = true;
  ended = false;
  destroyed = false;
  closed = false;
  closeEmitted = false;
  errored = null;
  errorEmitted = false;

  // `duplexSide` is "readable" or "writable" in a duplex stream, which takes options for each side.
  constructor(options, duplexSide) {
    this.objectMode = Boolean(options?.objectMode || (duplexSide && options?.[`${duplexSide}ObjectMode`]));
    const markName = duplexSide && options?.highWaterMark == null ? `${duplexSide}HighWaterMark` : "highWaterMark";
    this.highWaterMark = options?.[markName] ?? getDefaultHighWaterMark(this.objectMode);
    if (!Number.isInteger(this.highWaterMark) || this.highWaterMark < 0) {
      throw errors().invalidValue(`options.${markName}`, this.highWaterMark);
    }
    this.emitClose = options?.emitClose !== false;
    this.autoDestroy = options?.autoDestroy !== false;
    this.defaultEncoding = checkEncoding(options?.defaultEncoding ?? "utf8");
  }
}

const sidesOf = (stream) => [stream._writableState, stream._readableState].filter(Boolean);
const anySide = (stream, field) => stream._writableState?.[field] || stream._readableState?.[field];

function mark(stream, field, value) {
  for (const side of sidesOf(stream)) side[field] = value;
}

function record(stream, error) {
  if (error) for (const side of sidesOf(stream)) side.errored ??= error;
}

// Takes the methods called `hooks` from `options`, and runs `_construct`, before which a stream does nothing.
function start(stream, options, hooks, onReady) {
  for (const name of [...hooks, "destroy", "construct"]) {
    if (typeof options?.[name] === "function") stream[`_${name}`] = options[name];
  }
  if (options?.signal) addAbortSignal(options.signal, stream);
  if (typeof stream._construct !== "function") return;
  mark(stream, "constructed", false);
  nextTick(construct, stream, onReady);
}

const waitingDestructions = new WeakMap();

function construct(stream, onReady) {
  let isDone = false;
  function done(error) {
    if (isDone) return fail(stream, error ?? streamError("ERR_MULTIPLE_CALLBACK"));
    isDone = true;
    mark(stream, "constructed", true);
    if (anySide(stream, "destroyed")) waitingDestructions.get(stream)?.(error);
    else if (error) fail(stream, error, true);
    else onReady(stream);
  }
  attempt(stream._construct, stream, [], (error) => nextTick(done, error));
}

// Calls a method that takes a callback, which also gets what the method throws.
function attempt(method, stream, args, callback) {
  try {
    method.call(stream, ...args, callback);
  } catch (error) {
    callback(error);
  }
}

function destroy(stream, error, callback) {
  if (anySide(stream, "destroyed")) {
    if (typeof callback === "function") callback();
    return;
  }
  record(stream, error);
  mark(stream, "destroyed", true);
  if (anySide(stream, "constructed")) close(stream, error, callback);
  else waitingDestructions.set(stream, (lateError) => close(stream, error ?? lateError, callback));
}

function close(stream, reason, callback) {
  let isDone = false;
  attempt(stream._destroy, stream, [reason || null], (error) => {
    if (isDone) return;
    isDone = true;
    record(stream, error);
    mark(stream, "closed", true);
    if (typeof callback === "function") callback(error);
    nextTick(() => {
      if (error) emitError(stream, error);
      mark(stream, "closeEmitted", true);
      if (anySide(stream, "emitClose")) stream.emit("close");
    });
  });
}

function emitError(stream, error) {
  if (anySide(stream, "errorEmitted")) return;
  mark(stream, "errorEmitted", true);
  stream.emit("error", error);
}

// `isDeferred` says that the caller has not yet had the chance to listen for the error.
function fail(stream, error, isDeferred) {
  if (anySide(stream, "destroyed")) return;
  if (anySide(stream, "autoDestroy")) {
    stream.destroy(error);
  } else if (error) {
    record(stream, error);
    if (isDeferred) nextTick(emitError, stream, error);
    else emitError(stream, error);
  }
}

function addAbortSignal(signal, stream) {
  const { checkSignal, whenAborted } = require("node/events/waiting");
  checkSignal(signal ?? null, "signal");
  const stop = whenAborted(signal, (error) => stream.destroy(error));
  require("node/stream/finished").finished(stream, stop);
  return stream;
}

// The members that both kinds of stream have.
const shared = {
  get closed() {
    return Boolean(anySide(this, "closed"));
  },

  get destroyed() {
    return Boolean(anySide(this, "destroyed"));
  },

  set destroyed(value) {
    mark(this, "destroyed", value);
  },

  get errored() {
    return anySide(this, "errored") ?? null;
  },

  _destroy(error, callback) {
    callback(error);
  },

  [Symbol.for("nodejs.rejection")](error) {
    this.destroy(error);
  },

  async [Symbol.asyncDispose]() {
    const isComplete = this._readableState ? this.readableEnded : this.writableFinished;
    const reason = isComplete || this.destroyed ? null : errors().aborted();
    this.destroy(reason);
    const error = await new Promise((resolve) => require("node/stream/finished").finished(this, resolve));
    if (error && error !== reason) throw error;
  },
};

module.exports = {
  Side,
  addAbortSignal,
  attempt,
  destroy,
  fail,
  getDefaultHighWaterMark,
  record,
  setDefaultHighWaterMark,
  shared,
  start,
};
