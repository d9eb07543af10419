// `toLocaleString`, `localeCompare` and the other methods of built-in values that follow a locale.

const { Options, unsupported } = require("intl/options");

const MOST_CACHED = 64;
const { getTime } = Date.prototype;
const { valueOf: numberOf } = Number.prototype;
const { valueOf: bigintOf } = BigInt.prototype;

// Gives nothing for arguments that could mean something else the next time.
function keyOf(locales, options) {
  if (Array.isArray(locales) && locales.every((tag) => typeof tag === "string")) locales = JSON.stringify(locales);
  else if (typeof locales === "string") locales = `=${locales}`;
  else if (locales !== undefined) return;
  let key = locales ?? "";
  if (options === undefined) return key;
  if (options === null || Object.getPrototypeOf(options) !== Object.prototype) return;
  for (const name in options) {
    const value = options[name];
    if (typeof value === "object" || typeof value === "function") return;
    key += `\n${name} ${typeof value} ${value}`;
  }
  return key;
}

// These methods are called in loops and sorts, and making a formatter takes far longer than using it.
function cached(caller, make) {
  const cache = new Map();
  return (locales, options) => {
    const key = keyOf(locales, options);
    let made = cache.get(key);
    if (made) return made;
    made = make(locales, new Options(options, caller));
    if (cache.size === MOST_CACHED) cache.clear();
    if (key !== undefined) cache.set(key, made);
    return made;
  };
}

function numberMethod(type, valueOf) {
  const formatter = cached(`${type}.prototype.toLocaleString`, (locales, options) => {
    return new (require("intl/numbers/formatter"))(locales, options);
  });
  return (self, locales, options) => formatter(locales, options).format(valueOf.call(self));
}

function dateMethod(name, kind) {
  const formatter = cached(`Date.prototype.${name}`, (locales, options) => {
    return new (require("intl/dates/formatter"))(locales, options, kind);
  });
  return (self, locales, options) => {
    const time = getTime.call(self);
    return Number.isNaN(time) ? "Invalid Date" : formatter(locales, options).format(time);
  };
}

const joining = new Set();

function array(self, locales, options) {
  if (self === undefined || self === null) throw new TypeError("Cannot convert undefined or null to object");
  if (joining.has(self)) return "";
  joining.add(self);
  try {
    const show = (item) => (item === undefined || item === null ? "" : `${item.toLocaleString(locales, options)}`);
    return Array.from({ length: self.length }, (_, index) => show(self[index])).join();
  } finally {
    joining.delete(self);
  }
}

function textOf(self, method) {
  if (self === undefined || self === null)
    throw new TypeError(`String.prototype.${method} called on null or undefined`);
  return `${self}`;
}

const collation = cached("String.prototype.localeCompare", (locales, options) => {
  return require("intl/collation")(locales, options).compare;
});
let compareByDefault;

function compare(self, other, locales, options) {
  if (typeof self !== "string") self = textOf(self, "localeCompare");
  if (locales !== undefined || options !== undefined) return collation(locales, options)(self, `${other}`);
  return (compareByDefault ??= collation())(self, `${other}`);
}

function languageOf(locales) {
  return locales === undefined ? "en" : require("intl/locales").getCanonicalLocales(locales)[0]?.split("-")[0];
}

const isTurkic = (language) => language === "tr" || language === "az";

function upper(self, locales) {
  const text = textOf(self, "toLocaleUpperCase");
  const language = languageOf(locales);
  if ((language === "el" && /\p{Script=Greek}/u.test(text)) || (language === "lt" && text.includes("\u0307"))) {
    throw unsupported(`The upper case of the locale "${language}"`);
  }
  return (isTurkic(language) ? text.replaceAll("i", "İ") : text).toUpperCase();
}

function lower(self, locales) {
  const text = textOf(self, "toLocaleLowerCase");
  const language = languageOf(locales);
  if (language === "lt" && /[ÌÍĨ]|[IJĮ]\p{M}/u.test(text)) throw unsupported('The lower case of the locale "lt"');
  return (isTurkic(language) ? text.replace(/İ|I\u0307/g, "i").replaceAll("I", "ı") : text).toLowerCase();
}

module.exports = {
  number: numberMethod("Number", numberOf),
  bigint: numberMethod("BigInt", bigintOf),
  date: dateMethod("toLocaleString", "both"),
  dateOnly: dateMethod("toLocaleDateString", "date"),
  timeOnly: dateMethod("toLocaleTimeString", "time"),
  array,
  compare,
  upper,
  lower,
};
