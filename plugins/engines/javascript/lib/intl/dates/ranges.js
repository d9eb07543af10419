// Formats a range of times in American English, with what the two ends share written once: "Jan 5 – 9, 2024".

const { compile, momentOf } = require("intl/dates/fields");
const { fieldOf, patternFor, tokensOf } = require("intl/dates/patterns");
const { unsupported } = require("intl/options");

const DASH = "\u2009–\u2009";

// From the largest to the smallest. `a` is the half of the day.
const UNITS = {
  y: ({ year }) => year,
  M: ({ date }) => date.getUTCMonth(),
  d: ({ date }) => date.getUTCDate(),
  a: ({ date }) => date.getUTCHours() < 12,
  h: ({ date }) => date.getUTCHours(),
  m: ({ date }) => date.getUTCMinutes(),
  s: ({ date }) => date.getUTCSeconds(),
  S: ({ date }) => date.getUTCMilliseconds(),
};

// Gives the fields of a pattern by their names.
function fieldsOf(pattern) {
  const tokens = tokensOf(pattern).filter(fieldOf);
  return Object.fromEntries(tokens.map((token) => [fieldOf(token), token.replace(/L/g, "M").replace(/c/g, "E")]));
}

// These two give the patterns of the start and the end. `unit` is the largest that differs.
function dateRange({ year, month, weekday, day }, unit) {
  const twice = (pattern) => [pattern, pattern];
  if (unit !== "d" && day) month ??= "M";
  if (unit === "y" && day) year ??= "y";
  const isNamed = month?.length > 2;
  const pattern = patternFor("en", [year, isNamed ? month : month?.[0], weekday, day?.[0]].join(""));
  if (!isNamed || unit === "y") return twice(pattern);
  const withoutYear = pattern.replace(/,? y+$/, "");
  return [withoutYear, unit === "d" && !weekday ? pattern.replace(/^M+ /, "") : pattern];
}

function timeRange({ hour, minute, timeZoneName }, unit) {
  const isTwelve = /[hK]/.test(hour);
  const clock = (isTwelve ? hour[0] : hour[0] + hour[0]) + (minute ? ":mm" : "");
  const period = isTwelve ? "\u202fa" : "";
  return [unit === "a" ? clock + period : clock, clock + period + (timeZoneName ? ` ${timeZoneName[0]}` : "")];
}

// Gives nothing if the two ends look the same.
function patternsOf(pattern, unit) {
  const fields = fieldsOf(pattern);
  const { year, month, weekday, day, hour, minute, second, fractionalSecond, timeZoneName } = fields;
  const date = [year, month, weekday, day].join("");
  const time = [hour, minute, second, fractionalSecond, timeZoneName].join("");
  const smallest = fractionalSecond
    ? "S"
    : second
      ? "s"
      : minute
        ? "m"
        : hour
          ? "h"
          : day || weekday
            ? "d"
            : month
              ? "M"
              : "y";
  const order = Object.keys(UNITS);
  if (order.indexOf(unit) > order.indexOf(smallest)) return;
  if (!time) return dateRange(fields, unit);
  const inCycle = (pattern) => pattern.replace(/h+|H+/, /[hK]/.test(hour) ? hour[0] : hour[0] + hour[0]);
  if ("yMd".includes(unit)) {
    // A field that differs is added if it is not shown.
    const added = !date ? "yMd" : unit === "y" && !year && !second ? "y" : "";
    const addedMonth = day && !month && unit !== "d" ? "M" : "";
    const whole = inCycle(patternFor("en", added + addedMonth + date + time));
    return [whole, whole];
  }
  if (!second) {
    const [start, end] = timeRange(fields, unit);
    return [date ? `${patternFor("en", date)}, ${start}` : start, end];
  }
  if (!date) return Array(2).fill(inCycle(patternFor("en", time)));
  // Here ICU drops the padding of the date and the length of the zone's name.
  const clock = inCycle(patternFor("en", time.replace(/z+/, "z")));
  const unpadded = [year, month === "MM" ? "M" : month, weekday, day?.[0]].join("");
  return [`${patternFor("en", unpadded)}, ${clock}`, clock];
}

// The part of each end that is its own runs from its first field that the other end has too, to the last.
function sourced(parts, otherParts, source) {
  const isRepeated = ({ type }) => type !== "literal" && otherParts.some((other) => other.type === type);
  const [first, last] = [parts.findIndex(isRepeated), parts.findLastIndex(isRepeated)];
  return parts.map((part, index) => ({ ...part, source: index >= first && index <= last ? source : "shared" }));
}

module.exports = function rangeParts({ locale, pattern, zone }, startTime, endTime) {
  if (locale.data !== "en") throw unsupported(`A range of dates in the locale "${locale.name}"`);
  const { era, year, month, weekday, day, dayPeriod, hour, minute, second, fractionalSecond, timeZoneName } =
    fieldsOf(pattern);
  const hasGap =
    ((year || weekday) && day && !month) ||
    ((weekday || (hour && (year || month))) && !day) ||
    (second && !minute) ||
    (fractionalSecond && !second);
  const lacksHour = !hour && (minute || timeZoneName);
  const moments = [momentOf(startTime, zone), momentOf(endTime, zone)];
  if (era || dayPeriod?.[0] === "B" || hasGap || lacksHour || moments.some(({ year }) => year < 1)) {
    throw unsupported("A range of dates with an era, a period of the day, or a gap in its fields");
  }
  const unit = Object.keys(UNITS).find((unit) => UNITS[unit](moments[0]) !== UNITS[unit](moments[1]));
  const patterns = unit && patternsOf(pattern, unit);
  if (!patterns) return;
  const [start, end] = moments.map((moment, index) =>
    compile(locale, patterns[index]).map(({ type, write }) => ({ type, value: write(moment) })),
  );
  const dash = { type: "literal", value: DASH, source: "shared" };
  return [...sourced(start, end, "startRange"), dash, ...sourced(end, start, "endRange")];
};
