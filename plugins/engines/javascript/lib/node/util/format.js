// `util.format`, with which the console writes too.

const { defaults, plainText } = require("node/util/inspect/plain");

function inspect(value, options) {
  const text = options === undefined ? plainText(value) : undefined;
  return text ?? require("node/util/inspect").inspect(value, options ?? defaults);
}

function hasOwnConversion(value) {
  const { isBuiltInPrototype } = require("node/util/inspect/shapes");
  const object = native.proxyParts(value)?.[0] ?? value;
  const keys = ["toString", Symbol.toPrimitive].filter((key) => typeof object[key] === "function");
  for (let link = object; link !== null; link = Object.getPrototypeOf(link)) {
    if (keys.some((key) => Object.hasOwn(link, key))) return link === object || !isBuiltInPrototype(link);
  }
  return false;
}

function asNumber(number, options) {
  const { numberText } = require("node/util/inspect/primitives");
  return numberText(number, options?.numericSeparator ?? defaults.numericSeparator);
}

function asString(value, options) {
  if (typeof value === "number" || typeof value === "bigint") return asNumber(value, options);
  if (typeof value !== "object" || value === null || hasOwnConversion(value)) return String(value);
  return inspect(value, { ...options, depth: 0, colors: false, compact: 3 });
}

function asJson(value) {
  try {
    return `${JSON.stringify(value)}`;
  } catch (error) {
    if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
    throw error;
  }
}

function numeric(convert, keepsBigInt) {
  return (value, options) => {
    if (typeof value === "symbol") return "NaN";
    return asNumber(keepsBigInt && typeof value === "bigint" ? value : convert(value), options);
  };
}

const SPECIFIERS = {
  __proto__: null,
  s: asString,
  d: numeric(Number, true),
  i: numeric(parseInt, true),
  f: numeric(parseFloat, false),
  j: asJson,
  o: (value, options) => inspect(value, { ...options, showHidden: true, showProxy: true, depth: 4 }),
  O: inspect,
  c: () => "",
};

function formatValues(values, options) {
  let next = 0;
  let text = "";
  if (typeof values[0] === "string") {
    text = values[next++];
    if (values.length > 1 && text.includes("%")) {
      text = text.replace(/%([^])/g, (specifier, letter) => {
        if (letter === "%") return "%";
        return letter in SPECIFIERS && next < values.length ? SPECIFIERS[letter](values[next++], options) : specifier;
      });
    }
  }
  for (; next < values.length; next++) {
    if (next > 0) text += " ";
    text += typeof values[next] === "string" ? values[next] : inspect(values[next], options);
  }
  return text;
}

function format(...values) {
  return formatValues(values, undefined);
}

function formatWithOptions(options, ...values) {
  if (Object(options) !== options) require("engine/errors").checkType(options, "inspectOptions", "object");
  return formatValues(values, Object.keys(options).length > 0 ? options : undefined);
}

module.exports = { format, formatWithOptions };
