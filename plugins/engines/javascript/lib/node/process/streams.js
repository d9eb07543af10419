// What makes real streams of the standard ones. `shape` is the prototype of `stream`, and gets its base class here.

const { nextTick, whenInput } = require("engine/loop");

// As in Node.
const CHUNK = 65536;

function makeInput(stream, shape) {
  const { Readable } = require("node/stream/readable");
  // The task of the read that waits for input.
  let waiting;
  let keepsAlive = true;

  function keepAlive(isWanted) {
    keepsAlive = isWanted;
    waiting?.keepAlive(isWanted);
    return stream;
  }

  function stop() {
    if (!waiting) return;
    waiting.cancel();
    waiting = undefined;
    stream._readableState.reading = false;
  }

  function receive() {
    waiting = undefined;
    const bytes = new Uint8Array(CHUNK);
    const count = native.files.read(0, bytes, -1);
    if (count < 0) stream.destroy(require("node/fs/errors").systemError(count, "read"));
    else stream.push(count === 0 ? null : count < CHUNK ? bytes.slice(0, count) : bytes);
  }

  Object.assign(Object.setPrototypeOf(shape, Readable.prototype), {
    _read() {
      waiting ??= whenInput(receive);
      waiting.keepAlive(keepsAlive);
    },

    _destroy(error, callback) {
      stop();
      callback(error);
    },

    pause() {
      // Reading ahead is scheduled by ticks too, and must be over before it can be stopped.
      nextTick(nextTick, () => stream.readableFlowing || stream.listenerCount("readable") > 0 || stop());
      return Readable.prototype.pause.call(stream);
    },

    ref: () => keepAlive(true),
    unref: () => keepAlive(false),
  });
  Readable.call(stream);
}

function makeOutput(stream, shape) {
  const { Writable, WritableState } = require("node/stream/writable");
  Object.assign(Object.setPrototypeOf(shape, Writable.prototype), {
    _write(chunk, _encoding, callback) {
      native.print(stream.fd, chunk);
      callback();
    },

    // The descriptor stays open, so the stream can be used again.
    _destroy(error, callback) {
      callback(error);
      stream._writableState = new WritableState();
    },
  });
  Writable.call(stream);
}

module.exports = { makeInput, makeOutput };
