// Reads the options of `Intl`'s constructors.

const WIDTHS = ["long", "short", "narrow"];

// For what Node can do and the engine has no data for. `what` is such as 'The calendar "hebrew"'.
function unsupported(what) {
  return require("engine/errors").coded(
    RangeError,
    "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM",
    `${what} is not available in wexec`,
  );
}

function checkNumber(name, value, min, max, fallback) {
  if (value === undefined) return fallback;
  value = +value;
  if (!(value >= min && value <= max)) throw new RangeError(`${name} value is out of range.`);
  return Math.floor(value);
}

class Options {
  // `caller` is the function that errors name.
  constructor(given, caller) {
    if (given === null) throw new TypeError(`${caller} called on null or undefined`);
    this.given = given === undefined ? { __proto__: null } : Object(given);
    this.caller = caller;
  }

  text(name) {
    const value = this.given[name];
    return value === undefined ? value : `${value}`;
  }

  choice(name, choices, fallback) {
    const value = this.text(name);
    if (value === undefined) return fallback;
    if (choices.includes(value)) return value;
    throw new RangeError(`Value ${value} out of range for ${this.caller} options property ${name}`);
  }

  flag(name) {
    const value = this.given[name];
    return value === undefined ? value : Boolean(value);
  }

  number(name, min, max, fallback) {
    return checkNumber(name, this.given[name], min, max, fallback);
  }

  // An option that a tag can carry too, such as `calendar`.
  keyword(name) {
    const value = this.text(name);
    if (value === undefined || /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i.test(value)) return value?.toLowerCase();
    throw new RangeError(`Invalid ${name} : ${value}`);
  }
}

const withoutUndefined = (object) => Object.fromEntries(Object.entries(object).filter((it) => it[1] !== undefined));

module.exports = { checkNumber, Options, unsupported, WIDTHS, withoutUndefined };
