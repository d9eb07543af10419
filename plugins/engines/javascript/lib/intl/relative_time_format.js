// `Intl.RelativeTimeFormat`.

const { checkDigits, load, nameOf, publish, resolve } = require("intl/locales");
const NumberFormatter = require("intl/numbers/formatter");
const { Options, WIDTHS } = require("intl/options");
const { formOf } = require("intl/plurals");

const literal = (value) => (value ? [{ type: "literal", value }] : []);

class RelativeTimeFormat {
  #locale;
  #style;
  #numeric;
  #numbers;

  constructor(locales, options) {
    this.#locale = resolve(locales, options);
    checkDigits(this.#locale, options);
    this.#style = options.choice("style", WIDTHS, "long");
    this.#numeric = options.choice("numeric", ["always", "auto"], "always");
    this.#numbers = new NumberFormatter(this.#locale.data, new Options());
  }

  #parts(value, givenUnit, method) {
    const caller = `Intl.RelativeTimeFormat.prototype.${method}()`;
    value = +value;
    const unit = `${givenUnit}`.replace(/s$/, "");
    if (!Number.isFinite(value)) throw new RangeError(`Value need to be finite number for ${caller}`);
    const names = load(this.#locale.data, "relative")[`${this.#style}-${unit}`];
    if (!names) throw new RangeError(`Invalid unit argument for ${caller} '${givenUnit}'`);
    const [past, future, words] = names;
    // ICU takes a value for a whole number if it is that to two places.
    const word = this.#numeric === "auto" && words[(Math.sign(value) * Math.round(Math.abs(value) * 100)) / 100];
    if (word) return literal(word);
    const { parts, digits } = this.#numbers.measure(Math.abs(value));
    const forms = value < 0 || Object.is(value, -0) ? past : future;
    const [before, after] = formOf(forms, this.#locale.data, digits).split("{0}");
    if (after === undefined) return literal(before);
    return [...literal(before), ...parts.map((part) => ({ ...part, unit })), ...literal(after)];
  }

  format(value, unit) {
    return this.#parts(value, unit, "format").reduce((text, part) => text + part.value, "");
  }

  formatToParts(value, unit) {
    return this.#parts(value, unit, "formatToParts");
  }

  resolvedOptions() {
    return { locale: nameOf(this.#locale), style: this.#style, numeric: this.#numeric, numberingSystem: "latn" };
  }
}

module.exports = publish(RelativeTimeFormat);
