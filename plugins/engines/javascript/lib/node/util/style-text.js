// `util.styleText`, and the test of whether a stream shows colors.

const { checkType, invalidType, invalidValue } = require("engine/errors");
const palette = require("node/util/inspect/palette");

function codesOf(name) {
  if (palette.colors[name]) return palette.colors[name];
  const names = Object.keys(palette.colors).map((known) => `'${known}'`);
  throw invalidValue("format", name, `must be one of: ${names.join(", ")}`);
}

function showsColors(stream) {
  const forced = require("node/process").env.FORCE_COLOR;
  if (forced !== undefined) return ["", "1", "2", "3", "true"].includes(forced);
  return Boolean(stream?.isTTY) && (stream.getColorDepth?.() ?? Infinity) > 2;
}

function wrap(text, [opening, closing]) {
  const [open, close] = [`\x1b[${opening}m`, `\x1b[${closing}m`];
  // A styled part inside the text ends this style too. Bold and dim share their closing code, and add up.
  const resumed = closing === palette.colors.bold[1] ? close + open : open;
  return open + text.replaceAll(close, (_, at) => (at + close.length < text.length ? resumed : close)) + close;
}

function styleText(format, text, { validateStream = true, stream } = {}) {
  checkType(text, "text", "string");
  checkType(validateStream, "options.validateStream", "boolean");
  if (validateStream && stream !== undefined && typeof stream?.on !== "function") {
    throw invalidType("stream", "an instance of ReadableStream, WritableStream, or Stream", stream);
  }
  const styles = [format]
    .flat()
    .filter((name) => name !== "none")
    .map(codesOf);
  return validateStream && !showsColors(stream) ? text : styles.reduceRight(wrap, text);
}

module.exports = { showsColors, styleText };
