// The wait until a stream is done, and its destruction before that.

const { aborted, checkType, invalidType } = require("engine/errors");
const { nextTick } = require("engine/loop");
const { streamError } = require("node/stream/errors");
const { Listeners } = require("node/stream/pipe");
const status = require("node/stream/status");

const { errorOf, hasEnded, hasFinished, hasReadableSide, hasWritableSide, isReadable, isWritable } = status;

// Gives the function that stops listening. Until it is called, later errors of the stream are swallowed.
function finished(stream, options, callback) {
  if (arguments.length === 2) [options, callback] = [{}, options];
  const { signal, error: takesErrors, ...sides } = checkType(options ?? {}, "options", "object");
  checkType(callback, "callback", "function");
  if (!status.isStream(stream)) {
    throw invalidType("stream", "an instance of ReadableStream, WritableStream, or Stream", stream);
  }
  const reads = sides.readable ?? hasReadableSide(stream);
  const writes = sides.writable ?? hasWritableSide(stream);
  const state = stream._writableState ?? stream._readableState;
  const listeners = new Listeners();
  let isReadDone = hasEnded(stream, true);
  let isWriteDone = hasFinished(stream, true);
  let isSettled = false;
  let stopWatchingSignal;
  let willClose =
    state?.autoDestroy &&
    state.emitClose &&
    state.closed === false &&
    reads === hasReadableSide(stream) &&
    writes === hasWritableSide(stream);

  function settle(...outcome) {
    if (isSettled) return;
    isSettled = true;
    stopWatchingSignal?.();
    callback.apply(stream, outcome);
  }

  function onSideDone(isOtherOpen, isOtherAwaited) {
    if (stream.destroyed) willClose = false;
    if (willClose && !isOtherOpen) return;
    if (!isOtherAwaited) settle();
  }

  function onFinish() {
    isWriteDone = true;
    onSideDone(stream.readable && !reads, reads && !isReadDone);
  }

  function onEnd() {
    isReadDone = true;
    onSideDone(stream.writable && !writes, writes && !isWriteDone);
  }

  function onClose() {
    const isReadCut = reads && !isReadDone && hasReadableSide(stream) && !hasEnded(stream, true);
    const isWriteCut = writes && !isWriteDone && !hasFinished(stream, true);
    if (typeof errorOf(stream) !== "boolean" && errorOf(stream)) settle(errorOf(stream));
    else if (isReadCut || isWriteCut) settle(streamError("ERR_STREAM_PREMATURE_CLOSE"));
    else settle();
  }

  function isOver() {
    if (state?.closed) return true;
    if (willClose) return false;
    if (state?.errorEmitted) return true;
    if (!reads && (isWriteDone || isWritable(stream) === false)) return !state?.pendingcb;
    return !writes && (isReadDone || isReadable(stream) === false);
  }

  if (writes && !stream._writableState) {
    for (const type of ["end", "close"]) listeners.add(stream, type, () => stream.writable || onFinish());
  }
  listeners.add(stream, "end", onEnd);
  listeners.add(stream, "finish", onFinish);
  if (takesErrors !== false) listeners.add(stream, "error", settle);
  listeners.add(stream, "close", onClose);
  if (isOver()) nextTick(onClose);
  if (signal?.aborted) nextTick(settle, aborted(signal));
  else if (signal !== undefined) stopWatchingSignal = require("node/events/waiting").whenAborted(signal, settle);

  return () => {
    isSettled = true;
    stopWatchingSignal?.();
    listeners.remove();
  };
}

// Destroys a stream of any age. One that is not done gets an AbortError, for want of another.
function destroy(stream, error) {
  if (!stream || status.isDestroyed(stream)) return;
  if (isReadable(stream) || isWritable(stream)) error ||= aborted();
  if (typeof stream.destroy === "function") stream.destroy(error);
  else if (typeof stream.close === "function") stream.close();
  else nextTick(() => (error && stream.emit("error", error), stream.emit("close")));
}

module.exports = { destroy, finished };
