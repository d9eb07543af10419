// Node's `assert` module.

const { coded, invalidType, unavailable } = require("engine/errors");
const { AssertionError, raise } = require("node/assert/error");

const inspect = (value) => require("node/util/inspect").inspect(value);

function checkTruthy(assertion, parameters) {
  const [value, message] = parameters;
  if (value) return;
  const call = message === undefined || message === null ? require("node/assert/source")(assertion) : undefined;
  let fallback = call && `The expression evaluated to a falsy value:\n\n  ${call}\n`;
  if (parameters.length === 0) fallback = "No value argument passed to `assert.ok()`";
  raise({ actual: value, expected: true, operator: "==", stackStartFn: assertion }, message, fallback);
}

function ok(...parameters) {
  checkTruthy(ok, parameters);
}

function strict(...parameters) {
  checkTruthy(strict, parameters);
}

// The old form, `fail(actual, expected, message, operator)`, works too.
function fail(...parameters) {
  if (parameters.length <= 1) raise({ operator: "fail", stackStartFn: fail }, parameters[0], "Failed");
  const [actual, expected, message, operator = parameters.length === 2 ? "!=" : "fail"] = parameters;
  raise({ actual, expected, operator, stackStartFn: fail }, message);
}

function ifError(value) {
  if (value === undefined || value === null) return;
  const hasMessage = typeof value === "object" && typeof value.message === "string";
  const text = hasMessage ? value.message || value.constructor?.name : inspect(value);
  const fields = { actual: value, expected: null, operator: "ifError", stackStartFn: ifError };
  raise(fields, `ifError got unwanted exception: ${text}`);
}

function addComparison(name, holds, operator = name) {
  function assertion(actual, expected, message) {
    if (arguments.length < 2) {
      throw coded(TypeError, "ERR_MISSING_ARGS", 'The "actual" and "expected" arguments must be specified');
    }
    if (!holds(actual, expected)) raise({ actual, expected, operator, stackStartFn: assertion }, message);
  }
  ok[name] = Object.defineProperty(assertion, "name", { value: name });
}

function checkMatch(assertion, text, pattern, message) {
  if (!require("node/util/types").isRegExp(pattern)) throw invalidType("regexp", "an instance of RegExp", pattern);
  const fields = { actual: text, expected: pattern, operator: assertion.name, stackStartFn: assertion };
  if (typeof text !== "string") {
    raise(
      fields,
      message,
      `The "string" argument must be of type string. Received type ${typeof text} (${inspect(text)})`,
    );
  }
  const matches = pattern.exec(text) !== null;
  if (matches === (assertion === match)) return;
  const problem = matches ? "was expected to not match" : "did not match";
  raise(
    fields,
    message,
    `The input ${problem} the regular expression ${inspect(pattern)}. Input:\n\n${inspect(text)}\n`,
  );
}

function match(text, pattern, message) {
  checkMatch(match, text, pattern, message);
}

function doesNotMatch(text, pattern, message) {
  checkMatch(doesNotMatch, text, pattern, message);
}

const deeply = (test) => (actual, expected) => require("node/util/equality")[test](actual, expected);
const not = (holds) => (actual, expected) => !holds(actual, expected);
const isEqual = (actual, expected) => actual == expected || Object.is(actual, expected);

addComparison("equal", isEqual, "==");
addComparison("notEqual", not(isEqual), "!=");
addComparison("strictEqual", Object.is);
addComparison("notStrictEqual", not(Object.is));
addComparison("deepEqual", deeply("isLooselyEqual"));
addComparison("notDeepEqual", not(deeply("isLooselyEqual")));
addComparison("deepStrictEqual", deeply("isStrictlyEqual"));
addComparison("notDeepStrictEqual", not(deeply("isStrictlyEqual")));
addComparison("partialDeepStrictEqual", deeply("isPartiallyEqual"));

// The engine makes no stubs for a module that is a function.
for (const name of ["Assert", "CallTracker"]) {
  ok[name] = function () {
    throw unavailable(`\`assert.${name}\``);
  };
}

Object.assign(ok, { AssertionError, doesNotMatch, fail, ifError, match, ok, strict }, require("node/assert/thrown"));
Object.assign(strict, ok, {
  equal: ok.strictEqual,
  notEqual: ok.notStrictEqual,
  deepEqual: ok.deepStrictEqual,
  notDeepEqual: ok.notDeepStrictEqual,
});

module.exports = ok;
