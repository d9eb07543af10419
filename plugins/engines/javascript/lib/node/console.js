// Node's `console` module, which is the global console.

module.exports = require("engine/console").console;
