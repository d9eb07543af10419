// The `Intl` object. Each member is loaded when it is first read.

const members = {
  getCanonicalLocales: () => require("intl/locales").getCanonicalLocales,
  supportedValuesOf: () => require("intl/supported_values"),
  DateTimeFormat: () => require("intl/date_time_format"),
  NumberFormat: () => require("intl/number_format"),
  Collator: () => require("intl/collator"),
  PluralRules: () => require("intl/plural_rules"),
  RelativeTimeFormat: () => require("intl/relative_time_format"),
  ListFormat: () => require("intl/list_format"),
  Locale: () => require("intl/locale"),
  DisplayNames: () => require("intl/display_names"),
  Segmenter: () => require("intl/segmenter"),
};

const Intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl", configurable: true });

for (const [name, load] of Object.entries(members)) {
  const set = (value) => Reflect.defineProperty(Intl, name, { value, writable: true });
  function get() {
    const value = load();
    set(value);
    return value;
  }
  Object.defineProperty(Intl, name, { get, set, configurable: true });
}

module.exports = Intl;
