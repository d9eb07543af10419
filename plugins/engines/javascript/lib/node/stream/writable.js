// `Writable`.

const { nextTick } = require("engine/loop");
const { checkEncoding, toBuffer } = require("node/stream/chunks");
const { invalidChunk, nullChunk, streamError } = require("node/stream/errors");
const { Stream, define, inherit } = require("node/stream/legacy");
const { Side, attempt, destroy, fail, record, shared, start } = require("node/stream/lifecycle");

const ignore = () => {};

class WritableState extends Side {
  corked = 0;
  writing = false;
  bufferProcessing = false;
  needDrain = false;
  // How many callbacks must still run before the stream can finish.
  pendingcb = 0;
  // The writes that were done at once and share a callback, which are all reported in one tick.
  batch = null;
  endCallbacks = [];
  ending = false;
  finalCalled = false;
  prefinished = false;
  finished = false;

  constructor(options, duplexSide) {
    super(options, duplexSide);
    this.decodeStrings = options?.decodeStrings !== false;
  }

  getBuffer() {
    return this.buffer.toArray();
  }
}

function Writable(options) {
  if (!(this instanceof Writable)) return new Writable(options);
  Stream.call(this, options);
  this._writableState = new WritableState(options);
  start(this, options, ["write", "writev", "final"], beginWriting);
}

function beginWriting(stream) {
  const state = stream._writableState;
  if (!state.writing) flush(stream, state);
  finishIfDone(stream, state);
}

const sizeOf = (state, chunk) => (state.objectMode ? 1 : chunk.length);

// Gives whether there is room for more, or the error for which the chunk was refused.
function write(stream, chunk, encoding, callback = ignore) {
  const state = stream._writableState;
  if (chunk === null) throw nullChunk();
  if (!state.objectMode) {
    if (encoding !== "buffer") encoding = encoding ? checkEncoding(encoding) : state.defaultEncoding;
    if (typeof chunk !== "string" && !ArrayBuffer.isView(chunk)) throw invalidChunk(chunk);
    if (typeof chunk !== "string" || state.decodeStrings) {
      chunk = toBuffer(chunk, encoding);
      encoding = "buffer";
    }
  }
  if (state.ending || state.destroyed) {
    const error = streamError(state.ending ? "ERR_STREAM_WRITE_AFTER_END" : "ERR_STREAM_DESTROYED", "write");
    nextTick(callback, error);
    fail(stream, error, true);
    return error;
  }
  state.pendingcb++;
  state.length += sizeOf(state, chunk);
  if (state.writing || state.corked || state.errored || !state.constructed) {
    state.buffer.push({ chunk, encoding, callback });
  } else {
    send(stream, state, sizeOf(state, chunk), callback, (done) => stream._write(chunk, encoding, done));
  }
  const hasRoom = state.length < state.highWaterMark || state.length === 0;
  if (!hasRoom) state.needDrain = true;
  return hasRoom && !state.errored && !state.destroyed;
}

function send(stream, state, size, callback, transfer) {
  let isDone = false;
  state.writing = state.sync = true;
  transfer((error) => {
    if (isDone) return fail(stream, streamError("ERR_MULTIPLE_CALLBACK"));
    isDone = true;
    state.writing = false;
    state.length -= size;
    if (error) onFailedWrite(stream, state, error, callback);
    else onWrite(stream, state, callback);
  });
  state.sync = false;
}

function onFailedWrite(stream, state, error, callback) {
  const report = () => {
    state.pendingcb--;
    callback(error);
    abandon(state);
    fail(stream, error);
  };
  record(stream, error);
  if (state.sync) nextTick(report);
  else report();
}

function onWrite(stream, state, callback) {
  const isSync = state.sync;
  flush(stream, state);
  if (!isSync) {
    reportWrites(stream, state, { callback, count: 1 });
  } else if (state.batch?.callback === callback) {
    state.batch.count++;
  } else if (callback !== ignore || (state.needDrain && state.length === 0) || state.destroyed) {
    state.batch = { callback, count: 1 };
    nextTick(reportWrites, stream, state, state.batch);
  } else {
    state.pendingcb--;
    finishIfDone(stream, state, true);
  }
}

function reportWrites(stream, state, { callback, count }) {
  state.batch = null;
  if (state.needDrain && state.length === 0 && !state.ending && !state.destroyed) {
    state.needDrain = false;
    stream.emit("drain");
  }
  for (let index = 0; index < count; index++) {
    state.pendingcb--;
    callback(null);
  }
  if (state.destroyed) abandon(state);
  finishIfDone(stream, state);
}

// Tells those who wait for writes, or for the end, that these will not happen.
function abandon(state) {
  if (state.writing) return;
  for (const { chunk, callback } of state.buffer.takeAll()) {
    state.length -= sizeOf(state, chunk);
    callback(state.errored ?? streamError("ERR_STREAM_DESTROYED", "write"));
  }
  for (const callback of state.endCallbacks.splice(0)) {
    callback(state.errored ?? streamError("ERR_STREAM_DESTROYED", "end"));
  }
}

function flush(stream, state) {
  if (state.buffer.length === 0 || state.corked || state.bufferProcessing || state.destroyed) return;
  if (!state.constructed) return;
  state.bufferProcessing = true;
  if (state.buffer.length > 1 && stream._writev) {
    const writes = state.buffer.takeAll();
    writes.allBuffers = writes.every(({ encoding }) => encoding === "buffer");
    state.pendingcb -= writes.length - 1;
    const callbacks = writes.map(({ callback }) => callback).filter((callback) => callback !== ignore);
    const callAll = callbacks.length > 0 ? (error) => callbacks.forEach((callback) => callback(error)) : ignore;
    send(stream, state, state.length, callAll, (done) => stream._writev(writes, done));
  } else {
    do {
      const { chunk, encoding, callback } = state.buffer.shift();
      send(stream, state, sizeOf(state, chunk), callback, (done) => {
        if (state.destroyed) done(streamError("ERR_STREAM_DESTROYED", "write"));
        else stream._write(chunk, encoding, done);
      });
    } while (state.buffer.length > 0 && !state.writing);
  }
  state.bufferProcessing = false;
}

function canFinish(state) {
  const isIdle = state.constructed && !state.writing && state.length === 0 && state.buffer.length === 0;
  return state.ending && isIdle && !state.finished && !state.destroyed && !state.errored && !state.closeEmitted;
}

function finishIfDone(stream, state, isDeferred) {
  if (!canFinish(state)) return;
  if (!state.finalCalled) runFinal(stream, state);
  if (state.pendingcb > 0 || !canFinish(state)) return;
  state.pendingcb++;
  if (isDeferred) nextTick(() => (canFinish(state) ? finish(stream, state) : state.pendingcb--));
  else finish(stream, state);
}

function prefinish(stream, state) {
  state.prefinished = true;
  stream.emit("prefinish");
}

function runFinal(stream, state) {
  state.finalCalled = true;
  if (typeof stream._final !== "function") return prefinish(stream, state);
  let isDone = false;
  state.sync = true;
  state.pendingcb++;
  attempt(stream._final, stream, [], (error) => {
    if (isDone) return fail(stream, error ?? streamError("ERR_MULTIPLE_CALLBACK"));
    isDone = true;
    state.pendingcb--;
    if (error) {
      for (const callback of state.endCallbacks.splice(0)) callback(error);
      fail(stream, error, state.sync);
    } else if (canFinish(state)) {
      prefinish(stream, state);
      state.pendingcb++;
      nextTick(finish, stream, state);
    }
  });
  state.sync = false;
}

function finish(stream, state) {
  state.pendingcb--;
  state.finished = true;
  for (const callback of state.endCallbacks.splice(0)) callback(null);
  stream.emit("finish");
  const other = stream._readableState;
  if (state.autoDestroy && (!other || (other.autoDestroy && (other.endEmitted || other.readable === false)))) {
    stream.destroy();
  }
}

// Gives the error for which the stream cannot end, if there is one.
function end(stream, state) {
  if (state.corked) {
    state.corked = 1;
    stream.uncork();
  }
  if (state.finished) return streamError("ERR_STREAM_ALREADY_FINISHED", "end");
  if (state.destroyed) return streamError("ERR_STREAM_DESTROYED", "end");
  if (state.ending || state.errored) return undefined;
  state.ending = true;
  finishIfDone(stream, state, true);
  state.ended = true;
  return undefined;
}

const members = {
  _writev: null,

  _write(chunk, encoding, callback) {
    if (!this._writev) throw streamError("ERR_METHOD_NOT_IMPLEMENTED", "_write()");
    this._writev([{ chunk, encoding }], callback);
  },

  write(chunk, encoding, callback) {
    if (typeof encoding === "function") return write(this, chunk, null, encoding) === true;
    return write(this, chunk, encoding, typeof callback === "function" ? callback : ignore) === true;
  },

  end(chunk, encoding, callback) {
    if (typeof chunk === "function") [chunk, callback] = [null, chunk];
    else if (typeof encoding === "function") [encoding, callback] = [null, encoding];
    const state = this._writableState;
    const outcome = chunk == null || write(this, chunk, encoding);
    const error = typeof outcome === "boolean" ? end(this, state) : outcome;
    if (typeof callback === "function") {
      if (error || state.errored || state.finished) nextTick(callback, error ?? state.errored);
      else state.endCallbacks.push(callback);
    }
    return this;
  },

  cork() {
    this._writableState.corked++;
  },

  uncork() {
    const state = this._writableState;
    if (state.corked === 0) return;
    state.corked--;
    if (!state.writing) flush(this, state);
  },

  setDefaultEncoding(encoding) {
    this._writableState.defaultEncoding = checkEncoding(encoding).toLowerCase();
    return this;
  },

  destroy(error, callback) {
    const state = this._writableState;
    if (!state.destroyed && state.buffer.length + state.endCallbacks.length > 0) nextTick(abandon, state);
    destroy(this, error, callback);
    return this;
  },

  get writable() {
    const state = this._writableState;
    return Boolean(state) && state.writable !== false && !state.destroyed && !state.errored && !state.ending;
  },

  set writable(value) {
    if (this._writableState) this._writableState.writable = Boolean(value);
  },

  get writableAborted() {
    const state = this._writableState;
    return state.writable !== false && Boolean(state.destroyed || state.errored) && !state.finished;
  },

  get writableBuffer() {
    return this._writableState?.getBuffer();
  },

  get writableNeedDrain() {
    const state = this._writableState;
    return Boolean(state?.needDrain) && !state.destroyed && !state.ending;
  },
};

for (const [name, field] of [
  ["writableCorked", "corked"],
  ["writableEnded", "ending"],
  ["writableFinished", "finished"],
  ["writableHighWaterMark", "highWaterMark"],
  ["writableLength", "length"],
  ["writableObjectMode", "objectMode"],
]) {
  Object.defineProperty(members, name, {
    configurable: true,
    get() {
      return this._writableState?.[field];
    },
  });
}

inherit(Writable, Stream);
define(Writable, shared);
define(Writable, members);
Writable.prototype.pipe = function () {
  fail(this, streamError("ERR_STREAM_CANNOT_PIPE"));
};
Object.assign(Writable, require("node/stream/conversions").ofWritable, { WritableState });

// A duplex stream inherits from `Readable` alone, and counts as a `Writable` all the same.
Object.defineProperty(Writable, Symbol.hasInstance, {
  value(object) {
    if (Function.prototype[Symbol.hasInstance].call(this, object)) return true;
    return this === Writable && object?._writableState instanceof WritableState;
  },
});

module.exports = { Writable, WritableState, beginWriting, members };
