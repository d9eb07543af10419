// `Intl.DateTimeFormat`.

const DateFormatter = require("intl/dates/formatter");

function timeOf(date) {
  const time = date === undefined ? Date.now() : Math.trunc(+date);
  if (!(Math.abs(time) <= 8.64e15)) throw new RangeError("Invalid time value");
  return time;
}

class DateTimeFormat {
  #formatter;
  #format;

  constructor(locales, options) {
    this.#formatter = new DateFormatter(locales, options);
  }

  get format() {
    return (this.#format ??= (date) => this.#formatter.format(timeOf(date)));
  }

  formatToParts(date) {
    return this.#formatter.formatToParts(timeOf(date));
  }

  // Gives nothing if the two ends look the same.
  #rangeParts(start, end) {
    if (start === undefined) throw new TypeError("Invalid startDate : undefined");
    if (end === undefined) throw new TypeError("Invalid endDate : undefined");
    return require("intl/dates/ranges")(this.#formatter, timeOf(start), timeOf(end));
  }

  formatRange(start, end) {
    return this.#rangeParts(start, end)?.reduce((text, part) => text + part.value, "") ?? this.format(start);
  }

  formatRangeToParts(start, end) {
    return this.#rangeParts(start, end) ?? this.formatToParts(start).map((part) => ({ ...part, source: "shared" }));
  }

  resolvedOptions() {
    return this.#formatter.resolvedOptions();
  }
}

module.exports = require("intl/locales").publish(DateTimeFormat, { isCallable: true });
