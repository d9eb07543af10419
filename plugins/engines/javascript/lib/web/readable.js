// `ReadableStream`, with its default reader. There are no writable streams to pipe one to.

const { checkPermit, expose, permit } = require("web/interface");

const errors = () => require("engine/errors");
const invalidState = (why) => errors().coded(TypeError, "ERR_INVALID_STATE", `Invalid state: ${why}`);
const ignore = () => {};

// All that a stream, its controller and its reader share.
class Channel {
  state = "readable";
  error;
  // The chunks that wait, from `next` on, each with its size.
  queue = [];
  next = 0;
  queuedSize = 0;
  reads = [];
  // The promise `closed` of the reader that has locked the stream, with its resolvers.
  lock;
  isDisturbed = false;
  isClosing = false;
  isPulling = true;
  mustPullAgain = false;

  constructor(source, { highWaterMark = source.type === "bytes" ? 0 : 1, size = () => 1 }) {
    Object.assign(this, { source, highWaterMark, size, controller: new ReadableStreamDefaultController(permit, this) });
    this.await(source.start?.(this.controller), true);
  }

  // Pulls no more until `result` has settled.
  await(result, mustPull = false) {
    const goOn = () => {
      const again = mustPull || this.mustPullAgain;
      this.isPulling = this.mustPullAgain = false;
      if (again) this.pull();
    };
    Promise.resolve(result).then(goOn, (error) => this.fail(error));
  }

  pull() {
    const isWanted = this.reads.length > 0 || this.queuedSize < this.highWaterMark;
    if (this.state !== "readable" || this.isClosing || !isWanted) return;
    if (this.isPulling) return void (this.mustPullAgain = true);
    this.isPulling = true;
    this.await((async () => this.source.pull?.(this.controller))());
  }

  enqueue(value) {
    if (this.reads.length > 0) {
      this.reads.shift().resolve({ value, done: false });
    } else {
      const size = +this.size(value);
      this.queue.push([value, size]);
      this.queuedSize += size;
    }
    this.pull();
  }

  async read() {
    this.isDisturbed = true;
    if (this.state === "errored") throw this.error;
    if (this.state === "closed") return { value: undefined, done: true };
    if (this.next === this.queue.length) {
      const { promise } = this.reads[this.reads.push(Promise.withResolvers()) - 1];
      this.pull();
      return promise;
    }
    const [value, size] = this.queue[this.next];
    this.queue[this.next++] = undefined;
    this.queuedSize -= size;
    if (this.next === this.queue.length) this.empty();
    if (this.isClosing && this.queue.length === 0) this.close();
    this.pull();
    return { value, done: false };
  }

  empty() {
    [this.queue, this.next, this.queuedSize] = [[], 0, 0];
  }

  close() {
    this.state = "closed";
    this.empty();
    for (const read of this.reads.splice(0)) read.resolve({ value: undefined, done: true });
    this.lock?.resolve();
  }

  fail(error) {
    if (this.state !== "readable") return;
    [this.state, this.error] = ["errored", error];
    this.empty();
    for (const waiter of [...this.reads.splice(0), this.lock]) waiter?.reject(error);
  }

  async cancel(reason) {
    this.isDisturbed = true;
    if (this.state === "errored") throw this.error;
    if (this.state === "closed") return;
    this.close();
    await this.source.cancel?.(reason);
  }
}

class ReadableStreamDefaultController {
  #channel;

  constructor(given = undefined, channel = undefined) {
    checkPermit(given);
    this.#channel = channel;
  }

  get desiredSize() {
    const { state, highWaterMark, queuedSize } = this.#channel;
    return state === "readable" ? highWaterMark - queuedSize : state === "closed" ? 0 : null;
  }

  #open() {
    if (this.#channel.isClosing || this.#channel.state !== "readable")
      throw invalidState("Controller is already closed");
    return this.#channel;
  }

  enqueue(chunk = undefined) {
    this.#open().enqueue(chunk);
  }

  close() {
    const channel = this.#open();
    channel.isClosing = true;
    if (channel.queue.length === 0) channel.close();
  }

  error(error = undefined) {
    this.#channel.fail(error);
  }
}

let channelOf;

class ReadableStreamDefaultReader {
  #channel;
  #closed;

  constructor(stream) {
    const channel = channelOf(stream);
    if (channel.lock) throw invalidState("ReadableStream is locked");
    channel.lock = Promise.withResolvers();
    [this.#channel, this.#closed] = [channel, channel.lock.promise];
    this.#closed.catch(ignore);
    if (channel.state === "closed") channel.lock.resolve();
    if (channel.state === "errored") channel.lock.reject(channel.error);
  }

  get closed() {
    return this.#closed;
  }

  read() {
    return this.#channel?.read() ?? Promise.reject(invalidState("The reader is not attached to a stream"));
  }

  cancel(reason = undefined) {
    return this.#channel?.cancel(reason) ?? Promise.reject(invalidState("The reader is not attached to a stream"));
  }

  releaseLock() {
    const channel = this.#channel;
    if (!channel) return;
    for (const waiter of [...channel.reads.splice(0), channel.lock]) waiter.reject(invalidState("Reader released"));
    channel.lock = this.#channel = undefined;
  }
}

async function* iterate(reader, preventCancel) {
  let isFinished = false;
  try {
    for (;;) {
      isFinished = true;
      const { value, done } = await reader.read();
      if (done) return;
      isFinished = false;
      yield value;
    }
  } finally {
    if (!isFinished && !preventCancel) await reader.cancel();
    reader.releaseLock();
  }
}

class ReadableStream {
  #channel;

  static {
    channelOf = (stream) => stream.#channel;
  }

  constructor(source = {}, strategy = {}) {
    this.#channel = new Channel(source, strategy);
  }

  static from(iterable) {
    const iterator = (iterable[Symbol.asyncIterator] ?? iterable[Symbol.iterator]).call(iterable);
    const pull = async (controller) => {
      const { value, done } = await iterator.next();
      if (done) controller.close();
      else controller.enqueue(await value);
    };
    return new ReadableStream({ pull, cancel: (reason) => iterator.return?.(reason) }, { highWaterMark: 0 });
  }

  get locked() {
    return this.#channel.lock !== undefined;
  }

  cancel(reason = undefined) {
    return this.locked ? Promise.reject(invalidState("ReadableStream is locked")) : this.#channel.cancel(reason);
  }

  getReader(options = undefined) {
    if (options?.mode !== undefined) throw errors().unavailable("A reader of the mode `byob`");
    return new ReadableStreamDefaultReader(this);
  }

  tee() {
    const [reader, wanted] = [this.getReader(), new Set()];
    let reading;
    const read = async () => {
      const { value, done } = await reader.read();
      reading = undefined;
      for (const controller of wanted) done ? controller.close() : controller.enqueue(value);
    };
    return [0, 1].map(() => {
      let own;
      return new ReadableStream({
        start: (controller) => void wanted.add((own = controller)),
        pull: () => (reading ??= read()),
        cancel: (reason) => (wanted.delete(own) && wanted.size === 0 ? reader.cancel(reason) : undefined),
      });
    });
  }

  pipeThrough() {
    throw errors().unavailable("`ReadableStream.pipeThrough`");
  }

  async pipeTo() {
    throw errors().unavailable("`ReadableStream.pipeTo`");
  }

  values({ preventCancel = false } = {}) {
    return iterate(this.getReader(), preventCancel);
  }
}

ReadableStream.prototype[Symbol.asyncIterator] = ReadableStream.prototype.values;
expose(ReadableStream, ["locked"]);
expose(ReadableStreamDefaultController);
expose(ReadableStreamDefaultReader);

// The stream takes the bytes over.
function streamOf(bytes) {
  const start = (controller) => {
    if (bytes.length > 0) controller.enqueue(bytes);
    controller.close();
  };
  return new ReadableStream({ start });
}

const isDisturbed = (stream) => channelOf(stream).isDisturbed;

module.exports = {
  ReadableStream,
  ReadableStreamDefaultController,
  ReadableStreamDefaultReader,
  isDisturbed,
  streamOf,
};
