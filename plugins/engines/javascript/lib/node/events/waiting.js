// Events as promises and as async iterators.

const { aborted, checkInteger, checkType, invalidType } = require("engine/errors");
const Queue = require("node/stream/queue");

const AsyncIteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}).prototype);

function checkSignal(signal, name = "options.signal") {
  if (signal === undefined || (typeof signal === "object" && signal !== null && "aborted" in signal)) return signal;
  throw invalidType(name, "an instance of AbortSignal", signal);
}

// Gives the function that stops listening.
function listen(source, type, listener) {
  if (typeof source?.on === "function") {
    source.on(type, listener);
    return () => source.removeListener(type, listener);
  }
  if (typeof source?.addEventListener !== "function") {
    throw invalidType("emitter", "an instance of EventEmitter", source);
  }
  source.addEventListener(type, listener);
  return () => source.removeEventListener(type, listener);
}

// Listens for `type`, and for the failures that end the wait for it. Gives the functions that stop listening.
function watch(emitter, type, signal, onEvent, onFailure) {
  if (checkSignal(signal)?.aborted) throw aborted(signal);
  const stops = [listen(emitter, type, onEvent)];
  if (type !== "error" && typeof emitter.on === "function") stops.push(listen(emitter, "error", onFailure));
  if (signal) stops.push(listen(signal, "abort", () => onFailure(aborted(signal))));
  return stops;
}

async function once(emitter, type, options = {}) {
  const { signal } = checkType(options, "options", "object");
  const { promise, resolve, reject } = Promise.withResolvers();
  const settle = (how, outcome) => {
    for (const stop of stops) stop();
    how(outcome);
  };
  const onEvent = (...args) => settle(resolve, args);
  const stops = watch(emitter, type, signal, onEvent, (error) => settle(reject, error));
  return promise;
}

// Yields the list of each event's arguments.
function on(emitter, type, options = {}) {
  const { signal, close = [], highWaterMark, lowWaterMark } = checkType(options, "options", "object");
  const most = checkInteger(highWaterMark ?? Number.MAX_SAFE_INTEGER, "options.highWaterMark", 1);
  const least = checkInteger(lowWaterMark ?? 1, "options.lowWaterMark", 1);
  const values = new Queue();
  const waiters = new Queue();
  let failure;
  let isPaused = false;
  let isOver = false;

  function deliver(value) {
    if (waiters.length > 0) return waiters.shift().resolve({ value, done: false });
    values.push(value);
    if (isPaused || values.length <= most) return;
    isPaused = true;
    emitter.pause();
  }

  function finish() {
    for (const stop of stops.splice(0)) stop();
    isOver = true;
    const result = { value: undefined, done: true };
    while (waiters.length > 0) waiters.shift().resolve(result);
    return Promise.resolve(result);
  }

  function fail(error) {
    if (waiters.length > 0) waiters.shift().reject(error);
    else failure = error;
    finish();
  }

  function next() {
    if (values.length > 0) {
      const value = values.shift();
      if (isPaused && values.length < least) {
        isPaused = false;
        emitter.resume();
      }
      return Promise.resolve({ value, done: false });
    }
    if (failure) {
      const rejection = Promise.reject(failure);
      failure = undefined;
      return rejection;
    }
    if (isOver) return finish();
    const waiter = Promise.withResolvers();
    waiters.push(waiter);
    return waiter.promise;
  }

  const stops = watch(emitter, type, signal, (...args) => deliver(args), fail);
  for (const name of close) stops.push(listen(emitter, name, finish));
  return { __proto__: AsyncIteratorPrototype, next, return: finish, throw: fail };
}

function addAbortListener(signal, listener) {
  checkSignal(signal ?? null, "signal");
  checkType(listener, "listener", "function");
  if (signal.aborted) Promise.resolve().then(() => listener());
  else signal.addEventListener("abort", listener, { once: true });
  return { __proto__: null, [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
}

// Calls `listener` with an AbortError once `signal` is aborted. Gives the function that stops listening.
function whenAborted(signal, listener) {
  if (!checkSignal(signal)) return () => {};
  if (signal.aborted) listener(aborted(signal));
  return listen(signal, "abort", () => listener(aborted(signal)));
}

module.exports = { addAbortListener, checkSignal, on, once, whenAborted };
