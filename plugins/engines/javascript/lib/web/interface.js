// What the web's classes have in common: how they show, and how they refuse a call.

const inspectKey = Symbol.for("nodejs.util.inspect.custom");

const nestedOptions = (options) => ({ ...options, depth: options.depth === null ? null : options.depth - 1 });

// Names the class, makes its members enumerable, and has `console.log` show the properties `shown`.
function expose(Class, shown) {
  for (const key of Object.getOwnPropertyNames(Class.prototype)) {
    if (key !== "constructor") Object.defineProperty(Class.prototype, key, { enumerable: true });
  }
  Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: Class.name, configurable: true });
  if (!shown) return;
  Class.prototype[inspectKey] = function (depth, options, inspect) {
    if (depth < 0) return this;
    const properties = Object.fromEntries(shown.map((key) => [key, this[key]]));
    return `${this.constructor.name} ${inspect(properties, nestedOptions(options))}`;
  };
}

function checkGiven(count, ...names) {
  if (count >= names.length) return;
  const subject = `${names.map((name) => `"${name}"`).join(" and ")} argument${names.length > 1 ? "s" : ""}`;
  throw require("engine/errors").coded(TypeError, "ERR_MISSING_ARGS", `The ${subject} must be specified`);
}

function checkOptions(options) {
  if (options === undefined || options === null || Object(options) === options) return options ?? {};
  throw require("engine/errors").invalidType("options", "of type object", options);
}

// The library passes this to the constructors that scripts may not call.
const permit = Symbol("permit");

function checkPermit(given) {
  if (given !== permit)
    throw require("engine/errors").coded(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
}

const wellFormed = (value) => `${value}`.toWellFormed();

module.exports = { checkGiven, checkOptions, checkPermit, expose, inspectKey, nestedOptions, permit, wellFormed };
