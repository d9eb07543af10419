// The global variables of a session. Each is a property of `globalThis` that can be defined again.

// The names of those that were declared with `const`, and the source of the running step.
const constants = new Set();
let source = "";

const property = (value) => ({ __proto__: null, value, enumerable: true, writable: true, configurable: true });

// One that an earlier `var` or `function` has made cannot be defined again, but it can be assigned.
function set(name, value) {
  constants.delete(name);
  if (!Reflect.defineProperty(globalThis, name, property(value))) globalThis[name] = value;
}

function refuseAssignment() {
  throw new TypeError("Assignment to constant variable.");
}

// Reading through a getter is slow. So a constant is guarded only from the first step that seems to assign to it.
function guardIfAssigned(name) {
  if (!source.includes(name)) return;
  const word = `(?<![\\w$.]|\\bconst\\s+)${name.replaceAll("$", "\\$")}(?![\\w$])`;
  const assignment = `${word}\\s*(?:(?:[-+*/%&|^]|\\*\\*|<<|>>>?|&&|\\|\\||\\?\\?)?=(?![=>])|\\+\\+|--)|(?:\\+\\+|--)\\s*${word}`;
  if (!new RegExp(assignment).test(source)) return;
  const value = globalThis[name];
  Reflect.defineProperty(globalThis, name, { __proto__: null, get: () => value, set: refuseAssignment });
}

// `declared` are the names that the step declares.
function beginStep(text, declared) {
  source = text;
  for (const name of declared) set(name, globalThis[name]);
  for (const name of constants) guardIfAssigned(name);
}

// Takes names with spaces between them, once their `const` has given them their values.
function fix(names) {
  for (const name of names.split(" ").filter(Boolean)) {
    constants.add(name);
    guardIfAssigned(name);
  }
  return {};
}

module.exports = { beginStep, fix, set };
