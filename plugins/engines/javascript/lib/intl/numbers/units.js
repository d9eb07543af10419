// The names of units. In a pattern, `{0}` is the number.

const { load } = require("intl/locales");
const { unsupported, WIDTHS } = require("intl/options");

const UNITS = (
  "acre bit byte celsius centimeter day degree fahrenheit fluid-ounce foot gallon gigabit gigabyte gram hectare hour " +
  "inch kilobit kilobyte kilogram kilometer liter megabit megabyte meter microsecond mile mile-scandinavian " +
  "milliliter millimeter millisecond minute month nanosecond ounce percent petabyte pound second stone terabit " +
  "terabyte week yard year"
).split(" ");

// ICU4X has no names for these, so they are in American English only: the short and the narrow form, and then the long
// ones if those are not the unit and its plural in -s.
const AMERICAN = {
  bit: [" bit", "bit"],
  byte: [" byte", "B"],
  celsius: ["°C", "°C", "degree Celsius", "degrees Celsius"],
  degree: [" deg", "°"],
  fahrenheit: ["°F", "°", "degree Fahrenheit", "degrees Fahrenheit"],
  gigabit: [" Gb", "Gb"],
  gigabyte: [" GB", "GB"],
  kilobit: [" kb", "kb"],
  kilobyte: [" kB", "kB"],
  megabit: [" Mb", "Mb"],
  megabyte: [" MB", "MB"],
  percent: ["%", "%", "percent", "percent"],
  petabyte: [" PB", "PB"],
  terabit: [" Tb", "Tb"],
  terabyte: [" TB", "TB"],
  "mile-per-gallon": [" mpg", "mpg", "mile per gallon", "miles per gallon"],
  "mile-per-hour": [" mph", "mph", "mile per hour", "miles per hour"],
};

// What follows the slash, where that is not the unit's usual name.
const DIVISORS = {
  short: { day: "d", gallon: "gal US", hour: "h", month: "m", second: "s", week: "w", year: "y" },
  narrow: { foot: "ft", inch: "in", minute: "min", pound: "lb" },
};

function isUnit(unit) {
  const parts = unit.split("-per-");
  return parts.length <= 2 && parts.every((part) => UNITS.includes(part));
}

function americanForms(unit, width) {
  if (unit in AMERICAN) {
    const [short, narrow, one = unit, other = `${unit}s`] = AMERICAN[unit];
    return [{ one: `{0} ${one}`, other: `{0} ${other}` }, `{0}${short}`, `{0}${narrow}`][WIDTHS.indexOf(width)];
  }
  const [dividend, divisor] = unit.split("-per-");
  if (!divisor) return load("en", "units")[`${width}-${unit}`];
  const pattern = (unit, category) => {
    const forms = americanForms(unit, width);
    return forms[category] ?? forms.other ?? forms;
  };
  const name = DIVISORS[width]?.[divisor] ?? pattern(divisor, "one").replace("{0}", "").trim();
  const suffix = width === "long" ? ` per ${name}` : `/${name}`;
  return { one: pattern(dividend, "one") + suffix, other: pattern(dividend, "other") + suffix };
}

function unitForms(locale, unit, width) {
  const forms = locale.data === "en" ? americanForms(unit, width) : load(locale.data, "units")[`${width}-${unit}`];
  if (!forms) throw unsupported(`The unit "${unit}" in the locale "${locale.name}"`);
  return forms;
}

module.exports = { isUnit, unitForms, UNITS };
