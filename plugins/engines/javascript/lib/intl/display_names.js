// `Intl.DisplayNames`, with the long English names of languages, regions, scripts and currencies.

const { canonical, load, parse, publish, resolve } = require("intl/locales");
const { unsupported, WIDTHS, withoutUndefined } = require("intl/options");

const CODES = {
  language: /^([a-z]{2,3}|[a-z]{5,8})(-[a-z\d]{2,8})*$/i,
  region: /^([a-z]{2}|\d{3})$/i,
  script: /^[a-z]{4}$/i,
  currency: /^[a-z]{3}$/i,
};

// A dialect has a name of its own, such as "British English". What that leaves out follows in brackets.
function languageName(names, tag, usesDialects, hasFallback) {
  const { language, script, region, variants } = parse(tag);
  if (variants) throw unsupported(`The name of the language "${tag}"`);
  const dialects = usesDialects ? [[script, region], [script], [region]].filter((it) => it.every(Boolean)) : [];
  const nameWith = (subtags) => names[`language ${[language, ...subtags].join("-")}`];
  const covered = dialects.find(nameWith) ?? [];
  const details = Object.entries({ script, region })
    .filter(([, code]) => code && !covered.includes(code))
    .map(
      ([type, code]) =>
        names[`${type} ${code}`]?.replace("(", "[").replace(")", "]") ?? (hasFallback ? code : undefined),
    );
  const name = nameWith(covered);
  if (!name || details.includes(undefined)) return;
  return details.length ? `${name} (${details.join(", ")})` : name;
}

class DisplayNames {
  #names;
  #resolved;

  constructor(locales, options) {
    const locale = resolve(locales, options);
    const style = options.choice("style", WIDTHS, "long");
    const type = options.choice("type", [...Object.keys(CODES), "calendar", "dateTimeField"]);
    if (!type) throw new TypeError("invalid_argument");
    const fallback = options.choice("fallback", ["code", "none"], "code");
    const display = options.choice("languageDisplay", ["dialect", "standard"], "dialect");
    if (locale.language !== "en") throw unsupported(`\`Intl.DisplayNames\` in the locale "${locale.name}"`);
    if (style !== "long") throw unsupported(`The style "${style}" of \`Intl.DisplayNames\``);
    if (!CODES[type]) throw unsupported(`The type "${type}" of \`Intl.DisplayNames\``);
    this.#names = load(locale.data, "display-names");
    const languageDisplay = type === "language" ? display : undefined;
    this.#resolved = withoutUndefined({ locale: locale.name, style, type, fallback, languageDisplay });
  }

  of(code) {
    code = `${code}`;
    const { type, fallback, languageDisplay } = this.#resolved;
    if (!CODES[type].test(code)) throw new RangeError("invalid_argument");
    const name =
      type === "language"
        ? languageName(this.#names, canonical(code), languageDisplay === "dialect", fallback === "code")
        : this.#names[`${type} ${type === "currency" ? code.toUpperCase() : code}`];
    return name ?? (fallback === "code" ? code : undefined);
  }

  resolvedOptions() {
    return { ...this.#resolved };
  }
}

module.exports = publish(DisplayNames);
