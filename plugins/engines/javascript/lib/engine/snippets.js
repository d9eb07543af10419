// The function `eval`, which an interpreter has in place of a script.

const { defineLazily, isReplaceable } = require("engine/globals");
const { addHostFunctions } = require("engine/wexec");

const DESCRIPTION = { name: "eval", signature: "function eval(snippet)", doc: "Evaluates a snippet." };

function makeRequire() {
  const commonjs = require("engine/modules/commonjs");
  return commonjs.makeRequire(new commonjs.Module("/[eval]"));
}

function withoutTypes(name, text) {
  const sources = require("engine/modules/sources");
  const source = sources.prepare({ name, text }, true);
  sources.trackPlaces(source);
  return source.text;
}

function start() {
  const isTypeScript = native.language() === "typescript";
  let snippets = 0;
  defineLazily(globalThis, "require", makeRequire);
  addHostFunctions(globalThis, (name) => name === "require" || isReplaceable(name));
  return {
    eval({ code, inputs }) {
      Object.assign(globalThis, inputs);
      const name = `<snippet-${++snippets}>`;
      // Without `await` it needs no promise, which would cost more than most snippets.
      const mayAwait = code.includes("await");
      const result = native.evaluate(isTypeScript ? withoutTypes(name, code) : code, name, mayAwait);
      return mayAwait ? result.then(({ value }) => value) : result;
    },
  };
}

module.exports = { DESCRIPTION, start };
