// Node's `perf_hooks` module.

const { performance } = require("web/performance");
const {
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserverEntryList,
} = require("web/performance/entries");
const { PerformanceObserver } = require("web/performance/timeline");

module.exports = {
  Performance: performance.constructor,
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserver,
  PerformanceObserverEntryList,
  performance,
};
