// The `stream/consumers` module.

const { concat, toBuffer } = require("node/stream/chunks");

async function buffer(stream) {
  const chunks = [];
  for await (const chunk of stream) {
    if (chunk instanceof ArrayBuffer) chunks.push(new Uint8Array(chunk));
    else chunks.push(toBuffer(ArrayBuffer.isView(chunk) ? chunk : String(chunk)));
  }
  return concat(chunks);
}

async function text(stream) {
  const decoder = new globalThis.TextDecoder();
  const parts = [];
  for await (const chunk of stream) {
    parts.push(typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true }));
  }
  return parts.join("") + decoder.decode();
}

module.exports = {
  arrayBuffer: async (stream) => new Uint8Array(await buffer(stream)).buffer,
  buffer,
  json: async (stream) => JSON.parse(await text(stream)),
  text,
};
