// Defines the timers and `performance`, and returns the hooks through which the engine runs them.
(function (native) {
  // The clock starts anew in each instance.
  const clock = performance.now.bind(performance);
  let origin;
  const now = () => clock() - (origin ??= clock());

  // Timers wait in a binary heap, by time and then by the order in which they were set.
  const timers = new Map();
  let [heap, timersSet] = [[], 0];
  // The number of the running job, and that of the job whose code is running. They differ in an earlier job's timer.
  let [job, owner] = [0, 0];

  const isBefore = (a, b) => a.due < b.due || (a.due === b.due && a.order < b.order);
  function schedule(timer) {
    // As in Node, a shorter delay takes its turn with those of a millisecond. But nothing waits for it.
    Object.assign(timer, { due: now() + Math.max(timer.delay, 1), order: ++timersSet });
    let at = heap.length;
    for (; at > 0 && isBefore(timer, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = timer;
  }
  function takeEarliest() {
    const [earliest, last] = [heap[0], heap.pop()];
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[at] = heap[child];
    }
    if (heap.length) heap[at] = last;
    return earliest;
  }
  const timerSetter = (repeats) => (callback, delay, ...args) => {
    if (typeof callback !== "function") throw new TypeError("the callback of a timer must be a function");
    const timer = { id: timersSet + 1, callback, args, repeats, owner, delay: Math.max(Number(delay) || 0, 0) };
    timers.set(timer.id, timer);
    schedule(timer);
    native.noteTimer();
    return timer.id;
  };
  const clearTimeout = (id) => void timers.delete(Number(id));

  Object.assign(globalThis, {
    performance: { now },
    setTimeout: timerSetter(false),
    setInterval: timerSetter(true),
    clearTimeout,
    clearInterval: clearTimeout,
  });

  return {
    // Returns whether the next timer is the running job's own, or nothing if there is none.
    findTimer() {
      while (heap.length && !timers.has(heap[0].id)) takeEarliest();
      return heap.length ? heap[0].owner === job : undefined;
    },
    runTimer() {
      const timer = takeEarliest();
      if (timer.delay > 0 && timer.due > now()) native.sleep(timer.due - now());
      if (timer.repeats) schedule(timer);
      else timers.delete(timer.id);
      owner = timer.owner;
      timer.callback.apply(undefined, timer.args);
    },
    // Returns how many timers are left.
    endJob() {
      owner = ++job;
      return timers.size;
    },
    forgetTimers() {
      timers.clear();
      [heap, origin] = [[], undefined];
    },
  };
});
