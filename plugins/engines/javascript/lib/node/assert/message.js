// The messages of failed comparisons.

const { inspect } = require("node/util/inspect");

const LONGEST_INLINE_PAIR = 12;
const LINE_WIDTH = 80;
const MOST_LINES = 50;
const LEGEND = "+ actual - expected";

const HEADINGS = {
  __proto__: null,
  strictEqual: "Expected values to be strictly equal:",
  deepStrictEqual: "Expected values to be strictly deep-equal:",
  partialDeepStrictEqual: "Expected values to be partially and strictly deep-equal:",
};

const isObject = (value) => typeof value === "object" && value !== null;
const shorten = (text, most, kept = most - 3) => (text.length > most ? `${text.slice(0, kept)}...` : text);

function show(value) {
  const options = { compact: false, customInspect: false, depth: 1000, maxArrayLength: Infinity };
  return inspect(value, { ...options, showHidden: false, showProxy: false, sorted: true, getters: true });
}

// The stacks of two errors always differ, and say nothing of why the errors do.
function withoutStack(error) {
  const copy = Object.assign(Object.create(Object.getPrototypeOf(error)), error);
  Object.defineProperties(copy, { message: { value: error.message }, stack: { value: "" } });
  if (!Object.hasOwn(error, "cause")) return copy;
  const cause = error.cause instanceof Error ? withoutStack(error.cause) : error.cause;
  return Object.defineProperty(copy, "cause", { value: cause });
}

function oneLineDifference(actual, expected, left, right) {
  const quotes = [actual, expected].filter((value) => typeof value === "string").length * 2;
  const length = left.length + right.length;
  if (length - quotes <= LONGEST_INLINE_PAIR && (actual !== 0 || expected !== 0)) return `\n${left} !== ${right}`;
  const column = length <= LINE_WIDTH ? left.split("").findIndex((unit, index) => unit !== right[index]) : -1;
  return `${LEGEND}\n\n+ ${left}\n- ${right}${column > 2 ? `\n${" ".repeat(column + 2)}^` : ""}`;
}

function difference(actual, expected, operator, customHeading) {
  const [left, right] = [show(actual), show(expected)];
  const areReferences = typeof actual === typeof expected && Object(actual) === actual && Object(expected) === expected;
  const byReference = operator === "strictEqual" && areReferences;
  const heading =
    customHeading || (byReference ? 'Expected "actual" to be reference-equal to "expected":' : HEADINGS[operator]);
  if (!left.includes("\n") && !right.includes("\n") && !(isObject(actual) && isObject(expected))) {
    return `${heading}\n${oneLineDifference(actual, expected, left, right)}\n`;
  }
  const lines = left.split("\n");
  if (left === right) {
    const text =
      lines.length > MOST_LINES ? `\n... Skipped lines\n${lines.slice(0, MOST_LINES).join("\n")}\n...}` : `\n${left}`;
    return `${customHeading || "Values have same structure but are not reference-equal:"}\n${text}\n`;
  }
  const { text, hasSkipped } = require("node/assert/diff")(lines, right.split("\n"), isObject(actual));
  return `${heading}\n${LEGEND}${hasSkipped ? "\n... Skipped lines" : ""}\n\n${text}\n`;
}

function sameness(actual, operator) {
  let heading = 'Expected "actual" not to be strictly deep-equal to:';
  if (operator === "notStrictEqual") {
    const byReference = Object(actual) === actual;
    heading = `Expected "actual" ${byReference ? 'not to be reference-equal to "expected"' : "to be strictly unequal to"}:`;
  }
  const lines = show(actual).split("\n");
  if (lines.length === 1) return `${heading}${lines[0].length > 5 ? "\n\n" : " "}${lines[0]}`;
  return `${heading}\n\n${(lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 4), "..."] : lines).join("\n")}\n`;
}

function looseComparison(actual, expected, operator) {
  const [whole, otherWhole] = [show(actual), show(expected)];
  if (operator === "notDeepEqual" && whole === otherWhole) {
    return shorten(`Expected "actual" not to be loosely deep-equal to:\n\n${whole}`, 1024);
  }
  const [left, right] = [shorten(whole, 512), shorten(otherWhole, 512)];
  if (operator !== "deepEqual" && operator !== "notDeepEqual") return `${left} ${operator} ${right}`;
  const not = operator === "deepEqual" ? "" : "not ";
  return `Expected values ${not}to be loosely deep-equal:\n\n${left}\n\nshould ${not}loosely deep-equal\n\n${right}`;
}

// A message of the caller's takes the place of the heading of a difference, and of all of any other message.
function messageOf({ actual, expected, operator, message }) {
  if (message !== undefined && message !== null) {
    return operator in HEADINGS ? difference(actual, expected, operator, message) : String(message);
  }
  if (actual instanceof Error && expected instanceof Error) [actual, expected] = [actual, expected].map(withoutStack);
  if (operator in HEADINGS) return difference(actual, expected, operator);
  if (operator === "notStrictEqual" || operator === "notDeepStrictEqual") return sameness(actual, operator);
  return looseComparison(actual, expected, operator);
}

module.exports = messageOf;
