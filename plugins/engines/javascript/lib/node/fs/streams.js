// `ReadStream` and `WriteStream` of `fs`.

const { checkInteger, outOfRange, unavailable } = require("engine/errors");
const { toDescriptor, toOptions, toPath } = require("node/fs/arguments");
const { start } = require("node/fs/callbacks");
const { define, inherit } = require("node/stream/legacy");
const { Readable } = require("node/stream/readable");
const { Writable } = require("node/stream/writable");

// The `FileHandle` of each stream that has one, which must learn that it is closed.
const handles = new WeakMap();

// Gives the options for the stream's base class.
function setUp(stream, path, options, defaultFlags) {
  if (options.fs) throw unavailable("the option `fs` of a file stream");
  if (options.fd == null) {
    Object.assign(stream, { fd: null, path: toPath(path), flags: options.flags ?? defaultFlags });
    stream.mode = options.mode ?? 0o666;
  } else if (typeof options.fd === "object") {
    handles.set(
      stream,
      options.fd.on("close", () => stream.destroy()),
    );
    stream.fd = options.fd.fd;
  } else {
    stream.fd = toDescriptor(options.fd);
  }
  stream.start = stream.pos = options.start === undefined ? undefined : checkInteger(options.start, "start", 0);
  return { ...options, autoDestroy: options.autoClose ?? true };
}

const shared = {
  _construct(callback) {
    if (this.fd !== null) return callback();
    start("open", [this.path, this.flags, this.mode], (error, fd) => {
      if (error) return callback(error);
      this.fd = fd;
      callback();
      this.emit("open", fd);
      this.emit("ready");
    });
  },

  _destroy(error, callback) {
    const { fd } = this;
    const done = (failure) => callback(failure ?? error);
    this.fd = null;
    if (fd === null) done();
    else if (handles.has(this)) handles.get(this).close().then(done, done);
    else start("close", [fd], done);
  },

  get pending() {
    return this.fd === null;
  },

  get autoClose() {
    return (this._readableState ?? this._writableState).autoDestroy;
  },
};

function ReadStream(path, options) {
  if (!(this instanceof ReadStream)) return new ReadStream(path, options);
  options = setUp(this, path, toOptions(options), "r");
  this.end = (options.end ?? Infinity) === Infinity ? Infinity : checkInteger(options.end, "end", 0);
  if (this.start > this.end) throw outOfRange("start", `<= "end" (here: ${this.end})`, this.start);
  this.bytesRead = 0;
  Readable.call(this, options);
}

inherit(ReadStream, Readable);
define(ReadStream, shared);
define(ReadStream, {
  _read(size) {
    const length = Math.min(size, this.end - (this.pos ?? this.bytesRead) + 1);
    if (length <= 0) return void this.push(null);
    start("read", [this.fd, new Uint8Array(length), 0, length, this.pos], (error, count, bytes) => {
      if (error) return require("node/stream/lifecycle").fail(this, error);
      if (this.pos !== undefined) this.pos += count;
      this.bytesRead += count;
      this.push(count === 0 ? null : count < length ? bytes.slice(0, count) : bytes);
    });
  },

  close(callback) {
    if (callback) require("node/stream/finished").finished(this, callback);
    this.destroy();
  },
});

function WriteStream(path, options) {
  if (!(this instanceof WriteStream)) return new WriteStream(path, options);
  options = setUp(this, path, toOptions(options), "w");
  this.flush = options.flush ?? false;
  this.bytesWritten = 0;
  Writable.call(this, {
    ...options,
    decodeStrings: true,
    defaultEncoding: options.encoding ?? options.defaultEncoding,
  });
}

inherit(WriteStream, Writable);
define(WriteStream, shared);
define(WriteStream, {
  _write(chunk, _encoding, callback) {
    start("write", [this.fd, chunk, 0, chunk.length, this.pos], (error, count) => {
      if (this.pos !== undefined) this.pos += count;
      this.bytesWritten += count;
      callback(error);
    });
  },

  _writev(writes, callback) {
    this._write(require("web/bytes").joinBytes(writes.map(({ chunk }) => chunk)), "buffer", callback);
  },

  _destroy(error, callback) {
    if (!this.flush || this.fd === null) return shared._destroy.call(this, error, callback);
    start("fsync", [this.fd], (failure) => shared._destroy.call(this, failure ?? error, callback));
  },

  close(callback) {
    if (callback && this.closed) return void require("engine/loop").nextTick(callback);
    if (callback) this.on("close", callback);
    if (!this.autoClose) this.on("finish", () => this.destroy());
    this.end();
  },
});
WriteStream.prototype.destroySoon = WriteStream.prototype.end;

module.exports = { ReadStream, WriteStream };
