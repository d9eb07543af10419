// How numbers, strings, the other primitives and property keys are written.

const { IDENTIFIER, NEEDS_CARE } = require("node/util/inspect/plain");

const ESCAPED = /[\0-\x1f\\\x7f-\x9f\ud800-\udfff]/gu;
const SHORT_ESCAPES = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\" };
const LONGEST_UNSPLIT_STRING = 16;

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function escapeCharacter(character) {
  const digits = character.charCodeAt(0).toString(16);
  if (digits.length === 4) return `\\u${digits}`;
  return SHORT_ESCAPES[character] ?? `\\x${digits.toUpperCase().padStart(2, "0")}`;
}

const escape = (text) => text.replace(ESCAPED, escapeCharacter);
const escapeWithQuotes = (text) => escape(text).replaceAll("'", "\\'");

// Takes the first kind of quotation mark that needs no escapes.
function quote(text) {
  if (!NEEDS_CARE.test(text)) return `'${text}'`;
  if (text.includes("'")) {
    if (!text.includes('"')) return `"${escape(text)}"`;
    if (!text.includes("`") && !text.includes("${")) return `\`${escape(text)}\``;
  }
  return `'${escapeWithQuotes(text)}'`;
}

function separateThousands(text) {
  const parts = /^(-?)(\d+)(?:\.(\d+))?$/.exec(text);
  if (!parts) return text;
  const [, sign, whole, fraction] = parts;
  const head = whole.length % 3 || 3;
  const grouped = sign + whole.slice(0, head) + whole.slice(head).replace(/.../g, "_$&");
  return fraction ? `${grouped}.${fraction.replace(/...(?!$)/g, "$&_")}` : grouped;
}

// Takes a number or a BigInt.
function numberText(number, hasSeparators) {
  const digits = number === 0 && 1 / number < 0 ? "-0" : `${number}`;
  const text = hasSeparators ? separateThousands(digits) : digits;
  return typeof number === "bigint" ? `${text}n` : text;
}

function stringText(printer, whole) {
  const { breakLength, compact, maxStringLength } = printer.options;
  const text = whole.slice(0, maxStringLength ?? Infinity);
  const rest = text.length < whole.length ? `... ${plural(whole.length - text.length, "more character")}` : "";
  const fits = text.length <= LONGEST_UNSPLIT_STRING || !(text.length > breakLength - printer.indentation - 4);
  if (fits || compact === true) return printer.style(quote(text), "string") + rest;
  const lines = text.match(/[^\n]*\n|[^\n]+/g).map((line) => printer.style(quote(line), "string"));
  return lines.join(` +${printer.lineBreak()}  `) + rest;
}

function primitiveText(printer, value) {
  const type = typeof value;
  if (type === "number" || type === "bigint") {
    return printer.style(numberText(value, printer.options.numericSeparator), type);
  }
  return type === "string" ? stringText(printer, value) : printer.style(String(value), value === null ? "null" : type);
}

function keyText(printer, key, isEnumerable) {
  if (typeof key === "symbol") return `[${printer.style(escapeWithQuotes(key.toString()), "symbol")}]`;
  if (key === "__proto__") return "['__proto__']";
  if (!isEnumerable) return `[${escapeWithQuotes(key)}]`;
  return IDENTIFIER.test(key) ? printer.style(key, "name") : printer.style(quote(key), "string");
}

module.exports = { keyText, numberText, plural, primitiveText };
