// `Duplex`, `Transform` and `PassThrough`.

const { nextTick } = require("engine/loop");
const { streamError } = require("node/stream/errors");
const { Stream, define, inherit } = require("node/stream/legacy");
const { start } = require("node/stream/lifecycle");
const { Readable, addReadableSide, beginReading } = require("node/stream/readable");
const { WritableState, beginWriting, members } = require("node/stream/writable");

function Duplex(options) {
  if (!(this instanceof Duplex)) return new Duplex(options);
  Stream.call(this, options);
  addReadableSide(this, options, "readable");
  this._writableState = new WritableState(options, "writable");
  this.allowHalfOpen = options?.allowHalfOpen !== false;
  if (options?.readable === false) {
    Object.assign(this._readableState, { readable: false, ended: true, endEmitted: true });
  }
  if (options?.writable === false) {
    Object.assign(this._writableState, { writable: false, ending: true, ended: true, finished: true });
  }
  start(this, options, ["read", "write", "writev", "final"], () => {
    beginReading(this);
    beginWriting(this);
  });
}

inherit(Duplex, Readable);
define(Duplex, members);
Duplex.from = (body) => require("node/stream/compose").toDuplex(body);

// The callback of a write that waits until its output is read.
const heldWrite = Symbol("heldWrite");

function release(stream) {
  const callback = stream[heldWrite];
  stream[heldWrite] = undefined;
  callback?.();
}

function Transform(options) {
  if (!(this instanceof Transform)) return new Transform(options);
  Duplex.call(this, options);
  this._readableState.sync = false;
  if (typeof options?.transform === "function") this._transform = options.transform;
  if (typeof options?.flush === "function") this._flush = options.flush;
  // A stream with a `_final` of its own is flushed too.
  this.on("prefinish", () => this._final !== final && final.call(this));
}

function final(callback) {
  const done = (error, rest) => {
    if (error) return callback ? callback(error) : this.destroy(error);
    if (rest != null) this.push(rest);
    this.push(null);
    callback?.();
  };
  if (typeof this._flush === "function" && !this.destroyed) this._flush(done);
  else done();
}

inherit(Transform, Duplex);
define(Transform, {
  _final: final,

  _transform() {
    throw streamError("ERR_METHOD_NOT_IMPLEMENTED", "_transform()");
  },

  _write(chunk, encoding, callback) {
    const output = this._readableState;
    const before = output.length;
    this._transform(chunk, encoding, (error, result) => {
      if (error) return callback(error);
      if (result != null) this.push(result);
      if (output.ended) nextTick(callback);
      else if (this._writableState.ended || output.length === before || output.length < output.highWaterMark)
        callback();
      else this[heldWrite] = callback;
    });
  },

  _read() {
    release(this);
  },
});

function PassThrough(options) {
  if (!(this instanceof PassThrough)) return new PassThrough(options);
  Transform.call(this, options);
}

inherit(PassThrough, Transform);
PassThrough.prototype._transform = (chunk, encoding, callback) => callback(null, chunk);

// Two streams, each of which gives what is written to the other.
function duplexPair(options) {
  const pair = [0, 1].map(
    (index) =>
      new Duplex({
        ...options,
        read: () => release(pair[index]),
        write(chunk, encoding, callback) {
          pair[1 - index].push(chunk);
          if (chunk.length === 0) nextTick(callback);
          else pair[1 - index][heldWrite] = callback;
        },
        final: (callback) => pair[1 - index].on("end", callback).push(null),
      }),
  );
  return pair;
}

module.exports = { Duplex, PassThrough, Transform, duplexPair };
