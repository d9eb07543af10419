// What kind a stream is and how far it has come. It may be a package's own, with only some of Node's fields.

const hasMethods = (object, ...names) => names.every((name) => typeof object?.[name] === "function");

const isStream = (object) =>
  Boolean(object?._readableState || object?._writableState) ||
  hasMethods(object, "on", "write") ||
  hasMethods(object, "on", "pipe");

const hasReadableSide = (stream) =>
  hasMethods(stream, "on", "pipe") &&
  (!stream._writableState || (Boolean(stream._readableState) && stream._readableState.readable !== false));

const hasWritableSide = (stream) =>
  hasMethods(stream, "on", "write") && (!stream._readableState || stream._writableState?.writable !== false);

const isIterable = (object) => hasMethods(object, Symbol.asyncIterator) || hasMethods(object, Symbol.iterator);

function isDestroyed(stream) {
  if (!isStream(stream)) return null;
  return Boolean(stream.destroyed || stream._writableState?.destroyed || stream._readableState?.destroyed);
}

// With `isLoose` it is enough that nothing is left to read.
function hasEnded(stream, isLoose) {
  const state = stream._readableState;
  if (!hasReadableSide(stream) || !state || state.errored) return false;
  return Boolean(state.endEmitted || (isLoose && state.ended && state.length === 0));
}

// With `isLoose` it is enough that nothing is left to write.
function hasFinished(stream, isLoose) {
  const state = stream._writableState;
  if (!hasWritableSide(stream)) return false;
  if (stream.writableFinished === true) return true;
  return Boolean(state && !state.errored && (state.finished || (isLoose && state.ended && state.length === 0)));
}

function isReadable(stream) {
  if (typeof stream?.readable !== "boolean") return null;
  return !isDestroyed(stream) && hasReadableSide(stream) && stream.readable && !hasEnded(stream);
}

function isWritable(stream) {
  if (typeof stream?.writable !== "boolean") return null;
  return !isDestroyed(stream) && hasWritableSide(stream) && stream.writable && !stream._writableState?.ended;
}

const errorOf = (stream) => stream?._readableState?.errored || stream?._writableState?.errored;

module.exports = {
  errorOf,
  hasEnded,
  hasFinished,
  hasReadableSide,
  hasWritableSide,
  isDestroyed,
  isDisturbed: (stream) => Boolean(stream?.readableDidRead || stream?.readableAborted),
  isErrored: (stream) => Boolean(errorOf(stream)),
  isIterable,
  isReadable,
  isStream,
  isWritable,
};
