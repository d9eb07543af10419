// The errors of streams.

const MESSAGES = {
  ERR_METHOD_NOT_IMPLEMENTED: "The % method is not implemented",
  ERR_MULTIPLE_CALLBACK: "Callback called multiple times",
  ERR_STREAM_ALREADY_FINISHED: "Cannot call % after a stream was finished",
  ERR_STREAM_CANNOT_PIPE: "Cannot pipe, not readable",
  ERR_STREAM_DESTROYED: "Cannot call % after a stream was destroyed",
  ERR_STREAM_PREMATURE_CLOSE: "Premature close",
  ERR_STREAM_PUSH_AFTER_EOF: "stream.push() after EOF",
  ERR_STREAM_UNABLE_TO_PIPE: "Cannot pipe to a closed or destroyed stream",
  ERR_STREAM_UNSHIFT_AFTER_END_EVENT: "stream.unshift() after end event",
  ERR_STREAM_WRITE_AFTER_END: "write after end",
};

const errors = () => require("engine/errors");

module.exports = {
  streamError: (code, subject) => errors().coded(Error, code, MESSAGES[code].replace("%", subject)),
  nullChunk: () => errors().coded(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream"),
  invalidChunk: (chunk) =>
    errors().invalidType("chunk", "of type string or an instance of Buffer, TypedArray, or DataView", chunk),
};
