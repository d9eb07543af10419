// `util.inspect`: its options and its properties.

const { Printer } = require("node/util/inspect/printer");

const defaults = Object.seal({
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
});

// The old form, `inspect(value, showHidden, depth, colors)`, works too.
function inspect(value, options, ...rest) {
  if (options === undefined && rest.length === 0) return new Printer(defaults, inspect).value(value, 0);
  const merged = { ...defaults };
  if (rest[0] !== undefined) merged.depth = rest[0];
  if (rest[1] !== undefined) merged.colors = rest[1];
  Object.assign(merged, typeof options === "boolean" ? { showHidden: options } : options);
  return new Printer(merged, inspect).value(value, 0);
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
    get: () => defaults,
    set: (options) => Object.assign(defaults, require("engine/errors").checkType(options, "options", "object")),
  },
  colors: paletteAccessor("colors"),
  styles: paletteAccessor("styles"),
});

module.exports = { inspect };
