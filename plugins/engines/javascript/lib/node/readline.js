// The `readline` module.

const { Interface } = require("node/readline/interface");

function send(stream, sequence, callback) {
  if (stream != null && sequence) return stream.write(sequence, callback);
  if (callback) require("engine/loop").nextTick(callback, null);
  return true;
}

const move = (steps, back, forward) => (steps ? `\x1b[${Math.abs(steps)}${steps < 0 ? back : forward}` : "");

function cursorTo(stream, x, y, callback) {
  if (typeof y === "function") [y, callback] = [undefined, y];
  const sequence = typeof y === "number" ? `\x1b[${y + 1};${x + 1}H` : `\x1b[${x + 1}G`;
  return send(stream, typeof x === "number" && sequence, callback);
}

module.exports = {
  Interface,
  clearLine: (stream, side, callback) => send(stream, `\x1b[${side < 0 ? 1 : side > 0 ? 0 : 2}K`, callback),
  clearScreenDown: (stream, callback) => send(stream, "\x1b[0J", callback),
  createInterface: (...args) => new Interface(...args),
  cursorTo,
  moveCursor: (stream, dx, dy, callback) => send(stream, move(dx, "D", "C") + move(dy, "A", "B"), callback),
  get promises() {
    return require("engine/modules/built-ins").load("readline/promises");
  },
};
