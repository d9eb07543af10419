// `pipeline`: a chain of streams, iterables and functions that succeeds or fails as one.

const { aborted, checkType, coded, invalidType } = require("engine/errors");
const { nextTick } = require("engine/loop");
const { existing } = require("node/process/stdio");
const { PassThrough } = require("node/stream/duplex");
const { streamError } = require("node/stream/errors");
const { destroy, finished } = require("node/stream/finished");
const { iterate } = require("node/stream/iteration");
const { hasEnded, hasReadableSide, isIterable, isReadable, isStream } = require("node/stream/status");

const isCut = (error) => error?.code === "ERR_STREAM_PREMATURE_CLOSE";

function badResult(expected, name, value) {
  const got = value?.constructor?.name ? `instance of ${value.constructor.name}` : `type ${typeof value}`;
  const message = `Expected ${expected} to be returned from the "${name}" function but got ${got}.`;
  return coded(TypeError, "ERR_INVALID_RETURN_VALUE", message);
}

function toIterable(source) {
  if (isIterable(source)) return source;
  if (hasReadableSide(source)) return iterate(new PassThrough({ objectMode: true }).wrap(source), true);
  throw invalidType("val", "an instance of Readable, Iterable, or AsyncIterable", source);
}

// Writes all of `iterable` to `destination`, and waits whenever that is full.
async function pump(iterable, destination, ends) {
  let failure;
  let isDone = false;
  let wake;
  const onDrain = () => wake?.();
  const wait = async () => {
    if (!isDone) await new Promise((resolve) => (wake = resolve));
    if (failure) throw failure;
  };
  destination.on("drain", onDrain);
  const stop = finished(destination, { readable: false }, (error) => {
    [failure, isDone] = [error, true];
    wake?.();
  });
  try {
    if (destination.writableNeedDrain) await wait();
    for await (const chunk of iterable) if (!destination.write(chunk)) await wait();
    if (ends) {
      destination.end();
      await wait();
    }
  } finally {
    stop();
    destination.removeListener("drain", onDrain);
  }
}

class Pipeline {
  #callback;
  #controller;
  #destructions = [];
  // What listens to the last stream, which its owner may go on to use.
  #lastStops = [];
  #stopWatchingSignal;
  #pending = 0;
  #error;
  #value;

  constructor(callback) {
    this.#callback = callback;
  }

  run(stages, { signal, end = true }) {
    if (signal?.aborted) nextTick(() => this.#fail(aborted(signal)));
    else if (signal) this.#stopWatchingSignal = require("node/events/waiting").whenAborted(signal, this.#fail);
    return stages.reduce((source, stage, index) => {
      const isLast = index === stages.length - 1;
      const ends = !isLast || (end !== false && stage !== existing(1) && stage !== existing(2));
      if (typeof stage === "function") return this.#call(stage, source, index, isLast);
      const isSource = index === 0 && isIterable(stage);
      const stream = isStream(stage) || isSource ? stage : require("node/stream/compose").toDuplex(stage);
      if (isStream(stream)) this.#adopt(stream, index > 0, isLast, ends);
      if (index > 0) this.#connect(source, stream, isLast, ends);
      return stream;
    }, undefined);
  }

  #fail = (error) => {
    if (error && (!this.#error || isCut(this.#error))) this.#error = error;
    if (this.#error) this.#tearDown();
  };

  #tearDown() {
    for (const destruction of this.#destructions.splice(0)) destruction(this.#error);
    this.#stopWatchingSignal?.();
    this.#controller?.abort();
  }

  // Gives the callback of one more task that the pipeline must wait for.
  #expect() {
    this.#pending++;
    return (error) => {
      const isLast = --this.#pending === 0;
      this.#fail(error);
      if (!isLast) return;
      this.#tearDown();
      if (!this.#error) for (const stop of this.#lastStops) stop();
      nextTick(this.#callback, this.#error, this.#value);
    };
  }

  #adopt(stream, writes, isLast, ends) {
    if (writes && (stream.closed || stream.destroyed)) throw streamError("ERR_STREAM_UNABLE_TO_PIPE");
    const onError = (error) => error?.name === "AbortError" || isCut(error) || this.#fail(error);
    const stops = [() => stream.removeListener("error", onError)];
    if (ends) stops.push(this.#destroyUnlessDone(stream, !isLast, writes));
    stream.on("error", onError);
    if (isLast && (!ends || isReadable(stream))) this.#lastStops.push(...stops);
  }

  #destroyUnlessDone(stream, readable, writable) {
    let isDone = false;
    stream.on("close", () => (isDone = true));
    this.#destructions.push((error) => isDone || destroy(stream, error ?? streamError("ERR_STREAM_DESTROYED", "pipe")));
    return finished(stream, { readable, writable }, (error) => (isDone = !error));
  }

  #connect(source, destination, isLast, ends) {
    if (!hasReadableSide(source)) return this.#pump(toIterable(source), destination, ends);
    const [onRead, onWritten] = [this.#expect(), this.#expect()];
    let hasEndedIt = !ends;
    const end = () => {
      hasEndedIt = true;
      if (ends) destination.end();
    };
    destination.on("close", () => hasEndedIt || this.#fail(streamError("ERR_STREAM_PREMATURE_CLOSE")));
    source.pipe(destination, { end: false });
    if (hasEnded(source)) nextTick(end);
    else source.once("end", end);
    finished(source, { readable: true, writable: false }, (error) => {
      const state = source._readableState;
      // A source may close with chunks still in its buffer, and end once these are read.
      if (isCut(error) && state?.ended && !state.errored) source.once("end", onRead).once("error", onRead);
      else onRead(error);
    });
    if (!ends) return onWritten();
    const stop = finished(destination, { readable: false, writable: true }, onWritten);
    if (isLast && isReadable(destination)) this.#lastStops.push(stop);
  }

  #pump(iterable, destination, ends) {
    const done = this.#expect();
    pump(iterable, destination, ends).then(() => done(), done);
  }

  #call(stage, source, index, isLast) {
    this.#controller ??= new globalThis.AbortController();
    const context = { signal: this.#controller.signal };
    const result = index === 0 ? stage(context) : stage(toIterable(source), context);
    if (!isLast) {
      if (isIterable(result) || isStream(result)) return result;
      if (index === 0) throw badResult("Iterable, AsyncIterable or Stream", "source", result);
      throw badResult("AsyncIterable", `transform[${index - 1}]`, result);
    }
    const output = new PassThrough({ objectMode: true });
    if (typeof result?.then === "function") this.#await(result, output);
    else if (isIterable(result)) this.#pump(result, output, true);
    else throw badResult("AsyncIterable or Promise", "destination", result);
    this.#lastStops.push(this.#destroyUnlessDone(output, false, true));
    return output;
  }

  #await(promise, output) {
    const done = this.#expect();
    const onValue = (value) => {
      this.#value = value;
      output.end(value);
      this.#destructions.pop();
      done();
    };
    promise.then(onValue, done);
  }
}

// `stages` are the arguments, which may be one array. Gives the last stream.
function runPipeline(stages, options, callback) {
  if (stages.length === 1 && Array.isArray(stages[0])) [stages] = stages;
  if (stages.length < 2) throw coded(TypeError, "ERR_MISSING_ARGS", 'The "streams" argument must be specified');
  return new Pipeline(callback).run(stages, options);
}

function pipeline(...stages) {
  const callback = checkType(stages.pop(), "streams[stream.length - 1]", "function");
  return runPipeline(stages, {}, callback);
}

module.exports = { pipeline, runPipeline };
