// Tells the indices of an array from its other keys.

function isIndex(key) {
  const number = key >>> 0;
  return `${number}` === key && number !== 2 ** 32 - 1;
}

// Takes an object's keys in their own order, in which the indices are first.
function withoutIndices(keys) {
  return keys.slice(keys.findLastIndex(isIndex) + 1);
}

module.exports = { isIndex, withoutIndices };
