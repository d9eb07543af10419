// Formats times, for `Intl.DateTimeFormat` and the `toLocale` methods of `Date`.

const { compile, momentOf } = require("intl/dates/fields");
const { fieldOf, fill, patternFor, tokensOf } = require("intl/dates/patterns");
const { checkDigits, keyword, load, nameOf, resolve } = require("intl/locales");
const { unsupported, withoutUndefined } = require("intl/options");
const zones = require("intl/zones");

const words = (letter, short = letter) => ({ narrow: letter.repeat(5), long: letter.repeat(4), short });
const numbers = (letter) => ({ "2-digit": letter + letter, numeric: letter });

// The field of a skeleton for each value of each option, in the order of `resolvedOptions`.
const COMPONENTS = {
  weekday: words("E", "EEE"),
  era: words("G", "GGG"),
  year: numbers("y"),
  month: { ...words("M", "MMM"), ...numbers("M") },
  day: numbers("d"),
  dayPeriod: words("B"),
  hour: numbers("h"),
  minute: numbers("m"),
  second: numbers("s"),
  fractionalSecondDigits: { 1: "S", 2: "SS", 3: "SSS" },
  timeZoneName: {
    long: "zzzz",
    short: "z",
    longOffset: "OOOO",
    shortOffset: "O",
    longGeneric: "vvvv",
    shortGeneric: "v",
  },
};
const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];
const STYLES = ["full", "long", "medium", "short"];
const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };

function readHourCycle(locale, options) {
  const isTwelve = options.flag("hour12");
  const option = options.choice("hourCycle", Object.keys(HOUR_LETTERS));
  if (isTwelve === undefined) return keyword(locale, "hc", option) ?? load(locale.data, "patterns")["hour-cycle"];
  return keyword(locale, "hc", isTwelve ? "h12" : "h23");
}

function readZone(options) {
  const name = options.text("timeZone");
  if (name === undefined) return;
  const zone = zones.findZone(name);
  if (!zone) throw new RangeError(`Invalid time zone specified: ${name}`);
  return /^(gmt|etc\/gmt$)/i.test(name) ? zones.UTC : zone;
}

function readComponents(options) {
  const read = (name) =>
    name === "fractionalSecondDigits"
      ? options.number(name, 1, 3)
      : options.choice(name, Object.keys(COMPONENTS[name]));
  return withoutUndefined(Object.fromEntries(Object.keys(COMPONENTS).map((name) => [name, read(name)])));
}

function skeletonOf(components, kind) {
  const needed = kind === "date" ? DATE_FIELDS : kind === "time" ? TIME_FIELDS : [...DATE_FIELDS, ...TIME_FIELDS];
  const fields = Object.entries(components).map(([name, value]) => COMPONENTS[name][value]);
  if (!needed.some((name) => name in components)) fields.push({ time: "hms", both: "yMdhms" }[kind] ?? "yMd");
  return fields.join("");
}

const mapTokens = (pattern, change) => tokensOf(pattern).map(change).join("");

function withHours(pattern, hourCycle) {
  return mapTokens(pattern, (token) =>
    fieldOf(token) === "hour" ? HOUR_LETTERS[hourCycle].repeat(token.length) : token,
  );
}

function stylePattern(tag, dateStyle, timeStyle, hourCycle) {
  const patterns = load(tag, "patterns");
  const date = patterns[`date-${dateStyle}`];
  const time = patterns[`time-${timeStyle}`];
  const pattern = date && time ? fill(patterns[`both-${dateStyle}`], time, date) : (date ?? time);
  if (withHours(pattern, hourCycle) === pattern) return pattern;
  const skeleton = mapTokens(pattern, (token) => (fieldOf(token) && fieldOf(token) !== "dayPeriod" ? token : ""));
  return patternFor(tag, withHours(skeleton, hourCycle));
}

// The options that a pattern amounts to, which need not be those that were asked for. Node takes quoted letters for
// fields too.
function componentsOf(pattern) {
  const letters = { weekday: "Ec", month: "ML", dayPeriod: "Bb", hour: "HhkK" };
  const entries = Object.entries(COMPONENTS).map(([name, fields]) => {
    const longestFirst = Object.entries(fields).sort((left, right) => right[1].length - left[1].length);
    const spellings = [...(letters[name] ?? [undefined])].flatMap((letter) =>
      longestFirst.map(([value, field]) => [value, letter?.repeat(field.length) ?? field]),
    );
    const value = spellings.find(([, field]) => pattern.includes(field))?.[0];
    return [name, name === "fractionalSecondDigits" && value ? Number(value) : value];
  });
  return Object.fromEntries(entries);
}

module.exports = class DateFormatter {
  // `kind` is what a method of `Date` shows by default: "date", "time" or "both".
  constructor(locales, options, kind) {
    const locale = (this.locale = resolve(locales, options));
    const calendar = keyword(locale, "ca", options.keyword("calendar"));
    if (calendar && calendar !== "gregory") throw unsupported(`The calendar "${calendar}"`);
    checkDigits(locale, options);
    const hourCycle = readHourCycle(locale, options);
    // The formatters of `Date`'s methods are cached, so they look up the local zone each time.
    this.zone = readZone(options) ?? (kind ? undefined : zones.local);
    const components = readComponents(options);
    options.choice("formatMatcher", ["basic", "best fit"]);
    const dateStyle = options.choice("dateStyle", STYLES);
    const timeStyle = options.choice("timeStyle", STYLES);
    let pattern;
    if (dateStyle || timeStyle) {
      if (Object.keys(components).length) throw new TypeError("Invalid option : option");
      if (kind === "date" && timeStyle) throw new TypeError("Invalid option : timeStyle");
      if (kind === "time" && dateStyle) throw new TypeError("Invalid option : dateStyle");
      this.styles = { dateStyle, timeStyle };
      pattern = stylePattern(locale.data, dateStyle, timeStyle, hourCycle);
    } else {
      pattern = patternFor(locale.data, withHours(skeletonOf(components, kind), hourCycle));
    }
    this.hourCycle = components.hour || timeStyle ? hourCycle : undefined;
    this.pattern = withHours(pattern, hourCycle);
    this.pieces = compile(locale, this.pattern);
  }

  format(time) {
    const moment = momentOf(time, this.zone ?? zones.local);
    let text = "";
    for (const { write } of this.pieces) text += write(moment);
    // Node has a plain space before "PM" in a string, and a narrow one in the parts.
    return text.replaceAll("\u202f", " ");
  }

  formatToParts(time) {
    const moment = momentOf(time, this.zone);
    return this.pieces.map(({ type, write }) => ({ type, value: write(moment) }));
  }

  resolvedOptions() {
    const { hourCycle } = this;
    return withoutUndefined({
      locale: nameOf(this.locale),
      calendar: "gregory",
      numberingSystem: "latn",
      timeZone: this.zone.id,
      hourCycle,
      hour12: hourCycle && hourCycle.startsWith("h1"),
      ...(this.styles ?? componentsOf(this.pattern)),
    });
  }
};
