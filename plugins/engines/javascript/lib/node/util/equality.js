// Deep equality: loose, strict, and partial, in which the actual value may have more than the expected one.

const { isAnyArrayBuffer, isBoxedPrimitive } = require("node/util/types");

const { propertyIsEnumerable, toString } = Object.prototype;

const isObject = (value) => typeof value === "object" && value !== null;
const kindOf = (object) => (Array.isArray(object) ? "Array" : native.classOf(object));

function bytesOf(data) {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

class Comparison {
  constructor(mode) {
    this.isLoose = mode === "loose";
    this.isPartial = mode === "partial";
    this.checksPrototypes = mode === "strict";
    // The objects on each side whose comparison is under way.
    this.openActual = new Set();
    this.openExpected = new Set();
  }

  values(actual, expected) {
    if (Object.is(actual, expected)) return true;
    if (!isObject(actual) || !isObject(expected)) {
      return this.isLoose && !isObject(actual) && !isObject(expected) && actual == expected;
    }
    if (this.checksPrototypes && Object.getPrototypeOf(actual) !== Object.getPrototypeOf(expected)) return false;
    if (toString.call(actual) !== toString.call(expected) || kindOf(actual) !== kindOf(expected)) return false;

    const isActualOpen = this.openActual.has(actual);
    const isExpectedOpen = this.openExpected.has(expected);
    if (isActualOpen || isExpectedOpen) return isActualOpen && isExpectedOpen;
    this.openActual.add(actual);
    this.openExpected.add(expected);
    const isEqual = this.contents(actual, expected) && this.properties(actual, expected);
    this.openActual.delete(actual);
    this.openExpected.delete(expected);
    return isEqual;
  }

  sizes(actual, expected) {
    return this.isPartial ? actual >= expected : actual === expected;
  }

  // Compares what objects of one kind hold apart from their named properties.
  contents(actual, expected) {
    const kind = kindOf(actual);
    switch (kind) {
      case "Array":
        return this.lists(actual, expected);
      case "Date":
        return Object.is(Date.prototype.getTime.call(actual), Date.prototype.getTime.call(expected));
      case "RegExp":
        return ["source", "flags", "lastIndex"].every((key) => actual[key] === expected[key]);
      case "Map":
        return this.collections(actual, expected, (map, key) => map.get(key));
      case "Set":
        return this.collections(actual, expected, () => true);
      case "WeakMap":
      case "WeakSet":
        return false;
    }
    if (ArrayBuffer.isView(actual) || isAnyArrayBuffer(actual)) return this.binary(actual, expected, kind);
    if (kind === "Error" || actual instanceof Error) return this.errors(actual, expected);
    if (isBoxedPrimitive(actual)) {
      const { valueOf } = globalThis[kind].prototype;
      return Object.is(valueOf.call(actual), valueOf.call(expected));
    }
    return actual[Symbol.toStringTag] !== "URL" || actual.href === expected.href;
  }

  lists(actual, expected) {
    if (!this.sizes(actual.length, expected.length)) return false;
    if (this.isPartial) return this.subsequence(actual, expected);
    for (let index = 0; index < actual.length; index++) {
      const item = actual[index];
      if (!this.values(item, expected[index])) return false;
      if (item === undefined && Object.hasOwn(actual, index) !== Object.hasOwn(expected, index)) return false;
    }
    return true;
  }

  subsequence(actual, expected) {
    let next = 0;
    return expected.every((item) => {
      while (next < actual.length && !this.values(actual[next], item)) next++;
      return next++ < actual.length;
    });
  }

  binary(actual, expected, kind) {
    if (this.isLoose && kind.startsWith("Float")) {
      return actual.length === expected.length && actual.every((number, index) => number === expected[index]);
    }
    if (this.isPartial) return this.subsequence(bytesOf(actual), bytesOf(expected));
    return native.compareBytes(bytesOf(actual), bytesOf(expected)) === 0;
  }

  errors(actual, expected) {
    if (!this.isPartial && Object.hasOwn(actual, "cause") !== Object.hasOwn(expected, "cause")) return false;
    return ["message", "name", "cause", "errors"].every((key) => {
      const isLeftOpen = this.isPartial && (expected[key] === undefined || (key === "message" && expected[key] === ""));
      return isLeftOpen || this.values(actual[key], expected[key]);
    });
  }

  // Entries are paired by their keys where that works, and the rest by a search.
  collections(actual, expected, valueAt) {
    if (!this.sizes(actual.size, expected.size)) return false;
    const unpaired = new Set(actual.keys());
    const sought = [];
    const haveEqualValues = (key, expectedKey) => this.values(valueAt(actual, key), valueAt(expected, expectedKey));
    for (const key of expected.keys()) {
      if (actual.has(key) && haveEqualValues(key, key)) unpaired.delete(key);
      else if (this.isLoose || isObject(key)) sought.push(key);
      else return false;
    }
    return sought.every((expectedKey) => {
      for (const key of unpaired) {
        if (this.values(key, expectedKey) && haveEqualValues(key, expectedKey)) return unpaired.delete(key);
      }
      return false;
    });
  }

  keys(object) {
    const isList = Array.isArray(object) || ArrayBuffer.isView(object);
    const names = isList ? require("node/util/indices").withoutIndices(Object.keys(object)) : Object.keys(object);
    if (this.isLoose) return names;
    return names.concat(Object.getOwnPropertySymbols(object).filter((key) => propertyIsEnumerable.call(object, key)));
  }

  properties(actual, expected) {
    const keys = this.keys(expected);
    if (!this.isPartial && this.keys(actual).length !== keys.length) return false;
    for (const key of keys) {
      if (!propertyIsEnumerable.call(actual, key) || !this.values(actual[key], expected[key])) return false;
    }
    return true;
  }
}

module.exports = {
  isLooselyEqual: (actual, expected) => new Comparison("loose").values(actual, expected),
  isPartiallyEqual: (actual, expected) => new Comparison("partial").values(actual, expected),
  isStrictlyEqual: (actual, expected) => new Comparison("strict").values(actual, expected),
};
