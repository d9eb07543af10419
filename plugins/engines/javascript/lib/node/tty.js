// The `tty` module. A script never has a terminal.

module.exports = { isatty: () => false };
