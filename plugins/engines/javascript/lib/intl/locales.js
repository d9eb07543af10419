// Chooses a locale from those that a script asks for, and loads its data.

const { Options, unsupported } = require("intl/options");

// The language's own data is that of the first region. The others have data in Node that is not packed here.
const REGIONS = {
  en:
    "US 001 150 AE AG AI AS AT BB BE BI BM BS BW BZ CC CH CK CM CX CY CZ DE DG DK DM EE ER ES FI FJ FK FM FR GD GE " +
    "GG GH GI GM GS GU GY HK HU ID IL IM IO IT JE JM JP KE KI KN KY LC LR LS LT LV MG MH MO MP MS MT MU MV MW MY " +
    "NA NF NG NL NO NR NU PG PH PK PL PN PR PT PW RO RW SB SC SD SE SH SI SK SL SS SX SZ TC TK TO TT TV TZ UA UG " +
    "UM VC VG VI VU WS ZM ZW",
  fr:
    "FR BF BI BJ BL CD CF CG CI CM DJ DZ GA GF GN GP GQ HT KM LU MA MC MF MG ML MQ MR MU NC NE PF PM RE RW SC SN " +
    "SY TD TG TN VU WF YT",
  es: "ES BO BR BZ CL CR CU DO EA EC GQ GT HN IC NI PA PE PH PR PY SV UY VE",
  pt: "BR AO CH CV GQ GW LU MO MZ ST TL",
  cs: "CZ",
  da: "DK GL",
  de: "DE BE IT LI LU",
  fi: "FI",
  hi: "IN",
  id: "ID",
  it: "IT CH SM VA",
  ja: "JP",
  ko: "KR CN KP",
  nb: "",
  nl: "NL AW BQ CW SR SX",
  no: "NO",
  pl: "PL",
  ru: "RU BY KG KZ MD UA",
  sv: "SE AX FI",
  tr: "TR CY",
  uk: "UA",
  vi: "VN",
  zh: "CN HK MO MY SG",
};
const CHINESE = { "zh-Hans": "zh", "zh-Hans-CN": "zh", "zh-Hant": "zh-TW", "zh-Hant-TW": "zh-TW" };

const topics = new Map();

// `tag` is that of a packed locale. A region's entry has only what differs from its language's.
function load(tag, name) {
  const key = `intl/${tag}/${name}`;
  if (!topics.has(key)) {
    const own = native.packedJson(key);
    topics.set(key, tag.includes("-") ? { ...load(tag.split("-")[0], name), ...own } : own);
  }
  return topics.get(key);
}

function canonical(tag) {
  // The usual tags need no tables.
  if (/^en(-US|-GB)?$/.test(tag)) return tag;
  // ICU4X refuses long names of languages, and scripts often pass "default".
  const [, long, rest] = /^([a-z]{5,8})(-.*)?$/i.exec(tag) ?? [];
  const result = tag.includes("_") ? undefined : native.canonicalLocale(long ? `und${rest ?? ""}` : tag);
  if (!result) throw new RangeError("Incorrect locale information provided");
  return long ? long.toLowerCase() + result.slice(3) : result;
}

function getCanonicalLocales(locales) {
  if (locales === undefined) return [];
  if (locales === null) throw new TypeError("Cannot convert undefined or null to object");
  const isOne = typeof locales === "string" || locales[Symbol.toStringTag] === "Intl.Locale";
  const tags = new Set();
  Array.prototype.forEach.call(isOne ? [locales] : locales, (tag) => {
    if (typeof tag !== "string" && Object(tag) !== tag) throw new TypeError("Language ID should be string or object.");
    tags.add(canonical(`${tag}`));
  });
  return [...tags];
}

// Takes a canonical tag apart. `keywords` are those after `-u-`, and `others` is the rest of the extensions.
function parse(tag) {
  const parts = /^([a-z]+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3})\b)?((?:-\w{4,8})*)(.*?)(-x-.*)?$/.exec(tag);
  const [, language, script, region, variants, extensions, privateUse = ""] = parts;
  const keywords = {};
  const others = extensions.replace(/-u((?:-\w{2,8})+)/, (_, list) => {
    for (const [, key, value] of list.matchAll(/-(\w\w)\b((?:-\w{3,8})*)/g)) keywords[key] = value.slice(1);
    return "";
  });
  return { language, script, region, variants, keywords, others: others + privateUse };
}

function withKeywords(base, keywords) {
  const keys = Object.keys(keywords).filter((key) => keywords[key] !== undefined);
  const items = keys.sort().map((key) => (keywords[key] ? `${key}-${keywords[key]}` : key));
  return items.length ? `${base}-u-${items.join("-")}` : base;
}

// Gives the name that Node reports and the packed locale, which is missing if Node has data that the engine lacks.
// Gives nothing for a language that Node does not know either.
function match({ language, script, region, keywords }, ignoresRegion) {
  if (keywords.va) return {};
  if (!Object.hasOwn(REGIONS, language)) {
    return language !== "und" && load("en", "display-names")[`language ${language}`] ? {} : undefined;
  }
  const name = [language, script, region].filter(Boolean).join("-");
  const general = { name: language, data: language === "no" ? "nb" : language };
  if (script) return language === "zh" ? { name, data: CHINESE[name] } : language === "hi" ? {} : general;
  if (!region) return general;
  if (REGIONS[language].startsWith(region)) return { name, data: general.data };
  if (native.packedJson("intl/locales").includes(name)) return { name, data: name };
  return REGIONS[language].includes(region) && (!ignoresRegion || language === "zh") ? {} : general;
}

// `name` is for `resolvedOptions`, and `data` is for `load`.
function resolve(locales, options, ignoresRegion) {
  const tags = getCanonicalLocales(locales);
  options.choice("localeMatcher", ["lookup", "best fit"]);
  for (const tag of tags) {
    const parts = parse(tag);
    const found = match(parts, ignoresRegion);
    if (!found) continue;
    if (!found.data) throw unsupported(`The locale "${tag}"`);
    return { ...found, language: parts.language, asked: parts.keywords, kept: {} };
  }
  return { name: "en-US", data: "en", language: "en", asked: {}, kept: {}, isDefault: true };
}

// An option wins over the tag's keyword, which then stays in the locale's name only if they agree.
function keyword(locale, key, option) {
  const asked = locale.asked[key];
  if (option === undefined || option === asked) locale.kept[key] = asked;
  return option ?? asked;
}

function checkDigits(locale, options) {
  const system = keyword(locale, "nu", options.keyword("numberingSystem"));
  if (system && system !== "latn") throw unsupported(`The numbering system "${system}"`);
}

const nameOf = (locale, name = locale.name) => withKeywords(name, locale.kept);

// Gives a class what all of `Intl`'s have. The three oldest can be called without `new`.
function publish(Class, { isCallable, ignoresRegion } = {}) {
  const { name, prototype } = Class;
  function Public(locales = undefined, options = undefined) {
    if (!new.target && !isCallable) throw new TypeError(`Constructor Intl.${name} requires 'new'`);
    return Reflect.construct(Class, [locales, new Options(options, `Intl.${name}`)], new.target ?? Public);
  }
  const supportedLocalesOf = (locales) =>
    getCanonicalLocales(locales).filter((tag) => match(parse(tag), ignoresRegion)?.data);
  Object.defineProperties(prototype, {
    constructor: { value: Public },
    [Symbol.toStringTag]: { value: `Intl.${name}`, configurable: true },
  });
  return Object.defineProperties(Public, {
    name: { value: name },
    prototype: { value: prototype, writable: false },
    supportedLocalesOf: { value: supportedLocalesOf, writable: true, configurable: true },
  });
}

module.exports = {
  canonical,
  checkDigits,
  getCanonicalLocales,
  keyword,
  load,
  nameOf,
  parse,
  publish,
  resolve,
  withKeywords,
};
