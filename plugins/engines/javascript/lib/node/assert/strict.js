// Node's `assert/strict` module.

module.exports = require("node/assert").strict;
