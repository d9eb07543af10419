// Readable streams as async iterators, and the reverse.

const { invalidType } = require("engine/errors");
const { nextTick } = require("engine/loop");
const { nullChunk } = require("node/stream/errors");

async function* iterate(stream, destroysOnReturn) {
  const { destroy, finished } = require("node/stream/finished");
  let wake;
  // Undefined while the stream is open, and null once it has ended well.
  let failure;
  const onReadable = () => wake?.();
  stream.on("readable", onReadable);
  const stop = finished(stream, { writable: false }, (error) => {
    failure = error ?? null;
    wake?.();
  });
  try {
    for (;;) {
      const chunk = stream.destroyed ? null : stream.read();
      if (chunk !== null) yield chunk;
      else if (failure) throw failure;
      else if (failure === null) return;
      else await new Promise((resolve) => (wake = resolve));
    }
  } finally {
    if ((failure || destroysOnReturn) && (failure === undefined || stream._readableState.autoDestroy)) {
      destroy(stream, null);
    } else {
      stream.removeListener("readable", onReadable);
      stop();
    }
  }
}

function from(Readable, iterable, options) {
  if (typeof iterable === "string" || (iterable instanceof Uint8Array && "readUInt8" in iterable)) {
    const read = () => (stream.push(iterable), stream.push(null));
    const stream = new Readable({ objectMode: true, ...options, read });
    return stream;
  }
  const isAsync = Boolean(iterable?.[Symbol.asyncIterator]);
  const iterator = iterable?.[isAsync ? Symbol.asyncIterator : Symbol.iterator]?.();
  if (!iterator) throw invalidType("iterable", "an instance of Iterable", iterable);
  const stream = new Readable({ objectMode: true, highWaterMark: 1, ...options });
  let isPulling = false;

  async function pull() {
    isPulling = true;
    try {
      for (;;) {
        const { value, done } = isAsync ? await iterator.next() : iterator.next();
        if (done) return void stream.push(null);
        const chunk = !isAsync && typeof value?.then === "function" ? await value : value;
        if (chunk === null) throw nullChunk();
        if (!stream.push(chunk)) break;
      }
      isPulling = false;
    } catch (error) {
      stream.destroy(error);
    }
  }

  async function close(error) {
    if (error && typeof iterator.throw === "function") {
      const { value, done } = await iterator.throw(error);
      await value;
      if (done) return;
    }
    if (typeof iterator.return === "function") await (await iterator.return()).value;
  }

  stream._read = () => isPulling || pull();
  stream._destroy = (error, callback) => {
    close(error).then(
      () => nextTick(callback, error),
      (thrown) => nextTick(callback, thrown || error),
    );
  };
  return stream;
}

module.exports = { from, iterate };
