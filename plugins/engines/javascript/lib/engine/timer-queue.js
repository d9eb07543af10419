// The tasks that wait for a time. They are in a binary heap, by that time and then by the order in which they were added.

const heap = [];
let added = 0;

const isBefore = (a, b) => a.due < b.due || (a.due === b.due && a.order < b.order);

function add(task, delay) {
  // As in Node, a shorter delay takes its turn with those of a millisecond. But nothing waits for it.
  const timer = { task, due: native.now() + Math.max(delay, 1), order: ++added, waits: delay > 0 };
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
  if (heap.length > 0) heap[at] = last;
  return earliest.task;
}

// Until the earliest is due, in milliseconds.
function timeLeft(now = native.now()) {
  while (heap.length > 0 && !heap[0].task.isPending) takeEarliest();
  if (heap.length === 0) return Infinity;
  return heap[0].waits ? Math.max(heap[0].due - now, 0) : 0;
}

function takeDue() {
  const [due, now] = [[], native.now()];
  while (timeLeft(now) === 0) due.push(takeEarliest());
  return due;
}

module.exports = { add, all: () => heap.map((timer) => timer.task), takeDue, timeLeft };
