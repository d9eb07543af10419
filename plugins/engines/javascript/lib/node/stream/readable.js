// `Readable`.

const { nextTick } = require("engine/loop");
const { streamError } = require("node/stream/errors");
const { Stream, define, inherit } = require("node/stream/legacy");
const { destroy, shared, start } = require("node/stream/lifecycle");
const { ReadableState, add, announce, flow, read, readAhead } = require("node/stream/reading");

const OPERATORS = "drop every filter find flatMap forEach map reduce some take toArray";

function Readable(options) {
  if (!(this instanceof Readable)) return new Readable(options);
  Stream.call(this, options);
  addReadableSide(this, options);
  start(this, options, ["read"], beginReading);
}

function addReadableSide(stream, options, duplexSide) {
  stream._readableState = new ReadableState(options, duplexSide);
  if (options?.encoding) Readable.prototype.setEncoding.call(stream, options.encoding);
}

function beginReading(stream) {
  if (stream._readableState.needReadable) readAhead(stream, stream._readableState);
}

function listenForReadable(stream, state) {
  state.readableListening = state.needReadable = true;
  state.flowing = state.emittedReadable = false;
  if (state.length > 0) announce(stream, state);
  else if (!state.reading) nextTick(() => stream.read(0));
}

// A listener for "readable" holds back the flow, which starts again once the last of them is gone.
function reviewListeners(stream, state) {
  state.readableListening = stream.listenerCount("readable") > 0;
  if (state.resumeScheduled && !state.paused) state.flowing = true;
  else if (stream.listenerCount("data") > 0) stream.resume();
  else if (!state.readableListening) state.flowing = null;
}

function beginFlow(stream, state) {
  if (!state.reading) stream.read(0);
  state.resumeScheduled = false;
  stream.emit("resume");
  flow(stream, state);
  if (state.flowing && !state.reading) stream.read(0);
}

inherit(Readable, Stream);
define(Readable, shared);
define(Readable, {
  _read() {
    throw streamError("ERR_METHOD_NOT_IMPLEMENTED", "_read()");
  },

  push(chunk, encoding) {
    return add(this, chunk, encoding, false);
  },

  unshift(chunk, encoding) {
    return add(this, chunk, encoding, true);
  },

  read(size) {
    return read(this, size === undefined ? NaN : Number.parseInt(size, 10));
  },

  setEncoding(encoding) {
    const state = this._readableState;
    state.decoder = new (require("node/string_decoder").StringDecoder)(encoding);
    state.encoding = state.decoder.encoding;
    const text = state.buffer.takeAll().reduce((before, chunk) => before + state.decoder.write(chunk), "");
    if (text) state.buffer.push(text);
    state.length = state.objectMode ? state.buffer.length : text.length;
    return this;
  },

  on(type, listener) {
    Stream.prototype.on.call(this, type, listener);
    const state = this._readableState;
    if (type === "data") {
      state.readableListening ||= this.listenerCount("readable") > 0;
      if (state.flowing !== false) this.resume();
    } else if (type === "readable" && !state.endEmitted && !state.readableListening) {
      listenForReadable(this, state);
    }
    return this;
  },

  removeListener(type, listener) {
    Stream.prototype.removeListener.call(this, type, listener);
    if (type === "readable") nextTick(reviewListeners, this, this._readableState);
    return this;
  },

  removeAllListeners(...args) {
    Stream.prototype.removeAllListeners.apply(this, args);
    if (args[0] === "readable" || args[0] === undefined) nextTick(reviewListeners, this, this._readableState);
    return this;
  },

  resume() {
    const state = this._readableState;
    if (!state.flowing) {
      state.flowing = !state.readableListening;
      if (!state.resumeScheduled) nextTick(beginFlow, this, state);
      state.resumeScheduled = true;
    }
    state.paused = false;
    return this;
  },

  pause() {
    const state = this._readableState;
    if (state.flowing !== false) {
      state.flowing = false;
      this.emit("pause");
    }
    state.paused = true;
    return this;
  },

  isPaused() {
    return this._readableState.paused || this._readableState.flowing === false;
  },

  pipe(destination, options) {
    return require("node/stream/pipe").pipe(this, destination, options);
  },

  unpipe(destination) {
    const { pipes } = this._readableState;
    const index = pipes.indexOf(destination);
    const removed = destination ? pipes.splice(index, index < 0 ? 0 : 1) : pipes.splice(0);
    if (removed.length > 0 && pipes.length === 0) this.pause();
    for (const pipe of removed) pipe.emit("unpipe", this, { hasUnpiped: false });
    return this;
  },

  wrap(source) {
    return require("node/stream/pipe").wrap(this, source);
  },

  compose(next, options) {
    const composed = require("node/stream/compose").compose(this, next);
    return options?.signal ? require("node/stream/lifecycle").addAbortSignal(options.signal, composed) : composed;
  },

  destroy(error, callback) {
    destroy(this, error, callback);
    return this;
  },

  iterator(options) {
    return require("node/stream/iteration").iterate(this, options?.destroyOnReturn !== false);
  },

  [Symbol.asyncIterator]() {
    return require("node/stream/iteration").iterate(this, true);
  },

  get readable() {
    const state = this._readableState;
    return Boolean(state) && state.readable !== false && !state.destroyed && !state.errorEmitted && !state.endEmitted;
  },

  set readable(value) {
    if (this._readableState) this._readableState.readable = Boolean(value);
  },

  get readableAborted() {
    const state = this._readableState;
    return state.readable !== false && Boolean(state.destroyed || state.errored) && !state.endEmitted;
  },

  get readableBuffer() {
    return this._readableState?.buffer.toArray();
  },

  get readableFlowing() {
    return this._readableState?.flowing;
  },

  set readableFlowing(value) {
    if (this._readableState) this._readableState.flowing = value;
  },
});

for (const [name, field] of [
  ["readableDidRead", "dataEmitted"],
  ["readableEncoding", "encoding"],
  ["readableEnded", "endEmitted"],
  ["readableHighWaterMark", "highWaterMark"],
  ["readableLength", "length"],
  ["readableObjectMode", "objectMode"],
]) {
  Object.defineProperty(Readable.prototype, name, {
    configurable: true,
    get() {
      return this._readableState?.[field];
    },
  });
}

for (const name of OPERATORS.split(" ")) {
  Readable.prototype[name] = function (...args) {
    return require("node/stream/operators")[name](this, ...args);
  };
}
Readable.prototype.addListener = Readable.prototype.on;
Readable.prototype.off = Readable.prototype.removeListener;

Object.assign(Readable, require("node/stream/conversions").ofReadable, {
  ReadableState,
  from: (iterable, options) => require("node/stream/iteration").from(Readable, iterable, options),
});

module.exports = { Readable, addReadableSide, beginReading };
