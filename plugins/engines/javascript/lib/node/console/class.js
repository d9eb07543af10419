// The `Console` class, for consoles that write to streams of a script's choice.

const { checkInteger, checkType, coded, invalidValue } = require("engine/errors");
const { consoleMethods } = require("node/console/methods");

const ownMethods = new WeakMap();

const isWritable = (stream) => typeof stream?.write === "function";

function checkOptions({
  stdout,
  stderr = stdout,
  colorMode = "auto",
  inspectOptions,
  groupIndentation,
  ignoreErrors = true,
}) {
  for (const [name, stream] of Object.entries({ stdout, stderr })) {
    if (isWritable(stream)) continue;
    throw coded(TypeError, "ERR_CONSOLE_WRITABLE_STREAM", `Console expects a writable stream instance for ${name}`);
  }
  if (typeof colorMode !== "boolean" && colorMode !== "auto") {
    throw invalidValue("colorMode", colorMode, "must be one of: 'auto', true, false");
  }
  if (groupIndentation !== undefined) checkInteger(groupIndentation, "groupIndentation", 0, 1000);
  if (inspectOptions !== undefined) checkType(inspectOptions, "options.inspectOptions", "object");
  return { streams: { 1: stdout, 2: stderr }, colorMode, inspectOptions, groupIndentation, ignoreErrors };
}

function ignoreError() {}

function writeIgnoringErrors(stream, text) {
  try {
    // A stream emits the error of a write after it has called back, and that throws if nothing listens.
    stream.write(text, (error) => error && stream.listenerCount("error") === 0 && stream.once("error", ignoreError));
  } catch {
    // A console must not stop the program.
  }
}

// This is no `class`, as it may be called without `new`.
function Console(stdout, stderr, ignoreErrors) {
  if (!new.target) return new Console(stdout, stderr, ignoreErrors);
  const options = checkOptions(!stdout || isWritable(stdout) ? { stdout, stderr, ignoreErrors } : stdout);
  const { streams, colorMode, inspectOptions, groupIndentation } = options;
  const indentation = { text: "" };
  const write = (fd, text) => {
    const lines = `${indentation.text}${text.replaceAll("\n", `\n${indentation.text}`)}\n`;
    if (options.ignoreErrors) writeIgnoringErrors(streams[fd], lines);
    else streams[fd].write(lines);
  };
  const optionsFor = (fd) => {
    const colors = colorMode === "auto" ? require("node/util/style-text").showsColors(streams[fd]) : colorMode;
    return { colors, ...inspectOptions };
  };
  const methods = consoleMethods({ console: this, write, indentation, groupIndentation, optionsFor });
  ownMethods.set(this, methods);
  // Each method is bound, and a subclass may have replaced it.
  for (const name of Object.keys(methods)) this[name] = this[name].bind(this);
}

for (const name of Object.keys(require("node/console/methods").global)) {
  Console.prototype[name] = function (...values) {
    ownMethods.get(this)[name](...values);
  };
}

Object.defineProperty(Console, Symbol.hasInstance, {
  value(object) {
    const isGlobal = this === Console && object === require("engine/console").console;
    return isGlobal || Object.prototype.isPrototypeOf.call(this.prototype, object);
  },
});

module.exports = { Console };
