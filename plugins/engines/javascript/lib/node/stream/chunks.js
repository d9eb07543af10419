// The conversion of what streams are given into Buffers.

const buffers = () => require("node/buffer").Buffer;

function toBuffer(chunk, encoding) {
  const Buffer = buffers();
  if (typeof chunk === "string") return Buffer.from(chunk, encoding);
  return chunk instanceof Buffer ? chunk : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
}

function checkEncoding(encoding) {
  if (encoding === "utf8" || buffers().isEncoding(encoding)) return encoding;
  throw require("engine/errors").coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${encoding}`);
}

module.exports = { checkEncoding, concat: (chunks) => buffers().concat(chunks), toBuffer };
