// `Intl.Collator`.

class Collator {
  #compare;
  #resolved;

  constructor(locales, options) {
    const { compare, resolved } = require("intl/collation")(locales, options);
    this.#compare = (left, right) => compare(`${left}`, `${right}`);
    this.#resolved = resolved;
  }

  get compare() {
    return this.#compare;
  }

  resolvedOptions() {
    return { ...this.#resolved };
  }
}

module.exports = require("intl/locales").publish(Collator, { isCallable: true, ignoresRegion: true });
