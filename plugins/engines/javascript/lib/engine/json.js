// The slow and exact ways between values and JSON.

// A script may replace these.
const { parse, rawJSON, stringify } = JSON;
const { getPrototypeOf } = Object;
const PLAIN = [Object.prototype, Array.prototype, null];
const OPAQUE = [Map, Set, WeakMap, WeakSet, WeakRef, Promise, RegExp, Error, ArrayBuffer, SharedArrayBuffer];

function refuse(what) {
  throw new TypeError(`JSON cannot hold ${what}`);
}

// `JSON.stringify` alone would write each of these as `null`, or as an object that is not the value.
function check(key, value) {
  if (typeof value === "bigint") return rawJSON(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) refuse(`the number \`${value}\``);
  if (value === null && this[key] instanceof Date) refuse("an invalid `Date`");
  if (value === null || typeof value !== "object") return value;
  if (typeof value.next === "function" && (Symbol.iterator in value || Symbol.asyncIterator in value)) {
    refuse("an iterator; make it an array with `[...iterator]`");
  }
  if (PLAIN.includes(getPrototypeOf(value))) return value;
  if (value instanceof Number || value instanceof BigInt) return check(key, value.valueOf());
  if (ArrayBuffer.isView(value)) {
    refuse(`a value of type \`${value[Symbol.toStringTag]}\`; make it an array with \`Array.from\``);
  }
  const hidesAll = Object.keys(value).length === 0 && value[Symbol.toStringTag];
  const opaque = OPAQUE.find((type) => value instanceof type)?.name ?? hidesAll;
  return opaque ? refuse(`a value of type \`${opaque}\``) : value;
}

// An integer is a number if that has its value, and is written with the same digits again.
function revive(_, value, { source }) {
  if (typeof value !== "number" || Number.isSafeInteger(value) || !/^-?\d+$/.test(source)) return value;
  const exact = BigInt(source);
  return String(value) === source && exact === BigInt(value) ? value : exact;
}

module.exports = {
  toJson: (value) => (value === undefined ? "null" : (stringify(value, check) ?? refuse(`a ${typeof value}`))),
  parseExactly: (text) => parse(text, revive),
};
