// `Intl.Locale`.

const { canonical, load, parse, resolve, withKeywords } = require("intl/locales");
const { Options, unsupported } = require("intl/options");

const SUBTAGS = { language: /^([a-z]{2,3}|[a-z]{5,8})$/i, script: /^[a-z]{4}$/i, region: /^([a-z]{2}|\d{3})$/i };
const KEYWORDS = { calendar: "ca", caseFirst: "kf", collation: "co", hourCycle: "hc", numberingSystem: "nu" };
const RIGHT_TO_LEFT = ["Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"];

const baseOf = ({ language, script, region, variants }) =>
  [language, script, region].filter(Boolean).join("-") + variants;

function applyOptions(parts, options) {
  for (const [name, pattern] of Object.entries(SUBTAGS)) {
    const value = options.text(name);
    if (value !== undefined && !pattern.test(value)) throw new RangeError("Incorrect locale information provided");
    parts[name] = value ?? parts[name];
  }
  const numeric = options.flag("numeric");
  const keywords = {
    ca: options.keyword("calendar"),
    co: options.keyword("collation"),
    hc: options.choice("hourCycle", ["h11", "h12", "h23", "h24"]),
    kf: options.choice("caseFirst", ["upper", "lower", "false"]),
    kn: numeric ? "" : numeric?.toString(),
    nu: options.keyword("numberingSystem"),
  };
  for (const key in keywords) parts.keywords[key] = keywords[key] ?? parts.keywords[key];
  return withKeywords(baseOf(parts), parts.keywords) + parts.others;
}

class Locale {
  #tag;
  #parts;

  constructor(tag, options = undefined) {
    if (!tag || (typeof tag !== "string" && Object(tag) !== tag)) {
      const Type = tag === "" ? RangeError : TypeError;
      throw new Type("First argument to Intl.Locale constructor can't be empty or missing");
    }
    this.#tag = canonical(applyOptions(parse(canonical(`${tag}`)), new Options(options, "ApplyOptionsToTag")));
    this.#parts = parse(this.#tag);
  }

  toString() {
    return this.#tag;
  }

  maximize() {
    return new Locale(native.likelyLocale(this.#tag, true) ?? this.#tag);
  }

  minimize() {
    return new Locale(native.likelyLocale(this.#tag, false) ?? this.#tag);
  }

  get baseName() {
    return baseOf(this.#parts);
  }

  get numeric() {
    return this.#parts.keywords.kn === "";
  }

  // Weeks and hours are a matter of the region, so the data of the language alone will not do.
  #customs(property) {
    const customs = load(resolve(this.baseName, new Options()).data, "patterns");
    if (customs["home-region"] === this.maximize().region && !this.#parts.keywords.fw) return customs;
    throw unsupported(`\`${property}\` of the locale "${this.#tag}"`);
  }

  get hourCycles() {
    return [this.hourCycle ?? this.#customs("hourCycles")["hour-cycle"]];
  }

  get numberingSystems() {
    if (!this.numberingSystem) this.#customs("numberingSystems");
    return [this.numberingSystem ?? "latn"];
  }

  get textInfo() {
    return { direction: RIGHT_TO_LEFT.includes(this.maximize().script) ? "rtl" : "ltr" };
  }

  get weekInfo() {
    const customs = this.#customs("weekInfo");
    const weekend = customs["week-end"].split(" ").map(Number);
    return { firstDay: Number(customs["week-start"]), weekend, minimalDays: Number(customs["week-minimum"]) };
  }

  static {
    function define(name, read) {
      function get() {
        return read(this.#parts);
      }
      Object.defineProperty(Locale.prototype, name, { get, configurable: true });
    }
    for (const name in SUBTAGS) define(name, (parts) => parts[name]);
    for (const name in KEYWORDS) define(name, (parts) => parts.keywords[KEYWORDS[name]]);
    for (const name of ["calendars", "collations", "timeZones"]) {
      define(name, () => {
        throw unsupported(`\`Intl.Locale.prototype.${name}\``);
      });
    }
  }
}

Object.defineProperty(Locale.prototype, Symbol.toStringTag, { value: "Intl.Locale", configurable: true });

module.exports = Locale;
