// Node's `timers` module, whose functions are also globals.

const loop = require("engine/loop");

const LONGEST_DELAY = 2 ** 31 - 1;

// The timeouts whose number a script has asked for, and may clear them by.
const numbered = new Map();
let timeoutsSet = 0;

function checkCallback(callback) {
  if (typeof callback === "function") return callback;
  throw require("engine/errors").invalidType("callback", "of type function", callback);
}

function checkDelay(given) {
  const delay = Number(given);
  if (!(delay > LONGEST_DELAY)) return delay > 0 ? delay : 0;
  const warning = `${delay} does not fit into a 32-bit signed integer.\nTimeout duration was set to 1.`;
  require("node/process").emitWarning(warning, "TimeoutOverflowWarning");
  return 0;
}

class Handle {
  #task;
  #keepsAlive = true;

  static follow(handle, task) {
    handle.#task?.cancel();
    handle.#task = task;
    task?.keepAlive(handle.#keepsAlive);
  }

  #keepAlive(keepsAlive) {
    this.#keepsAlive = keepsAlive;
    this.#task?.keepAlive(keepsAlive);
    return this;
  }

  ref() {
    return this.#keepAlive(true);
  }

  unref() {
    return this.#keepAlive(false);
  }

  hasRef() {
    return this.#keepsAlive;
  }

  [Symbol.dispose]() {
    Handle.follow(this, undefined);
  }
}

class Immediate extends Handle {}

class Timeout extends Handle {
  #id = ++timeoutsSet;
  #delay;
  #run;

  constructor(callback, delay, args, repeats) {
    super();
    checkCallback(callback);
    this.#delay = checkDelay(delay);
    this.#run = () => {
      if (repeats) this.refresh();
      else numbered.delete(this.#id);
      callback.apply(this, args);
    };
    this.refresh();
  }

  refresh() {
    if (this.#run) Handle.follow(this, loop.after(this.#delay, this.#run));
    return this;
  }

  close() {
    this.#run = undefined;
    numbered.delete(this.#id);
    Handle.follow(this, undefined);
    return this;
  }

  [Symbol.toPrimitive]() {
    numbered.set(this.#id, this);
    return this.#id;
  }

  // A snippet that ends with `setTimeout(..)` has its number as the result.
  toJSON() {
    return Number(this);
  }
}

function setTimeout(callback, delay, ...args) {
  return new Timeout(callback, delay, args, false);
}

function setInterval(callback, delay, ...args) {
  return new Timeout(callback, delay, args, true);
}

function clearTimeout(timeout) {
  (timeout instanceof Timeout ? timeout : numbered.get(Number(timeout)))?.close();
}

function setImmediate(callback, ...args) {
  checkCallback(callback);
  const immediate = new Immediate();
  Handle.follow(
    immediate,
    loop.immediately(() => callback.apply(immediate, args)),
  );
  return immediate;
}

function clearImmediate(immediate) {
  if (immediate instanceof Immediate) Handle.follow(immediate, undefined);
}

const promises = () => require("node/timers/promises");
for (const set of [setTimeout, setImmediate]) {
  Object.defineProperty(set, Symbol.for("nodejs.util.promisify.custom"), { get: () => promises()[set.name] });
}

module.exports = {
  setTimeout,
  clearTimeout,
  setImmediate,
  clearImmediate,
  setInterval,
  clearInterval: clearTimeout,
  get promises() {
    return promises();
  },
};
