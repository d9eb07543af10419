// The lines of an interface as an async iterator. `events.on` would do, at twice the time for each line.

const AsyncIteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}).prototype);
// With more lines than this waiting, the input is paused.
const MOST = 1024;

module.exports = function iterate(reader) {
  const waiters = [];
  let lines = [];
  let position = 0;
  let isPaused = false;
  let isOver = false;
  let failure;

  function line(value) {
    if (waiters.length > 0) {
      waiters.shift().resolve({ value, done: false });
    } else if (lines.push(value) > MOST && !isPaused) {
      isPaused = true;
      reader.pause();
    }
  }

  function close() {
    reader.off("line", line).off("error", error).off("close", close);
    isOver = true;
    const result = { value: undefined, done: true };
    for (const waiter of waiters.splice(0)) waiter.resolve(result);
    return Promise.resolve(result);
  }

  function error(reason) {
    if (waiters.length > 0) waiters.shift().reject(reason);
    else failure = reason;
    close();
  }

  function next() {
    if (position < lines.length) {
      const value = lines[position++];
      if (position === lines.length) onEmpty();
      return Promise.resolve({ value, done: false });
    }
    if (failure) {
      const rejection = Promise.reject(failure);
      failure = undefined;
      return rejection;
    }
    return isOver ? close() : new Promise((resolve, reject) => waiters.push({ resolve, reject }));
  }

  function onEmpty() {
    lines = [];
    position = 0;
    if (isPaused && !reader.closed) reader.resume();
    isPaused = false;
  }

  reader.on("line", line).on("error", error).on("close", close);
  return { __proto__: AsyncIteratorPrototype, next, return: close, throw: error };
};
