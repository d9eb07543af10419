// `performance`. Most scripts want only `now`, so marks and measures load when they are first used.

const { checkGiven, expose } = require("web/interface");

const timeline = () => require("web/performance/timeline");
const unavailable = (name) => require("engine/errors").unavailable(`\`performance.${name}\``);

let origin = 0;

class Performance {
  now() {
    return native.now();
  }

  // It is steady within a job, but a later job that starts from a snapshot of this one has its own.
  get timeOrigin() {
    const estimate = Date.now() - native.now();
    if (Math.abs(estimate - origin) > 100) origin = estimate;
    return origin;
  }

  mark(name, options = undefined) {
    checkGiven(arguments.length, "name");
    return timeline().mark(name, options);
  }

  measure(name, startOrOptions = undefined, end = undefined) {
    checkGiven(arguments.length, "name");
    return timeline().measure(name, startOrOptions, end);
  }

  getEntries() {
    return timeline().recorded.getEntries();
  }

  getEntriesByName(name, type = undefined) {
    return timeline().recorded.getEntriesByName(name, type);
  }

  getEntriesByType(type) {
    return timeline().recorded.getEntriesByType(type);
  }

  clearMarks(name = undefined) {
    timeline().clear("mark", name);
  }

  clearMeasures(name = undefined) {
    timeline().clear("measure", name);
  }

  timerify() {
    throw unavailable("timerify");
  }

  eventLoopUtilization() {
    throw unavailable("eventLoopUtilization");
  }

  toJSON() {
    return { timeOrigin: this.timeOrigin };
  }
}

expose(Performance, ["timeOrigin"]);

module.exports = { performance: new Performance() };
