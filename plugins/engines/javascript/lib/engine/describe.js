// Describes the functions of a script.

const commonjs = require("engine/modules/commonjs");

const UNPRINTABLE = /[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/;

// `value` is missing for what has none before the script runs.
function describeExport(name, value) {
  if (typeof value !== "function") return { name, signature: `const ${name}` };
  const source = Function.prototype.toString.call(value);
  const [, keyword, bare, listed] = /^(async )?(?:([\w$]+)\s*=>|[^(]*\(([^)]*)\))/.exec(source) ?? [];
  const parameters = (bare ?? listed ?? "").replace(/\s+/g, " ").trim();
  const takesInput = parameters !== "" || /\barguments\b|\[native code\]/.test(source);
  return { name, signature: `${keyword ?? ""}function ${name}(${parameters})`, input: takesInput ? "value" : "none" };
}

function tryTo(get) {
  try {
    return get();
  } catch {
    return undefined;
  }
}

// `lookUp` gives the value of a name at the top level. Of all the names that follow `function`, it knows only those.
function topLevelFunctions({ text }, lookUp) {
  const names = Array.from(text.matchAll(/\bfunction[\s*]+([\w$\u00aa-\uffff]+)/g), ([, name]) => name);
  const entries = names.map((name) => [name, tryTo(() => lookUp(name))]);
  const isDeclared = (value) => typeof value === "function" && text.includes(Function.prototype.toString.call(value));
  return new Map(entries.filter(([, value]) => isDeclared(value)));
}

function commonJsFunctions(source, lookUp) {
  const found = topLevelFunctions(source, lookUp);
  if (source.text.includes("exports")) {
    const { names } = require("engine/modules/exported-names").scan(source.text);
    for (const name of names) if (!found.has(name) && name !== "__esModule") found.set(name, undefined);
    if (/\bmodule\.exports\s*=\s*(?:async\b|function\b|(?:[\w$]+|\([^()]*\))\s*=>)/.test(source.text))
      found.set("default");
  }
  return Array.from(found, ([name, value]) => describeExport(name, value));
}

// Also checks its syntax, and tells its `format`. None of the script runs.
function beforeRunning(source) {
  const lookUp = commonjs.hoist(source);
  if (lookUp) return { format: "commonjs", functions: commonJsFunctions(source, lookUp) };
  const { exports, unread } = require("engine/modules/probe").link(source);
  const names = Reflect.ownKeys(exports).filter((name) => typeof name === "string");
  const functions = names.map((name) =>
    describeExport(
      name,
      tryTo(() => exports[name]),
    ),
  );
  for (const specifier of unread) {
    const doc = "Its names are not known, since it is in no granted folder.";
    functions.push({ name: `* from ${specifier}`, signature: `export * from "${specifier}"`, doc, callable: false });
  }
  return { format: "module", functions };
}

// Those that an instance has from its class.
function methodNames(object) {
  const prototype = typeof object === "object" && !Array.isArray(object) && Object.getPrototypeOf(object);
  if (!prototype || prototype === Object.prototype) return [];
  const members = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  return members.filter(([name, { value }]) => value && name !== "constructor").map(([name]) => name);
}

// For CommonJS. Each also has its `value`.
function afterRunning(source, { exports, lookUp }) {
  const entry = (name, value, self) => [name, { ...describeExport(name, value), value: value.bind(self) }];
  const entries = Array.from(topLevelFunctions(source, lookUp), ([name, value]) => entry(name, value));
  if (typeof exports === "function") entries.push(entry("default", exports));
  for (const name of Object(exports) === exports ? [...methodNames(exports), ...Object.keys(exports)] : []) {
    const value = exports[name];
    if (typeof value === "function") entries.push(entry(name, value, exports));
  }
  // The host numbers functions in the order of their names' bytes, and would spell a control character out.
  const listed = [...new Map(entries).values()].filter(({ name }) => !UNPRINTABLE.test(name) && name.isWellFormed());
  return listed.sort((a, b) => native.compareBytes(native.encode(a.name), native.encode(b.name)));
}

module.exports = { afterRunning, beforeRunning };
