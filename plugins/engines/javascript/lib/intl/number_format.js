// `Intl.NumberFormat`.

const NumberFormatter = require("intl/numbers/formatter");
const { unsupported } = require("intl/options");

class NumberFormat {
  #formatter;
  #format;

  constructor(locales, options) {
    this.#formatter = new NumberFormatter(locales, options);
  }

  get format() {
    return (this.#format ??= (value) => this.#formatter.format(value));
  }

  formatToParts(value) {
    return this.#formatter.formatToParts(value);
  }

  formatRange() {
    throw unsupported("`Intl.NumberFormat.prototype.formatRange`");
  }

  formatRangeToParts() {
    throw unsupported("`Intl.NumberFormat.prototype.formatRangeToParts`");
  }

  resolvedOptions() {
    return this.#formatter.resolvedOptions();
  }
}

module.exports = require("intl/locales").publish(NumberFormat, { isCallable: true });
