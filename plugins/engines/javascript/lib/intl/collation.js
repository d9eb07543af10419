// Makes the function that compares strings, for `Intl.Collator` and `localeCompare`.

const { keyword, nameOf, resolve, withKeywords } = require("intl/locales");
const { unsupported } = require("intl/options");

// Node reports any other locale as its language.
const NAMED_LOCALES = /^(en-US|de-AT|fr-CA|zh-.*)$/;

module.exports = function collation(locales, options) {
  const usage = options.choice("usage", ["sort", "search"], "sort");
  const locale = resolve(locales, options, true);
  if (locale.data === "zh-TW") throw unsupported(`The order of the locale "${locale.name}"`);
  if (usage === "search" && locale.language !== "en") {
    throw unsupported(`The usage "search" in the locale "${locale.name}"`);
  }
  const order = keyword(locale, "co", options.keyword("collation"));
  if (order && order !== "default") throw unsupported(`The collation "${order}"`);
  const numericOption = options.flag("numeric");
  const numeric = keyword(locale, "kn", numericOption ? "" : numericOption?.toString()) === "";
  const caseFirst =
    keyword(locale, "kf", options.choice("caseFirst", ["upper", "lower", "false"])) ??
    (locale.language === "da" ? "upper" : "false");
  const sensitivity = options.choice("sensitivity", ["base", "accent", "case", "variant"], "variant");
  const ignorePunctuation = options.flag("ignorePunctuation") ?? false;
  const tag = withKeywords(locale.data, { kf: caseFirst, kn: numeric ? "" : undefined });
  const compare = native.newCollator(tag, sensitivity, ignorePunctuation);
  if (!compare) throw unsupported(`The order of the locale "${tag}"`);
  const name = nameOf(locale, NAMED_LOCALES.test(locale.name) ? locale.name : locale.language);
  const resolved = { locale: name, usage, sensitivity, ignorePunctuation, collation: "default", numeric, caseFirst };
  return { compare, resolved };
};
