// How chunks enter and leave the buffer of a readable stream, and the events that go with that.

const { nextTick } = require("engine/loop");
const { concat, toBuffer } = require("node/stream/chunks");
const { invalidChunk, streamError } = require("node/stream/errors");
const { Side, fail } = require("node/stream/lifecycle");

class ReadableState extends Side {
  pipes = [];
  // The destinations of pipes that have asked for a pause.
  fullPipes = new Set();
  // Null until somebody consumes the stream or pauses it.
  flowing = null;
  paused = false;
  reading = false;
  readingMore = false;
  needReadable = false;
  emittedReadable = false;
  readableListening = false;
  resumeScheduled = false;
  dataEmitted = false;
  endEmitted = false;
  decoder = null;
  encoding = null;
}

const hasRoom = (state) => !state.ended && (state.length < state.highWaterMark || state.length === 0);

// What is buffered is text if the stream has an encoding, and Buffers otherwise.
function convert(state, chunk, encoding, isFirst) {
  if (typeof chunk !== "string") return toBuffer(chunk);
  encoding ||= state.defaultEncoding;
  if (encoding === state.encoding) return chunk;
  return isFirst && state.encoding ? toBuffer(chunk, encoding).toString(state.encoding) : toBuffer(chunk, encoding);
}

function add(stream, chunk, encoding, isFirst) {
  const state = stream._readableState;
  if (chunk === null) {
    state.reading = false;
    endInput(stream, state);
    return false;
  }
  if (!state.objectMode && chunk !== undefined) {
    if (typeof chunk !== "string" && !ArrayBuffer.isView(chunk)) return refuse(stream, invalidChunk(chunk));
    chunk = convert(state, chunk, encoding, isFirst);
  }
  if (!state.objectMode && !chunk?.length) {
    if (!isFirst) skip(stream, state);
    return hasRoom(state);
  }
  if (isFirst && state.endEmitted) return refuse(stream, streamError("ERR_STREAM_UNSHIFT_AFTER_END_EVENT"));
  if (!isFirst && state.ended) return refuse(stream, streamError("ERR_STREAM_PUSH_AFTER_EOF"));
  if (state.destroyed || state.errored) return false;
  if (!isFirst) {
    state.reading = false;
    if (state.decoder && !(state.objectMode && encoding)) chunk = state.decoder.write(chunk);
  }
  if (state.objectMode || chunk.length > 0) store(stream, state, chunk, isFirst);
  readAhead(stream, state);
  return hasRoom(state);
}

function refuse(stream, error) {
  fail(stream, error);
  return false;
}

function skip(stream, state) {
  state.reading = false;
  readAhead(stream, state);
}

function store(stream, state, chunk, isFirst) {
  if (state.flowing && state.length === 0 && !state.sync && stream.listenerCount("data") > 0) {
    emitData(stream, state, chunk);
    return;
  }
  state.length += state.objectMode ? 1 : chunk.length;
  if (isFirst) state.buffer.unshift(chunk);
  else state.buffer.push(chunk);
  if (state.needReadable) announce(stream, state);
}

function emitData(stream, state, chunk) {
  if (state.fullPipes.size > 0) state.fullPipes.clear();
  state.dataEmitted = true;
  stream.emit("data", chunk);
}

function endInput(stream, state) {
  if (state.ended) return;
  const rest = state.decoder?.end();
  if (rest) {
    state.buffer.push(rest);
    state.length += state.objectMode ? 1 : rest.length;
  }
  state.ended = true;
  if (state.sync) return announce(stream, state);
  state.needReadable = false;
  state.emittedReadable = true;
  emitReadable(stream, state);
}

function announce(stream, state) {
  state.needReadable = false;
  if (state.emittedReadable) return;
  state.emittedReadable = true;
  nextTick(emitReadable, stream, state);
}

function emitReadable(stream, state) {
  if (!state.destroyed && !state.errored && (state.length > 0 || state.ended)) {
    stream.emit("readable");
    state.emittedReadable = false;
  }
  state.needReadable ||= !state.flowing && !state.ended && state.length <= state.highWaterMark;
  flow(stream, state);
}

function flow(stream, state) {
  while (state.flowing && stream.read() !== null);
}

function readAhead(stream, state) {
  if (state.readingMore || state.reading || !state.constructed) return;
  state.readingMore = true;
  nextTick(fill, stream, state);
}

function fill(stream, state) {
  const wantsMore = () => state.length < state.highWaterMark || (state.flowing && state.length === 0);
  while (!state.ended && !state.reading && wantsMore()) {
    const before = state.length;
    stream.read(0);
    if (state.length === before) break;
  }
  state.readingMore = false;
}

// How much a read of `size` gets now. NaN asks for whatever there is.
function available(state, size) {
  if (size <= 0 || (state.length === 0 && state.ended)) return 0;
  if (state.objectMode) return 1;
  if (Number.isNaN(size)) return state.flowing && state.length > 0 ? state.buffer.first.length : state.length;
  if (size <= state.length) return size;
  return state.ended ? state.length : 0;
}

function take(state, size) {
  if (size === 0 || state.length === 0) return null;
  state.length -= size;
  if (state.objectMode) return state.buffer.shift();
  const parts = [];
  for (let wanted = size; wanted > 0;) {
    const chunk = state.buffer.shift();
    if (chunk.length > wanted) state.buffer.unshift(chunk.slice(wanted));
    parts.push(chunk.length > wanted ? chunk.slice(0, wanted) : chunk);
    wanted -= chunk.length;
  }
  if (parts.length === 1) return parts[0];
  return state.decoder ? parts.join("") : concat(parts);
}

function request(stream, state) {
  state.reading = state.sync = true;
  if (state.length === 0) state.needReadable = true;
  try {
    stream._read(state.highWaterMark);
  } catch (error) {
    fail(stream, error);
  }
  state.sync = false;
}

function read(stream, size) {
  const state = stream._readableState;
  if (size > state.highWaterMark) {
    if (size > 2 ** 30) throw require("engine/errors").outOfRange("size", "<= 1GiB", size);
    state.highWaterMark = 2 ** (32 - Math.clz32(size - 1));
  }
  if (size !== 0) state.emittedReadable = false;
  let count = available(state, size);
  if (state.ended && state.length === 0) {
    endOutput(stream, state);
    return null;
  }
  if (size === 0 && state.needReadable && !hasRoom(state)) {
    announce(stream, state);
    return null;
  }
  const canRequest = state.constructed && !state.ended && !state.reading && !state.destroyed && !state.errored;
  if (canRequest && (state.needReadable || state.length === 0 || state.length - count < state.highWaterMark)) {
    request(stream, state);
    if (!state.reading) count = available(state, size);
  }
  const chunk = take(state, count);
  if (chunk === null) {
    state.needReadable ||= state.length <= state.highWaterMark;
    count = 0;
  }
  if (state.length === 0) {
    if (!state.ended) state.needReadable = true;
    else if (count !== size) endOutput(stream, state);
  }
  if (chunk !== null && !state.errorEmitted && !state.closeEmitted) emitData(stream, state, chunk);
  return chunk;
}

function endOutput(stream, state) {
  if (!state.endEmitted) nextTick(emitEnd, stream, state);
}

function emitEnd(stream, state) {
  if (state.errored || state.closeEmitted || state.endEmitted || state.length > 0) return;
  state.endEmitted = true;
  stream.emit("end");
  const other = stream._writableState;
  if (stream.writable && stream.allowHalfOpen === false) {
    nextTick(() => stream.writable && stream.end());
  } else if (state.autoDestroy && (!other || (other.autoDestroy && (other.finished || other.writable === false)))) {
    stream.destroy();
  }
}

module.exports = { ReadableState, add, announce, flow, read, readAhead };
