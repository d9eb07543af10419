// The assertions about what a function throws or a promise is rejected with.

const { checkType, coded, invalidType, invalidValue } = require("engine/errors");
const { AssertionError, raise } = require("node/assert/error");
const { isRegExp } = require("node/util/types");

const inspect = (value, options) => require("node/util/inspect").inspect(value, options);
const isThenable = (value) => typeof value?.then === "function" && typeof value.catch === "function";
const isErrorClass = (value) => Object.prototype.isPrototypeOf.call(Error, value);
const isInstance = (value, Class) => Class.prototype !== undefined && value instanceof Class;

// An outcome is `{ error }`, or undefined if nothing was thrown.
function outcomeOfCall(action) {
  checkType(action, "fn", "function");
  try {
    action();
  } catch (error) {
    return { error };
  }
}

async function outcomeOfPromise(source) {
  const isFunction = typeof source === "function";
  const promise = isFunction ? source() : source;
  if (!isThenable(promise)) {
    if (!isFunction) throw invalidType("promiseFn", "of type function or an instance of Promise", source);
    const got = invalidType("", "", promise).message.split("Received ")[1];
    const message = `Expected instance of Promise to be returned from the "promiseFn" function but got ${got}.`;
    throw coded(TypeError, "ERR_INVALID_RETURN_VALUE", message);
  }
  try {
    await promise;
  } catch (error) {
    return { error };
  }
}

// The functions whose names end in "Mismatch" say how an error is not the expected one, or give undefined.
function patternMismatch(text, pattern) {
  if (pattern.exec(text) !== null) return undefined;
  return `The input did not match the regular expression ${inspect(pattern)}. Input:\n\n${inspect(text)}\n`;
}

function classMismatch(error, Class) {
  const start = `The error is expected to be an instance of "${Class.name}". Received `;
  if (!(error instanceof Error)) return `${start}"${inspect(error, { depth: -1 })}"`;
  const name = error.constructor?.name || error.name;
  const received = name === Class.name ? "an error with identical name but a different prototype." : `"${name}"`;
  return start + received + (error.message ? `\n\nError message:\n\n${error.message}` : "");
}

function validatorMismatch(error, validate) {
  const result = validate.call({}, error);
  if (result === true) return undefined;
  const name = validate.name ? `"${validate.name}" ` : "";
  const caught = error instanceof Error ? `\n\nCaught error:\n\n${error}` : "";
  return `The ${name}validation function is expected to return "true". Received ${inspect(result)}${caught}`;
}

// Its name shows in the message.
class Comparison {}

function propertiesMismatch(error, expected) {
  const describe = (actual, wanted) =>
    new AssertionError({ actual, expected: wanted, operator: "deepStrictEqual" }).message;
  if (typeof error !== "object" || error === null) return describe(error, expected);
  const keys = Object.keys(expected).concat(expected instanceof Error ? ["name", "message"] : []);
  if (keys.length === 0) throw invalidValue("error", expected, "may not be an empty object");
  const { isStrictlyEqual } = require("node/util/equality");
  const fitsPattern = (key) =>
    typeof error[key] === "string" && isRegExp(expected[key]) && error[key].search(expected[key]) >= 0;
  if (keys.every((key) => fitsPattern(key) || (key in error && isStrictlyEqual(error[key], expected[key]))))
    return undefined;
  const [actual, wanted] = [new Comparison(), new Comparison()];
  for (const key of keys) {
    if (key in error) actual[key] = error[key];
    wanted[key] = fitsPattern(key) ? error[key] : expected[key];
  }
  return describe(actual, wanted);
}

function mismatch(error, expected) {
  if (isRegExp(expected)) return patternMismatch(String(error), expected);
  if (typeof expected !== "function") return propertiesMismatch(error, expected);
  if (isInstance(error, expected)) return undefined;
  return isErrorClass(expected) ? classMismatch(error, expected) : validatorMismatch(error, expected);
}

// A string in the place of the expected error is the assertion's message, which is often a mistake.
function checkUnambiguous(error, message) {
  let clash;
  if (error === message) clash = "error";
  else if (typeof error === "object" && error?.message === message) clash = "error message";
  else return;
  const text = `The "error/message" argument is ambiguous. The ${clash} "${message}" is identical to the message.`;
  throw coded(TypeError, "ERR_AMBIGUOUS_ARGUMENT", text);
}

function expectError(assertion, noun, outcome, expected, message) {
  if (typeof expected === "string" && message === undefined) {
    if (outcome) checkUnambiguous(outcome.error, expected);
    [expected, message] = [undefined, expected];
  } else if (expected !== undefined && typeof expected !== "object" && typeof expected !== "function") {
    throw invalidType("error", "of type function or an instance of Error, RegExp, or Object", expected);
  }
  const fields = { actual: outcome?.error, expected, operator: assertion.name, stackStartFn: assertion };
  if (!outcome) {
    raise(
      fields,
      `Missing expected ${noun}${expected?.name ? ` (${expected.name})` : ""}${message ? `: ${message}` : "."}`,
    );
  }
  const problem = expected ? mismatch(outcome.error, expected) : undefined;
  if (problem !== undefined) raise(fields, message, problem);
}

function isOfKind(error, expected) {
  if (isRegExp(expected)) return expected.exec(String(error)) !== null;
  if (typeof expected !== "function")
    throw invalidType("expected", "of type function or an instance of RegExp", expected);
  return isInstance(error, expected) || (!isErrorClass(expected) && expected.call({}, error) === true);
}

function expectNoError(assertion, noun, outcome, expected, message) {
  if (!outcome) return;
  const { error } = outcome;
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (expected && !isOfKind(error, expected)) throw error;
  const text = `Got unwanted ${noun}${message ? `: ${message}` : "."}\nActual message: "${error?.message}"`;
  raise({ actual: error, expected, operator: assertion.name, stackStartFn: assertion }, text);
}

function throws(action, expected, message) {
  expectError(throws, "exception", outcomeOfCall(action), expected, message);
}

async function rejects(source, expected, message) {
  expectError(rejects, "rejection", await outcomeOfPromise(source), expected, message);
}

function doesNotThrow(action, expected, message) {
  expectNoError(doesNotThrow, "exception", outcomeOfCall(action), expected, message);
}

async function doesNotReject(source, expected, message) {
  expectNoError(doesNotReject, "rejection", await outcomeOfPromise(source), expected, message);
}

module.exports = { doesNotReject, doesNotThrow, rejects, throws };
