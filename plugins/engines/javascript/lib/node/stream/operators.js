// The methods of readable streams that are named after those of arrays.

const { aborted, checkInteger, checkType, coded, outOfRange } = require("engine/errors");
const { checkSignal, whenAborted } = require("node/events/waiting");
const Queue = require("node/stream/queue");
const { Readable } = require("node/stream/readable");

const skipped = Symbol("skipped");

const signalOf = (options) => checkSignal(checkType(options ?? {}, "options", "object").signal);

function checkAborted(signal) {
  if (signal?.aborted) throw aborted(signal);
}

function checkCount(count) {
  if (Number(count) < 0) throw outOfRange("number", ">= 0", Number(count));
  return Number(count) || 0;
}

// Yields in order what `convert` makes of each chunk, with up to `concurrency` calls under way.
function mapped(stream, convert, options) {
  const outerSignal = signalOf(options);
  const concurrency = checkInteger(Math.floor(options?.concurrency ?? 1), "options.concurrency", 1);
  const backlog = checkInteger(Math.floor(options?.highWaterMark ?? concurrency - 1), "options.highWaterMark", 0);
  const results = new Queue();
  let controller;
  let change = Promise.withResolvers();
  let running = 0;
  let isOver = false;

  const context = {
    get signal() {
      controller ??= new globalThis.AbortController();
      return controller.signal;
    },
  };

  function notify() {
    change.resolve();
    change = Promise.withResolvers();
  }

  function enqueue(result) {
    const onSettled = () => (running--, notify());
    running++;
    results.push(result);
    result.then(onSettled, onSettled);
    notify();
  }

  async function produce() {
    try {
      for await (const chunk of stream) {
        if (isOver) return;
        enqueue(Promise.resolve(convert(chunk, context)));
        while (!isOver && (running >= concurrency || results.length >= concurrency + backlog)) await change.promise;
      }
    } catch (error) {
      enqueue(Promise.reject(error));
    }
    isOver = true;
    notify();
  }

  return (async function* () {
    const stop = whenAborted(outerSignal, () => (controller?.abort(outerSignal.reason), notify()));
    produce();
    try {
      while (results.length > 0 || !isOver) {
        checkAborted(outerSignal);
        if (results.length === 0) {
          await change.promise;
          continue;
        }
        const value = await results.first;
        checkAborted(outerSignal);
        if (value !== skipped) yield value;
        results.shift();
        notify();
      }
    } finally {
      isOver = true;
      stop();
      notify();
    }
  })();
}

const checkFunction = (fn) => checkType(fn, "fn", "function");

function filtered(stream, fn, options) {
  checkFunction(fn);
  return mapped(stream, async (chunk, context) => ((await fn(chunk, context)) ? chunk : skipped), options);
}

async function* flattened(lists) {
  for await (const list of lists) yield* list;
}

async function* sliced(stream, start, end, signal) {
  let index = 0;
  checkAborted(signal);
  for await (const chunk of stream) {
    checkAborted(signal);
    if (index >= start && index < end) yield chunk;
    if (++index >= end) return;
  }
}

async function some(stream, fn, options) {
  for await (const _ of filtered(stream, fn, options)) return true;
  return false;
}

module.exports = {
  map: (stream, fn, options) => Readable.from(mapped(stream, checkFunction(fn), options)),
  filter: (stream, fn, options) => Readable.from(filtered(stream, fn, options)),
  flatMap: (stream, fn, options) => Readable.from(flattened(mapped(stream, checkFunction(fn), options))),
  drop: (stream, count, options) => Readable.from(sliced(stream, checkCount(count), Infinity, signalOf(options))),
  take: (stream, count, options) => Readable.from(sliced(stream, 0, checkCount(count), signalOf(options))),
  some,

  async every(stream, fn, options) {
    checkFunction(fn);
    return !(await some(stream, async (...args) => !(await fn(...args)), options));
  },

  async find(stream, fn, options) {
    for await (const chunk of filtered(stream, fn, options)) return chunk;
    return undefined;
  },

  async forEach(stream, fn, options) {
    for await (const _ of mapped(stream, checkFunction(fn), options));
  },

  async reduce(stream, reducer, ...rest) {
    checkType(reducer, "reducer", "function");
    const signal = signalOf(rest[1]);
    let total = rest.length > 0 ? rest[0] : skipped;
    for await (const chunk of sliced(stream, 0, Infinity, signal)) {
      total = total === skipped ? chunk : await reducer(total, chunk, { signal });
    }
    if (total !== skipped) return total;
    throw coded(TypeError, "ERR_MISSING_ARGS", "Reduce of an empty stream requires an initial value");
  },

  async toArray(stream, options) {
    const signal = signalOf(options);
    const chunks = [];
    for await (const chunk of stream) {
      checkAborted(signal);
      chunks.push(chunk);
    }
    return chunks;
  },
};
