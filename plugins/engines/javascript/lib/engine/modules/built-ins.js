// Node's built-in modules. A module or a member that the engine lacks can be imported, and throws when it is used.

const ALL = new Set(native.packedJson("built-ins"));
const ONLY_WITH_PREFIX = /^(?:sea|sqlite|test)\b/;

const loaded = new Map();

// Returns the name without `node:`, or nothing if the specifier names no built-in module.
function idOf(specifier) {
  const id = specifier.replace(/^node:/, "");
  return ALL.has(id) && (id !== specifier || !ONLY_WITH_PREFIX.test(id)) ? id : undefined;
}

const isPresent = (id) => native.isPacked(`lib/node/${id}`);
const namesOf = (id) => native.packedJson(`exports/${id}`);

// A module may extend or wrap what it never uses, so a stub has what every function has.
function stub(what) {
  function refuse() {
    throw require("engine/errors").unavailable(`\`${what}\``);
  }
  const isHarmless = (key) => typeof key === "symbol" || key === "then" || key === "__esModule" || key in refuse;
  refuse[Symbol.toPrimitive] = refuse;
  return new Proxy(refuse, { get: (target, key) => (isHarmless(key) ? target[key] : refuse()) });
}

// Few scripts miss a member, so the stubs are only made then.
function addStubs(id, exports) {
  if (Object.getPrototypeOf(exports) !== Object.prototype) return exports;
  const get = (target, key, self) =>
    key in target || !namesOf(id).includes(key) ? Reflect.get(target, key, self) : stub(`${id}.${key}`);
  return Object.setPrototypeOf(exports, new Proxy({}, { get }));
}

function absentModule(id) {
  // `node:test` is a function itself.
  const exports = id === "test" ? () => stub("node:test")() : {};
  return Object.assign(exports, Object.fromEntries(namesOf(id).map((name) => [name, stub(`${id}.${name}`)])));
}

function load(id) {
  if (!loaded.has(id)) loaded.set(id, isPresent(id) ? addStubs(id, require(`node/${id}`)) : absentModule(id));
  return loaded.get(id);
}

function member(id, name) {
  const exports = load(id);
  return name in exports ? exports[name] : stub(`${id}.${name}`);
}

module.exports = { idOf, isPresent, load, member, namesOf };
