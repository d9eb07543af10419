// `util.parseEnv`: the variables in the text of a `.env` file.

const ASSIGNMENT = /^[ \t]*(?:export +)?([^\s=#][^=\n]*)=[ \t]*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|([^#\n]*))/gm;

function parseEnv(content) {
  const text = require("engine/errors").checkType(content, "content", "string").replaceAll("\r", "");
  const entries = Array.from(text.matchAll(ASSIGNMENT), ([, name, double, single, back, bare]) => [
    name.trim(),
    double?.replaceAll("\\n", "\n") ?? single ?? back ?? bare.trim(),
  ]);
  return Object.fromEntries(entries.sort(([left], [right]) => (left > right) - (left < right)));
}

module.exports = parseEnv;
