// `Duplex.from` and `compose`, which make one duplex stream of other things.

const { aborted, coded, invalidType, invalidValue } = require("engine/errors");
const { Duplex, PassThrough } = require("node/stream/duplex");
const { destroy, finished } = require("node/stream/finished");
const { from } = require("node/stream/iteration");
const { runPipeline } = require("node/stream/pipeline");
const {
  hasReadableSide,
  hasWritableSide,
  isIterable,
  isReadable,
  isStream,
  isWritable,
} = require("node/stream/status");

// A stream that writes to `input` and reads from `output`. It finishes once `completion`, if given, is fulfilled.
function join(input, output, completion) {
  const joined = new Duplex({
    writable: Boolean(input),
    readable: Boolean(output),
    writableObjectMode: input?.writableObjectMode,
    readableObjectMode: output?.readableObjectMode,
    write: (chunk, encoding, callback) => void input.write(chunk, encoding, callback),
    final: (callback) => void input.end(() => Promise.resolve(completion).then(() => callback(), callback)),
    read: () => void output.resume(),
    destroy(error, callback) {
      for (const stream of [input, output]) destroy(stream, error);
      callback(error);
    },
  });
  const onDone = (error) => error && joined.destroy(error);
  completion?.catch(onDone);
  if (input) finished(input, { readable: false }, onDone);
  if (output) {
    finished(output, { writable: false }, onDone);
    output.pause();
    output.on("data", (chunk) => joined.push(chunk) || output.pause());
    output.on("end", () => joined.push(null));
  }
  return joined;
}

const fromIterable = (iterable) => from(Duplex, iterable, { writable: false });

async function* awaited(promise) {
  const value = await promise;
  if (value != null) yield value;
}

function fromFunction(body) {
  const input = new PassThrough({ objectMode: true, highWaterMark: 1 });
  const controller = new globalThis.AbortController();
  const result = body(input.iterator({ destroyOnReturn: false }), { signal: controller.signal });
  if (isStream(result)) return toDuplex(result);
  if (!isIterable(result) && typeof result?.then !== "function") {
    throw invalidValue("body", body, "must return an iterable or a promise");
  }
  const joined = isIterable(result) ? join(input, fromIterable(result)) : join(input, null, Promise.resolve(result));
  return joined.once("close", () => controller.abort(aborted()));
}

function toDuplex(body) {
  if (hasReadableSide(body) && hasWritableSide(body)) return body;
  if (hasReadableSide(body)) return join(null, body);
  if (hasWritableSide(body)) return join(body, null);
  if (typeof body === "function") return fromFunction(body);
  if (isIterable(body)) return fromIterable(body);
  if (typeof body?.then === "function") return fromIterable(awaited(body));
  if (typeof body?.arrayBuffer === "function") return fromIterable(awaited(body.bytes()));
  if (body?.readable || body?.writable) {
    return join(body.writable && toDuplex(body.writable), body.readable && toDuplex(body.readable));
  }
  throw invalidType("body", "a stream, an iterable, a promise, a function or a pair of streams", body);
}

function compose(...stages) {
  if (stages.length === 0) throw coded(TypeError, "ERR_MISSING_ARGS", 'The "streams" argument must be specified');
  if (stages.length === 1) return toDuplex(stages[0]);
  const streams = stages.map((stage) => (isStream(stage) ? stage : toDuplex(stage)));
  streams.forEach((stream, index) => {
    const name = `streams[${index}]`;
    if (index < streams.length - 1 && !isReadable(stream)) throw invalidValue(name, stages[index], "must be readable");
    if (index > 0 && !isWritable(stream)) throw invalidValue(name, stages[index], "must be writable");
  });
  const [input, output] = [isWritable(streams[0]) && streams[0], isReadable(streams.at(-1)) && streams.at(-1)];
  const { promise, resolve, reject } = Promise.withResolvers();
  runPipeline(streams, {}, (error) => (error ? reject(error) : resolve()));
  const composed = join(input, output, promise);
  if (!input && !output) promise.then(composed.destroy.bind(composed), composed.destroy.bind(composed));
  return composed;
}

module.exports = { compose, toDuplex };
