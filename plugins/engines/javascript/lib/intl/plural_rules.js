// `Intl.PluralRules`.

const { publish, resolve } = require("intl/locales");
const { decimalOf, digitsOf, readRounding, round } = require("intl/numbers/rounding");
const { unsupported, withoutUndefined } = require("intl/options");
const { categoriesOf, categoryOf } = require("intl/plurals");

class PluralRules {
  #locale;
  #type;
  #rounding;

  constructor(locales, options) {
    this.#locale = resolve(locales, options, true);
    this.#type = options.choice("type", ["cardinal", "ordinal"], "cardinal");
    this.#rounding = readRounding(options, 0, 3, false);
  }

  select(value) {
    value = +value;
    if (!Number.isFinite(value)) return "other";
    const digits = digitsOf(round(decimalOf(value), this.#rounding));
    return categoryOf(this.#locale.data, digits, 0, this.#type === "ordinal");
  }

  selectRange() {
    throw unsupported("`Intl.PluralRules.prototype.selectRange`");
  }

  resolvedOptions() {
    const { name, data, language, isDefault } = this.#locale;
    const categories = categoriesOf(data, this.#type === "ordinal");
    return withoutUndefined({
      locale: isDefault || name === "pt-PT" ? name : language,
      type: this.#type,
      ...this.#rounding.digits,
      pluralCategories: [...categories.slice(0, -1).sort(), "other"],
      ...this.#rounding.manner,
    });
  }
}

module.exports = publish(PluralRules, { ignoresRegion: true });
