// The host functions of a session. Calls of those that are async overlap.

const calls = require("engine/calls");
const { define } = require("engine/globals");
const host = require("engine/host");
const { wexec } = require("engine/wexec");

// A script may replace this.
const { parse } = JSON;

function callOverlapping(name, args) {
  const packed = host.pack(args);
  return new Promise((resolve, reject) => {
    const settle = (hasSucceeded, bytes) => {
      try {
        resolve(host.unpack(native.readReply(hasSucceeded, bytes)));
      } catch (error) {
        reject(error);
      }
    };
    calls.start(() => native.startCall(name, ...packed), settle);
  });
}

// As for any function, a parameter that gets `undefined` has its default.
const given = (args) => args.slice(0, args.findLastIndex((value) => value !== undefined) + 1);

function makeFunction({ name, signature, doc, is_async }) {
  const { [name]: made } = is_async
    ? { [name]: async (...args) => await callOverlapping(name, given(args)) }
    : { [name]: (...args) => host.call(name, ...given(args)) };
  const source = `${is_async ? "async " : ""}function ${name}${signature} { /* ${doc || "a host function"} */ }`;
  for (const [key, value] of Object.entries({ signature, doc, toString: () => source })) define(made, key, value);
  return made;
}

// The descriptions as the last step got them, and the version of each function in those.
let described;
const versions = new Map();
const OWN_NAMES =
  /^(?:HostError|args|call|config|env|exit|hostFunctions|read(?:Dir|File|FileBytes|Line|Stdin|StdinBytes)|write|writeFile)$/;

// Defines those that are new. A step may have given the names of the others to values of its own.
function update(descriptions) {
  if (descriptions === described) return;
  for (const description of parse(descriptions)) {
    const { name, version } = description;
    if (versions.get(name) === version) continue;
    const made = makeFunction(description);
    require("engine/session/variables").set(name, made);
    if (!OWN_NAMES.test(name)) wexec[name] = made;
    versions.set(name, version);
  }
  [described, host.functions.current] = [descriptions, [...versions.keys()]];
}

module.exports = { update };
