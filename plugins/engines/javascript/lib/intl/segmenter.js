// `Intl.Segmenter`.

const { publish, resolve } = require("intl/locales");
const { unsupported } = require("intl/options");

// These scripts have no spaces between words, so Node finds the words with dictionaries.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]{2}/u;

function segmentsOf(input, granularity) {
  const unspaced = granularity === "word" && UNSPACED.exec(input);
  if (unspaced) throw unsupported(`The dictionary that finds the words in text such as "${unspaced[0]}"`);
  const lengths = native.segmentLengths(input, granularity);
  function describe(index, length) {
    const segment = input.slice(index, index + length);
    if (granularity !== "word") return { segment, index, input };
    return { segment, index, input, isWordLike: /[\p{Alphabetic}\p{Nd}]|\p{Pc}{2}/u.test(segment) };
  }
  return Object.create({
    containing(position) {
      position = Math.trunc(+position) || 0;
      let index = 0;
      for (const length of position < 0 ? [] : lengths) {
        if (position < index + length) return describe(index, length);
        index += length;
      }
    },
    *[Symbol.iterator]() {
      let index = 0;
      for (const length of lengths) {
        yield describe(index, length);
        index += length;
      }
    },
  });
}

class Segmenter {
  #locale;
  #granularity;

  constructor(locales, options) {
    this.#locale = resolve(locales, options, true).name;
    this.#granularity = options.choice("granularity", ["grapheme", "word", "sentence"], "grapheme");
  }

  segment(text) {
    return segmentsOf(`${text}`, this.#granularity);
  }

  resolvedOptions() {
    return { locale: this.#locale, granularity: this.#granularity };
  }
}

module.exports = publish(Segmenter, { ignoresRegion: true });
