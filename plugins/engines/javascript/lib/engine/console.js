// The global `console`. Printing strings and numbers needs no other file.

const indentation = { text: "" };
// `process.stdout` and `process.stderr`, once a script has them and so may have replaced their `write`.
const streams = [];

function write(fd, line) {
  const text = indentation.text ? `${line.replace(/^/gm, indentation.text)}\n` : `${line}\n`;
  if (streams[fd]) streams[fd].write(text);
  else native.print(fd, text);
}

function format(values) {
  let line = "";
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    const type = typeof value;
    let text;
    if (type === "string" && (index > 0 || values.length === 1 || !value.includes("%"))) text = value;
    else if (type === "number") text = Object.is(value, -0) ? "-0" : `${value}`;
    else if (type === "bigint") text = `${value}n`;
    else if (type === "boolean" || type === "undefined" || value === null) text = `${value}`;
    else return require("node/util/format").formatWithOptions({}, ...values);
    line = index === 0 ? text : `${line} ${text}`;
  }
  return line;
}

const console = {
  log: (...values) => write(1, format(values)),
  warn: (...values) => write(2, format(values)),
  error: (...values) => write(2, format(values)),
  info: (...values) => write(1, format(values)),
  debug: (...values) => write(1, format(values)),
};

const OTHER_METHODS = `assert clear count countReset dir dirxml group groupCollapsed groupEnd profile profileEnd table time
  timeEnd timeLog timeStamp trace`;
for (const name of OTHER_METHODS.split(/\s+/)) {
  console[name] = (...values) => require("node/console/methods").global[name](...values);
}
Object.defineProperties(console, {
  Console: { get: () => require("node/console/class").Console, configurable: true },
  [Symbol.toStringTag]: { value: "console", configurable: true },
});

module.exports = { console, indentation, streams, write };
