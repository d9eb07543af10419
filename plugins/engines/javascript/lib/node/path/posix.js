// Node's `path/posix` module.

module.exports = require("node/path");
