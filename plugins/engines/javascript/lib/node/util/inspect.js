// `util.inspect`: its options and its properties.

const { defaults, plainText, shareDefaults } = require("node/util/inspect/plain");

const print = (value, options) => new (require("node/util/inspect/printer").Printer)(options, inspect).value(value, 0);

// The old form, `inspect(value, showHidden, depth, colors)`, works too.
function inspect(value, options, ...rest) {
  if (options === undefined && rest.length === 0) return plainText(value) ?? print(value, defaults);
  const merged = { ...defaults };
  if (rest[0] !== undefined) merged.depth = rest[0];
  if (rest[1] !== undefined) merged.colors = rest[1];
  Object.assign(merged, typeof options === "boolean" ? { showHidden: options } : options);
  return print(value, merged);
}

function paletteAccessor(name) {
  return {
    get: () => require("node/util/inspect/palette")[name],
    set: (value) => (require("node/util/inspect/palette")[name] = value),
    enumerable: true,
    configurable: true,
  };
}

inspect.custom = Symbol.for("nodejs.util.inspect.custom");
Object.defineProperties(inspect, {
  defaultOptions: {
    get: shareDefaults,
    set: (options) => Object.assign(shareDefaults(), require("engine/errors").checkType(options, "options", "object")),
  },
  colors: paletteAccessor("colors"),
  styles: paletteAccessor("styles"),
});

module.exports = { inspect };
