// The event loop. Each turn has Node's phases: timers, input and output, and immediates.
//
// The engine runs one task at a time, and the microtasks after each.

const timers = require("engine/timer-queue");

// The number of the running job, and that of the job whose code is running. They differ in an earlier job's task.
let [job, owner] = [0, 0];
// How many pending tasks keep a program alive.
let keepers = 0;
let [operations, readers, immediates] = [[], [], []];
// The tasks that wait for the reply to a call of the host, by the number of the call.
const callers = new Map();
// How often it looks for input while it waits for a reply, in milliseconds.
const POLLING = 2;
// The tasks of the current phase, and which is next.
let [phase, batch, position] = [0, [], 0];

class Task {
  owner = owner;
  isPending = true;
  keepsAlive = true;

  constructor(run) {
    this.run = run;
    keepers++;
    native.noteTask();
  }

  keepAlive(keepsAlive) {
    if (this.isPending) keepers += Number(keepsAlive) - Number(this.keepsAlive);
    this.keepsAlive = keepsAlive;
  }

  cancel() {
    if (this.isPending && this.keepsAlive) keepers--;
    this.isPending = false;
  }
}

function enqueue(queue, run) {
  const task = new Task(run);
  queue.push(task);
  return task;
}

function after(delay, run) {
  const task = new Task(run);
  timers.add(task, delay);
  return task;
}

function whenReply(number, run) {
  const task = new Task(() => run(...task.reply));
  callers.set(number, task);
}

function takeReply(patience) {
  const [number, ...reply] = native.nextReply(patience) ?? [];
  const task = callers.get(number);
  return callers.delete(number) ? [Object.assign(task, { reply })] : [];
}

// This is where the loop waits.
function takeInputAndOutput() {
  const ready = operations.splice(0);
  const patience = ready.length > 0 || immediates.length > 0 ? 0 : timers.timeLeft();
  readers = readers.filter((task) => task.isPending);
  if (callers.size > 0) {
    if (readers.length > 0 && native.waitForInput(0)) ready.push(...readers.splice(0));
    ready.push(...takeReply(ready.length > 0 ? 0 : readers.length > 0 ? Math.min(patience, POLLING) : patience));
  } else if (readers.length > 0) {
    if (patience === Infinity || native.waitForInput(patience)) ready.push(...readers.splice(0));
  } else if (patience > 0) {
    native.sleep(patience);
  }
  return ready;
}

const PHASES = [timers.takeDue, takeInputAndOutput, () => immediates.splice(0)];

// Waits for the next task, and returns whether that is the running job's own. It returns nothing if none is left.
function findTask() {
  for (;;) {
    while (position < batch.length && !batch[position].isPending) position++;
    if (position < batch.length) return batch[position].owner === job;
    if (keepers === 0) return void (phase = 0);
    [batch, position, phase] = [PHASES[phase](), 0, (phase + 1) % PHASES.length];
  }
}

function runTask() {
  const task = batch[position++];
  task.cancel();
  owner = task.owner;
  task.run();
}

// The ticks that are running, which of them is next, and those that were added since.
let [ticks, nextTickAt, newTicks] = [[], 0, []];

function nextTick(callback, ...args) {
  if (newTicks.push(args.length > 0 ? () => callback(...args) : callback) === 1) native.noteTick();
}

function runTicks() {
  while (nextTickAt < ticks.length || newTicks.length > 0) {
    if (nextTickAt === ticks.length) [ticks, nextTickAt, newTicks] = [newTicks, 0, []];
    ticks[nextTickAt++].call(undefined);
  }
}

// Returns how many tasks are left, and how many calls the host has ended with the job.
function endJob() {
  owner = ++job;
  const calls = dropCalls();
  return [keepers, calls];
}

function dropCalls() {
  for (const task of callers.values()) task.cancel();
  callers.clear();
  return require.ifLoaded("engine/calls")?.dropAll() ?? 0;
}

// Drops those that would keep a program alive.
function dropKeepers() {
  dropCalls();
  if (keepers === 0) return;
  for (const task of [timers.all(), operations, readers, immediates, batch].flat()) if (task.keepsAlive) task.cancel();
}

function forget() {
  for (const task of [timers.all(), operations, readers, immediates, batch].flat()) task.cancel();
  [operations, readers, immediates, phase, batch, position] = [[], [], [], 0, [], 0];
}

module.exports = {
  after,
  dropKeepers,
  endJob,
  findTask,
  forget,
  immediately: (run) => enqueue(immediates, run),
  isAlive: () => keepers > 0,
  later: (run) => void enqueue(operations, run),
  nextTick,
  runTask,
  runTicks,
  whenReply,
  whenInput: (run) => enqueue(readers, run),
};
