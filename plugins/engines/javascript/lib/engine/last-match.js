// `RegExp.$1` and the like, which QuickJS lacks. They make every match slower, so only a source that uses them gets them.

const { define } = require("engine/globals");

const { exec } = RegExp.prototype;
let last = Object.assign([""], { index: 0, input: "" });

define(RegExp.prototype, "exec", function (text) {
  const match = exec.call(this, text);
  last = match ?? last;
  return match;
});

const getters = {
  "input $_": () => last.input,
  "lastMatch $&": () => last[0],
  "lastParen $+": () => (last.length > 1 && last.at(-1)) || "",
  "leftContext $`": () => last.input.slice(0, last.index),
  "rightContext $'": () => last.input.slice(last.index + last[0].length),
};
for (let group = 1; group <= 9; group++) getters[`$${group}`] = () => last[group] ?? "";
for (const [names, get] of Object.entries(getters)) {
  for (const name of names.split(" "))
    Object.defineProperty(RegExp, name, { __proto__: null, get, configurable: true });
}
