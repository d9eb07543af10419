// The terminal's colors, and which kind of value has which.

const colors = {
  __proto__: null,
  reset: [0, 0],
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  doubleunderline: [21, 24],
};

function addHues(firstCode, closingCode, nameOf) {
  ["Black", "Red", "Green", "Yellow", "Blue", "Magenta", "Cyan", "White"].forEach((hue, index) => {
    colors[nameOf(hue)] = [firstCode + index, closingCode];
  });
}

addHues(30, 39, (hue) => hue.toLowerCase());
addHues(40, 49, (hue) => `bg${hue}`);
Object.assign(colors, { framed: [51, 54], overlined: [53, 55] });
addHues(90, 39, (hue) => (hue === "Black" ? "gray" : `${hue.toLowerCase()}Bright`));
addHues(100, 49, (hue) => (hue === "Black" ? "bgGray" : `bg${hue}Bright`));

const aliases = {
  grey: "gray",
  blackBright: "gray",
  bgGrey: "bgGray",
  bgBlackBright: "bgGray",
  faint: "dim",
  crossedout: "strikethrough",
  strikeThrough: "strikethrough",
  crossedOut: "strikethrough",
  conceal: "hidden",
  swapColors: "inverse",
  swapcolors: "inverse",
  doubleUnderline: "doubleunderline",
};
for (const [alias, name] of Object.entries(aliases)) {
  Object.defineProperty(colors, alias, {
    get: () => colors[name],
    set: (codes) => (colors[name] = codes),
    configurable: true,
  });
}

const styles = {
  __proto__: null,
  special: "cyan",
  number: "yellow",
  bigint: "yellow",
  boolean: "yellow",
  undefined: "grey",
  null: "bold",
  string: "green",
  symbol: "green",
  date: "magenta",
  regexp: "red",
  module: "underline",
};

function paint(text, style) {
  const codes = module.exports.colors[module.exports.styles[style]];
  return codes ? `\x1b[${codes[0]}m${text}\x1b[${codes[1]}m` : text;
}

module.exports = { colors, paint, styles };
