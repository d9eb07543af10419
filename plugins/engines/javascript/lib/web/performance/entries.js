// Marks, measures and lists of them.

const { checkGiven, checkOptions, checkPermit, expose, permit } = require("web/interface");
const { checkType, coded } = require("engine/errors");

const fields = ["name", "entryType", "startTime", "duration", "detail"];

function checkTime(time, name) {
  if (checkType(time, name, "number") >= 0) return time;
  throw coded(TypeError, "ERR_PERFORMANCE_INVALID_TIMESTAMP", `${time} is not a valid timestamp`);
}

class PerformanceEntry {
  #values;

  constructor(given = undefined, values = undefined) {
    checkPermit(given);
    this.#values = { ...values, detail: require("web/clone").structuredClone(values.detail ?? null) };
  }

  toJSON() {
    return { ...this.#values };
  }

  static {
    for (const field of fields) {
      Object.defineProperty(this.prototype, field, {
        configurable: true,
        get() {
          return this.#values[field];
        },
      });
    }
  }
}

class PerformanceMark extends PerformanceEntry {
  constructor(name, options = undefined) {
    checkGiven(arguments.length, "name");
    const { startTime = native.now(), detail } = checkOptions(options);
    checkTime(startTime, "startTime");
    super(permit, { name: `${name}`, entryType: "mark", startTime, duration: 0, detail });
  }
}

class PerformanceMeasure extends PerformanceEntry {}

class PerformanceObserverEntryList {
  #entries;

  constructor(given = undefined, entries = undefined) {
    checkPermit(given);
    this.#entries = entries;
  }

  #select(isWanted) {
    return [...this.#entries].filter(isWanted).sort((a, b) => a.startTime - b.startTime);
  }

  getEntries() {
    return this.#select(() => true);
  }

  getEntriesByName(name, type = undefined) {
    return this.#select((entry) => entry.name === `${name}` && entry.entryType === (type ?? entry.entryType));
  }

  getEntriesByType(type) {
    return this.#select((entry) => entry.entryType === type);
  }
}

expose(PerformanceEntry, fields);
for (const Class of [PerformanceMark, PerformanceMeasure, PerformanceObserverEntryList]) expose(Class);

module.exports = { PerformanceEntry, PerformanceMark, PerformanceMeasure, PerformanceObserverEntryList, checkTime };
