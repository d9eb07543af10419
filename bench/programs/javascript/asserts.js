const assert = require("node:assert");

// Merges the closed intervals that overlap or touch, and returns them sorted by start.
function mergeIntervals(intervals) {
  const merged = [];
  for (const [start, end] of [...intervals].sort((a, b) => a[0] - b[0])) {
    const last = merged[merged.length - 1];
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

assert.deepEqual(mergeIntervals([]), []);
assert.deepEqual(mergeIntervals([[1, 3], [2, 6], [8, 10]]), [[1, 6], [8, 10]]);
assert.deepEqual(mergeIntervals([[5, 7], [1, 2], [2, 5]]), [[1, 7]]);
