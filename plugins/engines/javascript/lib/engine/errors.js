// Errors with the codes that Node gives them, and the checks of arguments that throw those.

const show = (value) => require("node/util/inspect").inspect(value, { depth: -1 });

function coded(Type, code, message) {
  return Object.assign(new Type(message), { code });
}

function received(value) {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object")
    return value.constructor?.name ? `an instance of ${value.constructor.name}` : show(value);
  return `type ${typeof value} (${show(typeof value === "string" && value.length > 28 ? `${value.slice(0, 25)}...` : value)})`;
}

const kindOf = (name) => (name.includes(".") ? "property" : "argument");

// `expected` is such as "of type string" or "an instance of Buffer".
function invalidType(name, expected, value) {
  const message = `The "${name}" ${kindOf(name)} must be ${expected}. Received ${received(value)}`;
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

function invalidValue(name, value, reason = "is invalid") {
  return coded(TypeError, "ERR_INVALID_ARG_VALUE", `The ${kindOf(name)} '${name}' ${reason}. Received ${show(value)}`);
}

function outOfRange(name, range, value) {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${show(value)}`;
  return coded(RangeError, "ERR_OUT_OF_RANGE", message);
}

// For what Node has and the engine lacks. `what` is such as "`fs.watch`".
function unavailable(what) {
  return coded(Error, "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM", `${what} is not available in wexec`);
}

function aborted(signal) {
  const error = new Error("The operation was aborted", { cause: signal?.reason });
  return Object.assign(error, { code: "ABORT_ERR", name: "AbortError" });
}

// `type` is a result of `typeof`.
function checkType(value, name, type) {
  if (typeof value !== type || value === null) throw invalidType(name, `of type ${type}`, value);
  return value;
}

function checkInteger(value, name, min = Number.MIN_SAFE_INTEGER, max = Number.MAX_SAFE_INTEGER) {
  if (!Number.isInteger(checkType(value, name, "number"))) throw outOfRange(name, "an integer", value);
  if (value < min || value > max) throw outOfRange(name, `>= ${min} && <= ${max}`, value);
  return value;
}

module.exports = { aborted, checkInteger, checkType, coded, invalidType, invalidValue, outOfRange, unavailable };
