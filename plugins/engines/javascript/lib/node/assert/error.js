// `assert.AssertionError`.

const CODE = "ERR_ASSERTION";
const LONGEST_STRING = 512;
const MOST_LINES = 10;

function abridge(value) {
  if (typeof value !== "string") return value;
  const lines = value.split("\n", MOST_LINES + 1);
  if (lines.length > MOST_LINES) return `${lines.slice(0, MOST_LINES).join("\n")}\n...`;
  return value.length > LONGEST_STRING ? `${value.slice(0, LONGEST_STRING)}...` : value;
}

class AssertionError extends Error {
  constructor(options) {
    require("engine/errors").checkType(options, "options", "object");
    const { actual, expected, operator, message, stackStartFn, diff = "simple" } = options;
    if (diff !== "simple") throw require("engine/errors").unavailable("The `diff` option of `AssertionError`");
    super(require("node/assert/message")(options));
    Object.assign(this, { generatedMessage: !message, code: CODE, actual, expected, operator, diff });
    // The stack shows the code beside the name.
    Object.defineProperty(this, "name", { value: `AssertionError [${CODE}]`, writable: true, configurable: true });
    Error.captureStackTrace(this, stackStartFn ?? new.target);
    this.stack = String(this.stack);
    this.name = "AssertionError";
  }

  toString() {
    return `${this.name} [${this.code}]: ${this.message}`;
  }

  // The message shows the values already, so they are kept short.
  [Symbol.for("nodejs.util.inspect.custom")](depth, options, inspect) {
    const { actual, expected } = this;
    Object.assign(this, { actual: abridge(actual), expected: abridge(expected) });
    try {
      return inspect(this, { ...options, customInspect: false, depth: 0 });
    } finally {
      Object.assign(this, { actual, expected });
    }
  }
}

// Throws for a failed assertion. If the caller gave no message, `fallback` is it, or one is made from the values.
function raise(fields, message, fallback) {
  if (message instanceof Error) throw message;
  const error = new AssertionError({ ...fields, message: message ?? fallback });
  error.generatedMessage = !message;
  throw error;
}

module.exports = { AssertionError, raise };
