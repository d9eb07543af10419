// Rounds numbers by their decimal digits. A decimal is `0.DIGITS` times ten to the power of `point`.

const { checkNumber } = require("intl/options");

const INCREMENTS = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];
const MODES = "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven".split(" ");

// `digits` has no zero at either end, so it is empty for 0.
function trimmed(isNegative, digits, point) {
  let start = 0;
  let end = digits.length;
  while (digits[start] === "0") start++;
  while (end > start && digits[end - 1] === "0") end--;
  return { isNegative, digits: digits.slice(start, end), point: start === end ? 0 : point - start };
}

// Takes a finite number, a bigint, or a string of decimal digits.
function decimalOf(value) {
  let text = `${value}`;
  const isNegative = text[0] === "-" || Object.is(value, -0);
  if (text[0] === "-" || text[0] === "+") text = text.slice(1);
  const [mantissa, exponent = 0] = text.split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  return trimmed(isNegative, whole + fraction, whole.length + Number(exponent));
}

const shifted = ({ isNegative, digits, point }, by) => ({ isNegative, digits, point: digits ? point + by : 0 });

// `side` is the sign of what is dropped less a half.
function goesAwayFromZero(mode, isNegative, side, isOdd) {
  if (mode.startsWith("half") && side !== 0) return side > 0;
  if (mode === "halfEven") return isOdd;
  if (mode === "ceil" || mode === "halfCeil") return !isNegative;
  if (mode === "floor" || mode === "halfFloor") return isNegative;
  return mode === "expand" || mode === "halfExpand";
}

// `places` counts from the decimal point, and is negative for tens, hundreds and so on.
function toPlaces(decimal, places, mode, increment) {
  const { isNegative, digits, point } = decimal;
  const count = point + places;
  if (!digits || (count >= digits.length && increment === 1)) return decimal;
  const dropped = count < 0 ? "01" : digits.slice(count);
  const kept = BigInt(count > 0 ? digits.slice(0, count).padEnd(count, "0") : 0);
  const step = BigInt(increment);
  const excess = Number(kept % step);
  if (!excess && !dropped) return decimal;
  const fraction = dropped === "" ? 0 : dropped === "5" ? 0.5 : dropped < "5" ? 0.25 : 0.75;
  const steps = kept / step;
  const goesAway = goesAwayFromZero(mode, isNegative, excess + fraction - increment / 2, steps % 2n === 1n);
  const result = `${(goesAway ? steps + 1n : steps) * step}`;
  return trimmed(isNegative, result, result.length - places);
}

// Gives a decimal with `places`, the least number of digits to show after the point.
function round(decimal, { digits: limits, manner }) {
  const { maximumFractionDigits: mostPlaces, maximumSignificantDigits: mostDigits } = limits;
  const { roundingMode, roundingIncrement, roundingPriority } = manner;
  let result;
  let places;
  if (mostDigits !== undefined) {
    result = toPlaces(decimal, mostDigits - decimal.point, roundingMode, 1);
    const point = result.digits ? result.point : 1;
    places = limits.minimumSignificantDigits - point;
    const isFiner = mostDigits - point >= mostPlaces;
    if (mostPlaces !== undefined && isFiner !== (roundingPriority === "morePrecision")) result = undefined;
  }
  if (!result) {
    result = toPlaces(decimal, mostPlaces, roundingMode, roundingIncrement);
    places = limits.minimumFractionDigits;
  }
  const { isNegative, digits, point } = result;
  if (manner.trailingZeroDisplay === "stripIfInteger" && digits.length <= point) places = 0;
  return { isNegative, digits, point, places };
}

// Gives the digits of a rounded decimal, such as "0.50".
function digitsOf({ digits, point, places }) {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = (point < 0 ? "0".repeat(-point) + digits : digits.slice(point)).padEnd(places, "0");
  return fraction ? `${whole}.${fraction}` : whole;
}

function readPlaces(least, most, leastDefault, mostDefault) {
  least = checkNumber("minimumFractionDigits", least, 0, 100);
  most = checkNumber("maximumFractionDigits", most, 0, 100);
  least ??= Math.min(leastDefault, most ?? leastDefault);
  most ??= Math.max(mostDefault, least);
  if (least > most) throw new RangeError("maximumFractionDigits value is out of range.");
  return { minimumFractionDigits: least, maximumFractionDigits: most };
}

function readSignificantDigits(least, most) {
  least = checkNumber("minimumSignificantDigits", least, 1, 21, 1);
  most = checkNumber("maximumSignificantDigits", most, least, 21, 21);
  return { minimumSignificantDigits: least, maximumSignificantDigits: most };
}

// The options are in two groups, because `resolvedOptions` has others between them.
function readRounding(options, leastDefault, mostDefault, isCompact) {
  const digits = { minimumIntegerDigits: options.number("minimumIntegerDigits", 1, 21, 1) };
  const places = [options.given.minimumFractionDigits, options.given.maximumFractionDigits];
  const significant = [options.given.minimumSignificantDigits, options.given.maximumSignificantDigits];
  const manner = {
    roundingIncrement: options.number("roundingIncrement", 1, 5000, 1),
    roundingMode: options.choice("roundingMode", MODES, "halfExpand"),
    roundingPriority: options.choice("roundingPriority", ["auto", "morePrecision", "lessPrecision"], "auto"),
    trailingZeroDisplay: options.choice("trailingZeroDisplay", ["auto", "stripIfInteger"], "auto"),
  };
  if (!INCREMENTS.includes(manner.roundingIncrement)) throw new RangeError("roundingIncrement value is out of range.");
  const hasIncrement = manner.roundingIncrement !== 1;
  const isGiven = (pair) => pair.some((value) => value !== undefined);
  const usesBoth = manner.roundingPriority !== "auto";
  if (isCompact && !usesBoth && !isGiven(places) && !isGiven(significant)) {
    Object.assign(digits, readPlaces(0, 0, 0, 0), readSignificantDigits(1, 2));
    manner.roundingPriority = "morePrecision";
  } else {
    if (usesBoth || !isGiven(significant)) {
      Object.assign(digits, readPlaces(...places, leastDefault, mostDefault));
    }
    if (usesBoth || isGiven(significant)) Object.assign(digits, readSignificantDigits(...significant));
  }
  if (hasIncrement && digits.maximumSignificantDigits) throw new TypeError("RoundingType is not fractionDigits");
  if (hasIncrement && digits.minimumFractionDigits !== digits.maximumFractionDigits) {
    throw new RangeError("maximumFractionDigits value is out of range.");
  }
  return { digits, manner };
}

module.exports = { decimalOf, digitsOf, readRounding, round, shifted };
