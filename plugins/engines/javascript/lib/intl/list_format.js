// `Intl.ListFormat`.

const { load, publish, resolve } = require("intl/locales");
const { WIDTHS } = require("intl/options");

// Spanish changes "y" and "o" before a word that starts with the same sound.
function inSpanish(separator, next) {
  if (separator === " y " && /^(i|hi(?![ae]))/i.test(next)) return " e ";
  return separator === " o " && /^(h?o|8|11( |$))/i.test(next) ? " u " : separator;
}

class ListFormat {
  #locale;
  #type;
  #style;

  constructor(locales, options) {
    this.#locale = resolve(locales, options);
    this.#type = options.choice("type", ["conjunction", "disjunction", "unit"], "conjunction");
    this.#style = options.choice("style", WIDTHS, "long");
  }

  #parts(list = []) {
    const items = [...list];
    const [pair, first, middle, last] = load(this.#locale.data, "lists")[`${this.#style}-${this.#type}`];
    const parts = [];
    for (const [index, value] of items.entries()) {
      if (typeof value !== "string") throw new TypeError(`Iterable yielded ${String(value)} which is not a string`);
      let separator = items.length === 2 ? pair : index === 1 ? first : index === items.length - 1 ? last : middle;
      if (this.#locale.language === "es") separator = inSpanish(separator, value);
      if (index > 0 && separator) parts.push({ type: "literal", value: separator });
      parts.push({ type: "element", value });
    }
    return parts;
  }

  format(list) {
    return this.#parts(list).reduce((text, part) => text + part.value, "");
  }

  formatToParts(list) {
    return this.#parts(list);
  }

  resolvedOptions() {
    return { locale: this.#locale.name, type: this.#type, style: this.#style };
  }
}

module.exports = publish(ListFormat);
