// Calls of host functions: how arguments go out, and how replies and errors come back.

const { toJson } = require("engine/json");

// A script may replace this.
const { parse } = JSON;

// The errors of host functions that a session gets as a built-in class.
const asBuiltIn = new WeakSet();

class HostError extends Error {
  name = "HostError";

  static [Symbol.hasInstance](value) {
    return Object.prototype.isPrototypeOf.call(this.prototype, value) || (this === HostError && asBuiltIn.has(value));
  }
}

// By the names of Python's.
const NEAREST = {
  __proto__: null,
  IndexError: RangeError,
  NameError: ReferenceError,
  OverflowError: RangeError,
  SyntaxError,
  TypeError,
  ValueError: RangeError,
};

// Returns the argument of a call as JSON, and whether that is an array of the arguments.
function pack(args) {
  const argument = args.length > 1 ? args : args[0];
  return [native.hasRichValues() ? require("engine/rich").write(argument) : toJson(argument), args.length !== 1];
}

// `reply` is an array with the value, the text of an error, or the JSON of a structured one as `details`.
function unpack(reply) {
  if (typeof reply === "string") throw new HostError(reply);
  if (reply.details === undefined) return reply[0];
  const details = parse(reply.details);
  if (details.stop) native.stop();
  if (!NEAREST[details.class]) throw new HostError(details.text);
  const error = new NEAREST[details.class](details.message);
  asBuiltIn.add(error);
  throw error;
}

const call = (name, ...args) => unpack(native.callHost(name, ...pack(args)));

// A session puts its own in `current`.
const functions = { current: undefined };
const hostFunctions = () => functions.current?.slice() ?? parse(native.hostFunctions() || "[]");

module.exports = { HostError, call, functions, hostFunctions, pack, unpack };
