// The methods of a console, apart from where their text goes.

const STDOUT = 1;
const STDERR = 2;

const warn = (message) => require("node/process").emitWarning(message);

function durationText(milliseconds) {
  if (milliseconds < 1000) return `${Number(milliseconds.toFixed(3))}ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(3)}s`;
  const hours = Math.floor(milliseconds / 3_600_000);
  const rest = new Date(Math.round(milliseconds)).toISOString().slice("1970-01-01T00:".length, -1);
  return hours > 0 ? `${hours}:${rest} (h:mm:ss.mmm)` : `${rest.replace(/^0/, "")} (m:ss.mmm)`;
}

function counting(console) {
  const counts = new Map();
  return {
    count(label = "default") {
      const name = `${label}`;
      counts.set(name, (counts.get(name) ?? 0) + 1);
      console.log(`${name}: ${counts.get(name)}`);
    },
    countReset(label = "default") {
      if (!counts.delete(`${label}`)) warn(`Count for '${label}' does not exist`);
    },
  };
}

function timing(console) {
  const starts = new Map();
  function report(method, name, values) {
    if (starts.has(name)) console.log("%s: %s", name, durationText(native.now() - starts.get(name)), ...values);
    else warn(`No such label '${name}' for console.${method}()`);
  }
  return {
    time(label = "default") {
      if (starts.has(`${label}`)) warn(`Label '${label}' already exists for console.time()`);
      else starts.set(`${label}`, native.now());
    },
    timeLog(label = "default", ...values) {
      report("timeLog", `${label}`, values);
    },
    timeEnd(label = "default") {
      report("timeEnd", `${label}`, []);
      starts.delete(`${label}`);
    },
  };
}

function grouping(console, indentation, step) {
  function group(...labels) {
    if (labels.length > 0) console.log(...labels);
    indentation.text += " ".repeat(step);
  }
  function groupEnd() {
    indentation.text = indentation.text.slice(step);
  }
  return { group, groupCollapsed: group, groupEnd };
}

// As in Node without an inspector or a terminal, this does nothing.
function ignore() {}

// Most methods print through `console.log`, so a script that replaces it sees their text. `optionsFor` gives the
// options with which values are inspected for a descriptor.
function consoleMethods({ console, write, indentation, groupIndentation = 2, optionsFor = () => ({}) }) {
  const format = (fd, values) => require("node/util/format").formatWithOptions(optionsFor(fd), ...values);
  const printer =
    (fd) =>
    (...values) =>
      write(fd, format(fd, values));
  return {
    log: printer(STDOUT),
    info: printer(STDOUT),
    debug: printer(STDOUT),
    dirxml: printer(STDOUT),
    warn: printer(STDERR),
    error: printer(STDERR),
    dir(value, options) {
      const { inspect } = require("node/util/inspect");
      write(STDOUT, inspect(value, { customInspect: false, ...optionsFor(STDOUT), ...options }));
    },
    table(data, columns) {
      if (columns !== undefined && !Array.isArray(columns)) {
        throw require("engine/errors").invalidType("properties", "an instance of Array", columns);
      }
      const isTabular = typeof data === "object" && data !== null;
      console.log(isTabular ? require("node/console/table")(data, columns, optionsFor(STDOUT)) : data);
    },
    trace(...values) {
      const trace = { name: "Trace", message: format(STDERR, values) };
      Error.captureStackTrace(trace, console.trace);
      console.error(trace.stack);
    },
    assert(condition, ...values) {
      if (condition) return;
      if (typeof values[0] === "string") console.warn(`Assertion failed: ${values[0]}`, ...values.slice(1));
      else console.warn("Assertion failed", ...values);
    },
    ...counting(console),
    ...timing(console),
    ...grouping(console, indentation, groupIndentation),
    clear: ignore,
    profile: ignore,
    profileEnd: ignore,
    timeStamp: ignore,
  };
}

module.exports = { consoleMethods, global: consoleMethods(require("engine/console")) };
