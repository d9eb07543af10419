// Node's `util` module.

const { checkType, coded, invalidType } = require("engine/errors");

const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");

const markPromisified = (value) => Object.defineProperty(value, PROMISIFIED, { value, configurable: true });

function promisify(original) {
  checkType(original, "original", "function");
  if (original[PROMISIFIED])
    return markPromisified(checkType(original[PROMISIFIED], "util.promisify.custom", "function"));
  function promisified(...parameters) {
    return new Promise((resolve, reject) => {
      original.call(this, ...parameters, (error, value) => (error ? reject(error) : resolve(value)));
    });
  }
  Object.setPrototypeOf(promisified, Object.getPrototypeOf(original));
  return markPromisified(Object.defineProperties(promisified, Object.getOwnPropertyDescriptors(original)));
}
promisify.custom = PROMISIFIED;

function falsyRejection(reason) {
  return Object.assign(coded(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), { reason });
}

function callbackify(original) {
  checkType(original, "original", "function");
  const { nextTick } = require("engine/loop");
  function callbackified(...parameters) {
    const callback = checkType(parameters.pop(), "last argument", "function").bind(this);
    original.apply(this, parameters).then(
      (value) => nextTick(callback, null, value),
      (reason) => nextTick(callback, reason || falsyRejection(reason)),
    );
  }
  return Object.defineProperties(callbackified, {
    ...Object.getOwnPropertyDescriptors(original),
    length: { value: original.length + 1 },
    name: { value: `${original.name}Callbackified` },
  });
}

function inherits(Child, Parent) {
  if (Child === undefined || Child === null) throw invalidType("ctor", "of type function", Child);
  if (Parent === undefined || Parent === null) throw invalidType("superCtor", "of type function", Parent);
  if (Parent.prototype === undefined) throw invalidType("superCtor.prototype", "of type object", undefined);
  Object.defineProperty(Child, "super_", { value: Parent, writable: true, configurable: true });
  Object.setPrototypeOf(Child.prototype, Parent.prototype);
}

// A warning is given once for each code, or, without a code, once for each function.
const warnedOf = new Set();

function deprecate(original, message, code) {
  if (code !== undefined) checkType(code, "code", "string");
  function deprecated(...parameters) {
    const process = require("node/process");
    if (!process.noDeprecation && !warnedOf.has(code ?? deprecated)) {
      warnedOf.add(code ?? deprecated);
      process.emitWarning(message, "DeprecationWarning", code);
    }
    return new.target ? Reflect.construct(original, parameters, new.target) : original.apply(this, parameters);
  }
  if (original.prototype) deprecated.prototype = original.prototype;
  Object.defineProperty(deprecated, "length", { value: original.length });
  return Object.setPrototypeOf(deprecated, original);
}

function isDebugged(section) {
  const sections = require("node/process").env.NODE_DEBUG;
  if (!sections) return false;
  const pattern = sections.split(",").map((name) => name.split("*").map(RegExp.escape).join(".*"));
  return new RegExp(`^(?:${pattern.join("|")})$`, "i").test(section);
}

function debuglog(section, onFirstUse) {
  const log = (...values) => {
    if (!isDebugged(section)) return;
    const { pid, stderr } = require("node/process");
    stderr.write(`${section.toUpperCase()} ${pid}: ${require("node/util/format").format(...values)}\n`);
  };
  let isUsed = false;
  const logger = (...values) => {
    if (!isUsed && typeof onFirstUse === "function") onFirstUse(log);
    isUsed = true;
    log(...values);
  };
  const enabled = { get: () => isDebugged(section), enumerable: true, configurable: true };
  Object.defineProperty(log, "enabled", enabled);
  return Object.defineProperty(logger, "enabled", enabled);
}

async function aborted(signal, resource) {
  if (typeof signal?.aborted !== "boolean") throw invalidType("signal", "an instance of AbortSignal", signal);
  if (Object(resource) !== resource) throw invalidType("resource", "of type object", resource);
  if (!signal.aborted) return new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
}

function _extend(target, source) {
  if (typeof source !== "object" || source === null) return target;
  for (const key of Object.keys(source).reverse()) target[key] = source[key];
  return target;
}

const types = () => require("node/util/types");

module.exports = {
  _extend,
  aborted,
  callbackify,
  debug: debuglog,
  debuglog,
  deprecate,
  inherits,
  isArray: Array.isArray,
  isBoolean: (value) => typeof value === "boolean",
  isBuffer: (value) => require("node/buffer").Buffer.isBuffer(value),
  isDate: (value) => types().isDate(value),
  isDeepStrictEqual: (left, right) => require("node/util/equality").isStrictlyEqual(left, right),
  isError: (value) => types().isNativeError(value) || value instanceof Error,
  isFunction: (value) => typeof value === "function",
  isNull: (value) => value === null,
  isNullOrUndefined: (value) => value === null || value === undefined,
  isNumber: (value) => typeof value === "number",
  isObject: (value) => typeof value === "object" && value !== null,
  isPrimitive: (value) => Object(value) !== value,
  isRegExp: (value) => types().isRegExp(value),
  isString: (value) => typeof value === "string",
  isSymbol: (value) => typeof value === "symbol",
  isUndefined: (value) => value === undefined,
  parseArgs: (config) => require("node/util/parse-args")(config),
  parseEnv: (content) => require("node/util/parse-env")(content),
  promisify,
  stripVTControlCharacters: (text) =>
    require("node/util/width").stripControlSequences(checkType(text, "str", "string")),
  styleText: (format, text, options) => require("node/util/style-text").styleText(format, text, options),
  toUSVString: (value) => `${value}`.toWellFormed(),
};

function exportLazily(name, load) {
  const set = (value) => Object.defineProperty(module.exports, name, { value, writable: true });
  Object.defineProperty(module.exports, name, { get: load, set, enumerable: true, configurable: true });
}

exportLazily("format", () => require("node/util/format").format);
exportLazily("formatWithOptions", () => require("node/util/format").formatWithOptions);
exportLazily("inspect", () => require("node/util/inspect").inspect);
exportLazily("TextDecoder", () => require("web/encoding").TextDecoder);
exportLazily("TextEncoder", () => require("web/encoding").TextEncoder);
exportLazily("types", types);
