// Fills the fields of a pattern, such as "MMM d, y", from a time.

const { fieldOf, tokensOf } = require("intl/dates/patterns");
const { load } = require("intl/locales");
const { unsupported } = require("intl/options");
const { DAY } = require("intl/zones");

// The Gregorian calendar repeats after 400 years, which keeps the times at the ends of `Date`'s range within it.
const CYCLE = 146_097 * DAY;

// What the calendar and the clock of a zone show at a time.
function momentOf(time, zone) {
  const local = time + zone.offsetAt(time);
  const date = new Date(local % CYCLE);
  return { time, zone, date, year: date.getUTCFullYear() + Math.trunc(local / CYCLE) * 400 };
}

const yearOfEra = ({ year }) => (year > 0 ? year : 1 - year);
const month = ({ date }) => date.getUTCMonth();
const weekday = ({ date }) => date.getUTCDay();

const NUMBERS = {
  y: yearOfEra,
  Y: yearOfEra,
  M: (moment) => month(moment) + 1,
  L: (moment) => month(moment) + 1,
  d: ({ date }) => date.getUTCDate(),
  h: ({ date }) => date.getUTCHours() % 12 || 12,
  K: ({ date }) => date.getUTCHours() % 12,
  H: ({ date }) => date.getUTCHours(),
  k: ({ date }) => date.getUTCHours() || 24,
  m: ({ date }) => date.getUTCMinutes(),
  s: ({ date }) => date.getUTCSeconds(),
};

// The place of a field's word in the locale's list.
const WORDS = {
  G: ({ year }) => (year > 0 ? 1 : 0),
  M: month,
  L: month,
  E: weekday,
  c: weekday,
  a: ({ date }) => (date.getUTCHours() < 12 ? 0 : 1),
  B: ({ date }) => date.getUTCHours(),
};

function writerOf(locale, token, pattern) {
  const { 0: letter, length } = token;
  if (letter === "S") return ({ date }) => `${date.getUTCMilliseconds()}`.padStart(3, "0").slice(0, length);
  if ("zvO".includes(letter)) {
    const { zoneName } = require("intl/dates/zone_names");
    return ({ zone, time }) => zoneName(locale, zone, time, token);
  }
  const number = NUMBERS[letter];
  if (number && length === 1) return (moment) => `${number(moment)}`;
  if (number && length === 2) return (moment) => `${number(moment) % 100}`.padStart(2, "0");
  const names = load(locale.data, "dates");
  const words = names[token.padEnd(3, letter)];
  const word = (moment) => words[WORDS[letter](moment)];
  if (letter !== "B") return word;
  const halves = names["a".repeat(Math.max(length, 3))];
  if (words.every((word) => halves.includes(word))) throw unsupported(`\`dayPeriod\` in the locale "${locale.name}"`);
  // It is noon if the time that is shown is 12 exactly.
  const [noon] = names[token.toLowerCase().padEnd(3, "b")];
  const hasNoon = noon !== halves[1];
  const shown = tokensOf(pattern).filter((token) => token[0] === "m" || token[0] === "s");
  const isNoon = (moment) => NUMBERS.H(moment) === 12 && shown.every((token) => NUMBERS[token[0]](moment) === 0);
  return (moment) => (hasNoon && isNoon(moment) ? noon : word(moment));
}

// Gives a list of pieces, each with its `type` and a function that writes it for a moment.
function compile(locale, pattern) {
  const pieces = [];
  for (const token of tokensOf(pattern)) {
    const type = fieldOf(token);
    if (type) {
      pieces.push({ type, write: writerOf(locale, token, pattern) });
      continue;
    }
    const before = pieces.at(-1)?.type === "literal" ? pieces.pop().write() : "";
    const text = before + (token[0] === "'" ? token.slice(1, -1) || "'" : token);
    pieces.push({ type: "literal", write: () => text });
  }
  return pieces;
}

module.exports = { compile, momentOf };
