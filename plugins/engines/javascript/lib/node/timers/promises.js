// Node's `timers/promises` module.

const { aborted, checkType, invalidType } = require("engine/errors");
const timers = require("node/timers");

function readOptions(options) {
  const { signal, ref = true } = checkType(options, "options", "object");
  if (signal !== undefined && signal?.aborted === undefined) {
    throw invalidType("options.signal", "an instance of AbortSignal", signal);
  }
  checkType(ref, "options.ref", "boolean");
  if (signal?.aborted) throw aborted(signal);
  return { signal, ref };
}

function wait(start, cancel, value, options) {
  return new Promise((resolve, reject) => {
    const { signal, ref } = readOptions(options);
    const timer = start(() => {
      signal?.removeEventListener("abort", onAbort);
      resolve(value);
    });
    function onAbort() {
      cancel(timer);
      reject(aborted(signal));
    }
    if (!ref) timer.unref();
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}

function setTimeout(delay, value, options = {}) {
  return wait((done) => timers.setTimeout(done, delay), timers.clearTimeout, value, options);
}

function setImmediate(value, options = {}) {
  return wait(timers.setImmediate, timers.clearImmediate, value, options);
}

async function* setInterval(delay, value, options = {}) {
  const { signal, ref } = readOptions(options);
  let due = 0;
  let wake;
  const timer = timers.setInterval(() => {
    due++;
    wake?.();
  }, delay);
  function stop() {
    timers.clearInterval(timer);
    signal?.removeEventListener("abort", stop);
    wake?.();
  }
  if (!ref) timer.unref();
  signal?.addEventListener("abort", stop);
  try {
    while (!signal?.aborted) {
      if (due === 0) await new Promise((resolve) => (wake = resolve));
      for (; due > 0; due--) yield value;
    }
    throw aborted(signal);
  } finally {
    stop();
  }
}

const scheduler = {
  wait: (delay, options) => setTimeout(delay, undefined, options),
  yield: () => setImmediate(),
};

module.exports = { setTimeout, setImmediate, setInterval, scheduler };
