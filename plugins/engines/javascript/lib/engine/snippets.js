// The function `eval`, which an interpreter has in place of a script.

const { defineLazily, isReplaceable } = require("engine/globals");
const { addHostFunctions } = require("engine/wexec");

const DESCRIPTION = { name: "eval", signature: "function eval(snippet)", doc: "Evaluates a snippet." };

let snippets = 0;
const nextName = () => `<snippet-${++snippets}>`;
// The folder from which they import.
let folder = "";

function makeRequire() {
  const commonjs = require("engine/modules/commonjs");
  return commonjs.makeRequire(new commonjs.Module(`${folder}/[eval]`));
}

function withoutTypes(name, text) {
  const sources = require("engine/modules/sources");
  const source = sources.prepare({ name, text }, true);
  sources.enter(source);
  return source.text;
}

function start() {
  const isTypeScript = native.language() === "typescript";
  defineLazily(globalThis, "require", makeRequire);
  addHostFunctions(globalThis, (name) => name === "require" || isReplaceable(name));
  return {
    eval({ code, inputs }) {
      Object.assign(globalThis, inputs);
      const name = nextName();
      // Without `await` it needs no promise, which would cost more than most snippets.
      const mayAwait = code.includes("await");
      if (code.includes("RegExp")) require("engine/modules/sources").enter({ name, text: code });
      const result = native.evaluate(isTypeScript ? withoutTypes(name, code) : code, name, mayAwait);
      return mayAwait ? result.then(({ value }) => value) : result;
    },
  };
}

module.exports = { DESCRIPTION, folder: () => folder, moveTo: (path) => void (folder = path), nextName, start };
