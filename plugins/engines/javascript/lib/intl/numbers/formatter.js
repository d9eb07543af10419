// Formats numbers, for `Intl.NumberFormat`, `toLocaleString` and relative times.

const { checkDigits, load, nameOf, resolve } = require("intl/locales");
const { decimalOf, digitsOf, readRounding, round, shifted } = require("intl/numbers/rounding");
const { unsupported, WIDTHS, withoutUndefined } = require("intl/options");
const { formOf } = require("intl/plurals");

const part = (type, value) => ({ type, value });

// Spaces around a word are not part of it.
function wordParts(type, text) {
  const word = text.trim();
  if (!word) return text ? [part("literal", text)] : [];
  const [before, after] = text.split(word);
  return [part("literal", before), part(type, word), part("literal", after)].filter(({ value }) => value);
}

// Puts `parts` in place of `{0}`. Some patterns, such as the French for one thousand, have no number.
function wrapped(parts, pattern, type) {
  const [before, after] = pattern.split("{0}");
  if (after === undefined) return wordParts(type, before);
  return [...wordParts(type, before), ...parts, ...wordParts(type, after)];
}

// Gives a number, a bigint, or a string that has more digits than a number could hold.
function numericOf(value) {
  if (Object(value) === value)
    value = value instanceof String ? `${value}` : value instanceof BigInt ? BigInt(value) : +value;
  if (typeof value === "bigint") return value;
  const number = +value;
  const isDecimal = typeof value === "string" && number !== 0 && Number.isFinite(number) && !/[box]/i.test(value);
  return isDecimal ? value.trim().toLowerCase() : number;
}

function readStyle(options) {
  const style = options.choice("style", ["decimal", "percent", "currency", "unit"], "decimal");
  const currency = options.text("currency");
  if (currency === undefined && style === "currency") {
    throw new TypeError("Currency code is required with currency style.");
  }
  if (currency !== undefined && !/^[a-z]{3}$/i.test(currency)) {
    throw new RangeError(`Invalid currency code : ${currency}`);
  }
  const currencyDisplay = options.choice("currencyDisplay", ["code", "symbol", "narrowSymbol", "name"], "symbol");
  const currencySign = options.choice("currencySign", ["standard", "accounting"], "standard");
  const unit = options.text("unit");
  if (unit === undefined ? style === "unit" : !require("intl/numbers/units").isUnit(unit)) {
    const Type = unit === undefined ? TypeError : RangeError;
    throw new Type(`Invalid unit argument for ${options.caller}() '${unit ?? ""}'`);
  }
  const unitDisplay = options.choice("unitDisplay", WIDTHS, "short");
  if (style === "currency") return { style, currency: currency.toUpperCase(), currencyDisplay, currencySign };
  return style === "unit" ? { style, unit, unitDisplay } : { style };
}

function readGrouping(options, fallback) {
  const value = options.given.useGrouping;
  if (value === undefined || value === "true" || value === "false") return fallback;
  if (value === true) return "always";
  return value ? options.choice("useGrouping", ["min2", "auto", "always"]) : false;
}

module.exports = class NumberFormatter {
  constructor(locales, options) {
    const locale = (this.locale = resolve(locales, options));
    checkDigits(locale, options);
    const { style, currency } = (this.style = readStyle(options));
    this.notation = options.choice("notation", ["standard", "scientific", "engineering", "compact"], "standard");
    const isCompact = this.notation === "compact";
    const cents = currency && (native.packedJson("intl/currency-digits")[currency] ?? 2);
    this.rounding = readRounding(options, cents ?? 0, cents ?? (style === "percent" ? 0 : 3), isCompact);
    const compactDisplay = options.choice("compactDisplay", ["short", "long"], "short");
    this.compactDisplay = isCompact ? compactDisplay : undefined;
    this.useGrouping = readGrouping(options, isCompact ? "min2" : "auto");
    this.signDisplay = options.choice("signDisplay", ["auto", "never", "always", "exceptZero", "negative"], "auto");

    const symbols = (this.symbols = load(locale.data, "numbers"));
    this.grouping = symbols.grouping;
    this.group = symbols.group;
    this.decimal = symbols.decimal;
    this.compactPatterns = symbols[compactDisplay];
    // The patterns for positive and negative numbers, in which `-` is the place of the sign.
    this.patterns = [style === "percent" && !isCompact ? symbols.percent : "{0}"];
    if (currency) this.#useCurrency();
    else if (style === "unit") this.#useUnit(this.style.unit, this.style.unitDisplay);
    else if (style === "percent" && isCompact) this.#useUnit("percent", "short");
  }

  #useUnit(unit, width) {
    if (unit === "percent" && width !== "long" && !this.compactDisplay) this.patterns = [this.symbols.percent];
    else this.unitForms = require("intl/numbers/units").unitForms(this.locale, unit, width);
  }

  #useCurrency() {
    const { currency, currencyDisplay, currencySign } = this.style;
    const { data, name } = this.locale;
    const extras = load(data, "patterns");
    this.group = extras["currency-group"] ?? this.group;
    this.decimal = extras["currency-decimal"] ?? this.decimal;
    if (currencyDisplay === "name") {
      const names = load(data, "currency-names");
      if (!names[currency] && load("en", "currency-names")[currency]) {
        throw unsupported(`The name of the currency "${currency}" in the locale "${name}"`);
      }
      this.currencyName = { pattern: names.pattern, forms: names[currency] ?? currency };
      return;
    }
    const key = currencyDisplay === "narrowSymbol" ? `${currency}n` : currency;
    this.currencySymbol = (currencyDisplay !== "code" && load(data, "currencies")[key]) || currency;
    this.patterns = this.symbols[currencySign];
    const size = currencySign === "accounting" && Number(extras["accounting-group"]);
    if (size) this.grouping = [size, size, 1];
    if (this.compactDisplay) {
      this.compactPatterns = this.symbols.short;
      this.compactCurrency = [extras["compact-currency"]];
    }
  }

  #compactItem(power) {
    return this.compactPatterns.findLast((item) => item[0] <= power);
  }

  // The power of ten that is taken out of a number whose first digit is at `power`.
  #exponentAt(power) {
    if (this.notation === "scientific") return power;
    return this.notation === "engineering" ? Math.floor(power / 3) * 3 : (this.#compactItem(power)?.[1] ?? 0);
  }

  #scale(decimal) {
    if (this.notation === "standard" || !decimal.digits) return { rounded: round(decimal, this.rounding), exponent: 0 };
    const scaleAt = (power) => {
      const exponent = this.#exponentAt(power);
      return { rounded: round(shifted(decimal, -exponent), this.rounding), exponent, power };
    };
    const scaled = scaleAt(decimal.point - 1);
    // Rounding can add a digit, as when 999.9K becomes 1M.
    return scaled.rounded.point + scaled.exponent > decimal.point ? scaleAt(decimal.point) : scaled;
  }

  #digitParts(digits) {
    let [whole, fraction] = digits.split(".");
    whole = whole.padStart(this.rounding.digits.minimumIntegerDigits, "0");
    const parts = fraction ? [part("decimal", this.decimal), part("fraction", fraction)] : [];
    const [first, later, localLeast] = this.grouping;
    const least = this.useGrouping === "auto" ? localLeast : this.useGrouping === "min2" ? 2 : 1;
    if (this.useGrouping && whole.length >= first + least) {
      for (let size = first; whole.length > size; size = later || first) {
        parts.unshift(part("group", this.group), part("integer", whole.slice(-size)));
        whole = whole.slice(0, -size);
      }
    }
    parts.unshift(part("integer", whole));
    return parts;
  }

  #exponentParts(exponent) {
    return [
      part("exponentSeparator", load(this.locale.data, "patterns")["exponent-sign"]),
      ...(exponent < 0 ? [part("exponentMinusSign", this.symbols.minus)] : []),
      part("exponentInteger", `${Math.abs(exponent)}`),
    ];
  }

  #signOf(isNegative, isZero) {
    const display = this.signDisplay;
    if (display === "never" || (isZero && (display === "exceptZero" || display === "negative"))) return;
    if (isNegative) return part("minusSign", this.symbols.minus);
    if (display === "always" || display === "exceptZero") return part("plusSign", "+");
  }

  #withAffixes(number, sign, [positive, negative]) {
    if (positive === "{0}") return sign ? [sign, ...number] : number;
    const usesNegative = negative && (sign?.type === "minusSign" || /[-−]/.test(negative));
    const pattern = !sign ? positive : usesNegative ? negative : `-${positive}`;
    const parts = [];
    for (const piece of pattern.match(/\{\d\}|[-−%]|[^-−%{]+/g)) {
      if (piece === "{0}") parts.push(...number);
      else if (piece === "{1}") parts.push(part("currency", this.currencySymbol));
      else if (piece === "%") parts.push(part(this.style.unit ? "unit" : "percentSign", piece));
      else parts.push(piece === "-" || piece === "−" ? sign : part("literal", piece));
    }
    // A currency that ends in a letter does not touch the digits.
    const index = parts.findIndex(({ type }) => type === "currency");
    if (index >= 0 && parts[index + 1]?.type === "integer" && !/[\p{S}\p{Z}]$/u.test(this.currencySymbol)) {
      parts.splice(index + 1, 0, part("literal", "\xa0"));
    }
    return parts;
  }

  // Gives the parts without a unit's or a currency's name, and what the form of such a name depends on.
  measure(value) {
    if (typeof value === "number" && !Number.isFinite(value)) {
      const isNaN = Number.isNaN(value);
      const word = isNaN ? part("nan", load(this.locale.data, "patterns")["not-a-number"]) : part("infinity", "∞");
      return { parts: this.#withAffixes([word], this.#signOf(value < 0, isNaN), this.patterns), digits: "NaN" };
    }
    const decimal = decimalOf(value);
    const { rounded, exponent, power } = this.#scale(this.style.style === "percent" ? shifted(decimal, 2) : decimal);
    const digits = digitsOf(rounded);
    const sign = this.#signOf(rounded.isNegative, !rounded.digits);
    let parts = this.#digitParts(digits);
    let patterns = this.patterns;
    if (this.compactDisplay && exponent) {
      const forms = this.#compactItem(power)[2];
      const isExactlyOne = digits === "1" && !rounded.isNegative && typeof forms === "object";
      parts = wrapped(parts, (isExactlyOne && forms[1]) || formOf(forms, this.locale.data, digits), "compact");
      patterns = this.compactCurrency ?? patterns;
    } else if (!this.compactDisplay && this.notation !== "standard") {
      parts.push(...this.#exponentParts(exponent));
    }
    parts = this.#withAffixes(parts, sign, patterns);
    return exponent < 0 ? { parts, digits: digitsOf(shifted(rounded, exponent)) } : { parts, digits, exponent };
  }

  formatToParts(value) {
    const { parts, digits, exponent } = this.measure(typeof value === "number" ? value : numericOf(value));
    if (!this.unitForms && !this.currencyName) return parts;
    const choose = (forms) => formOf(forms, this.locale.data, digits, exponent);
    if (this.unitForms) return wrapped(parts, choose(this.unitForms), "unit");
    const { pattern, forms } = this.currencyName;
    return wrapped(parts, choose(pattern).replace("{1}", choose(forms)), "currency");
  }

  format(value) {
    let text = "";
    for (const part of this.formatToParts(value)) text += part.value;
    return text;
  }

  resolvedOptions() {
    const { useGrouping, notation, compactDisplay, signDisplay } = this;
    return withoutUndefined({
      locale: nameOf(this.locale),
      numberingSystem: "latn",
      ...this.style,
      ...this.rounding.digits,
      ...{ useGrouping, notation, compactDisplay, signDisplay },
      ...this.rounding.manner,
    });
  }
};
