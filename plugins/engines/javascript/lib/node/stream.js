// The `stream` module.

const { Duplex, PassThrough, Transform, duplexPair } = require("node/stream/duplex");
const { Stream } = require("node/stream/legacy");
const { addAbortSignal, getDefaultHighWaterMark, setDefaultHighWaterMark } = require("node/stream/lifecycle");
const promises = require("node/stream/promises");
const { Readable } = require("node/stream/readable");
const { isDestroyed, isDisturbed, isErrored, isReadable, isWritable } = require("node/stream/status");
const { Writable } = require("node/stream/writable");

const finished = (...args) => require("node/stream/finished").finished(...args);
const pipeline = (...stages) => require("node/stream/pipeline").pipeline(...stages);
finished[Symbol.for("nodejs.util.promisify.custom")] = promises.finished;
pipeline[Symbol.for("nodejs.util.promisify.custom")] = promises.pipeline;

module.exports = Object.assign(Stream, {
  Duplex,
  PassThrough,
  Readable,
  Stream,
  Transform,
  Writable,
  addAbortSignal,
  compose: (...stages) => require("node/stream/compose").compose(...stages),
  destroy: (stream, error) => require("node/stream/finished").destroy(stream, error),
  duplexPair,
  finished,
  getDefaultHighWaterMark,
  isDestroyed,
  isDisturbed,
  isErrored,
  isReadable,
  isWritable,
  pipeline,
  promises,
  setDefaultHighWaterMark,
});
