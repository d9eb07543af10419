// The record of marks and measures, and those who observe it.

const { checkType, coded, unavailable } = require("engine/errors");
const { expose, permit } = require("web/interface");
const {
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserverEntryList,
  checkTime,
} = require("web/performance/entries");

const entries = new Set();
const markTimes = new Map();
const watchers = new Set();

function record(entry) {
  entries.add(entry);
  for (const watch of watchers) watch(entry);
  return entry;
}

function mark(name, options) {
  const entry = new PerformanceMark(name, options);
  markTimes.set(entry.name, entry.startTime);
  return record(entry);
}

function timeOf(point) {
  if (point === undefined) return undefined;
  if (typeof point === "number") return checkTime(point, "timestamp");
  if (markTimes.has(`${point}`)) return markTimes.get(`${point}`);
  throw new DOMException(`The "${point}" performance mark has not been set`, "SyntaxError");
}

function measure(name, startOrOptions, endMark) {
  const options = typeof startOrOptions === "object" ? (startOrOptions ?? {}) : { start: startOrOptions };
  const [start, end, duration] = [options.start, endMark ?? options.end, options.duration].map(timeOf);
  if (start !== undefined && end !== undefined && duration !== undefined) {
    const message = "Must not have options.start, options.end, and options.duration specified";
    throw coded(TypeError, "ERR_PERFORMANCE_MEASURE_INVALID_OPTIONS", message);
  }
  const endTime = end ?? (start === undefined || duration === undefined ? native.now() : start + duration);
  const startTime = start ?? (end === undefined || duration === undefined ? 0 : end - duration);
  const values = { name: `${name}`, entryType: "measure", startTime, duration: endTime - startTime };
  return record(new PerformanceMeasure(permit, { ...values, detail: options.detail }));
}

function clear(type, name) {
  for (const entry of entries) {
    if (entry.entryType !== type || (name !== undefined && entry.name !== `${name}`)) continue;
    entries.delete(entry);
    if (type === "mark") markTimes.delete(entry.name);
  }
}

class PerformanceObserver {
  static supportedEntryTypes = Object.freeze(["mark", "measure"]);

  #callback;
  #types = new Set();
  #pending = [];

  #watch = (entry) => {
    if (!this.#types.has(entry.entryType)) return;
    if (this.#pending.push(entry) === 1) require("node/timers").setImmediate(() => this.#deliver());
  };

  constructor(callback) {
    this.#callback = checkType(callback, "callback", "function");
  }

  #deliver() {
    if (this.#pending.length > 0) this.#callback(new PerformanceObserverEntryList(permit, this.takeRecords()), this);
  }

  observe(options) {
    const { type, entryTypes, buffered } = checkType(options, "options", "object");
    if (entryTypes) this.#types.clear();
    for (const wanted of entryTypes ?? [checkType(type, "options.type", "string")]) {
      if (!PerformanceObserver.supportedEntryTypes.includes(wanted)) throw unavailable(`The entry type "${wanted}"`);
      this.#types.add(wanted);
    }
    watchers.add(this.#watch);
    if (buffered) for (const entry of entries) if (entry.entryType === type) this.#watch(entry);
  }

  takeRecords() {
    return this.#pending.splice(0);
  }

  disconnect() {
    watchers.delete(this.#watch);
    this.#types.clear();
    this.#pending = [];
  }
}

expose(PerformanceObserver);

module.exports = {
  PerformanceObserver,
  clear,
  mark,
  measure,
  recorded: new PerformanceObserverEntryList(permit, entries),
};
