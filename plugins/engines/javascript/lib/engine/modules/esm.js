// ES modules. QuickJS links and runs them, and asks here for the name and the text of each.
//
// A module's name is its path. JSON, CommonJS and built-in modules each get a facade: an ES module that exports what
// `import.meta.load()` returns.

const builtIns = require("engine/modules/built-ins");
const commonjs = require("engine/modules/commonjs");
const sources = require("engine/modules/sources");

const ENGINE = "<engine>";
// What follows the path in the name of a bundle that is run only so that it sets a global.
const FOR_EFFECT = "?effect";

const errors = () => require("engine/errors");
const resolver = () => require("engine/modules/resolve");
const probe = () => require.ifLoaded("engine/modules/probe");

// For each module: the names of those that it imports, the text until it is compiled, and the `load` of a facade.
const [imports, texts, loaders] = [new Map(), new Map(), new Map()];
// The facades whose CommonJS is running.
const running = new Set();
let mainName;
let helpers = 0;

function findImport(specifier, importer) {
  if (importer.startsWith(ENGINE)) return specifier;
  const id = builtIns.idOf(specifier);
  if (id) return `node:${id}`;
  const path = resolver().resolveFile(specifier, sources.pathOf(importer), "import");
  const isForEffect = (quote) => texts.get(importer)?.includes(`import ${quote}${specifier}${quote}`);
  const mayBeBundle = resolver().isPath(specifier) && path.endsWith(".js") && (isForEffect('"') || isForEffect("'"));
  return mayBeBundle && setsGlobal(sources.read(path)) ? path + FOR_EFFECT : sources.nameOf(path);
}

function resolve(specifier, importer) {
  const name = probe()?.resolve(specifier, importer) ?? findImport(specifier, importer);
  imports.set(importer, (imports.get(importer) ?? new Set()).add(name));
  return name;
}

// `load` returns the default export, and then the value of each name.
function facade(name, names, load) {
  loaders.set(name, load);
  const exported = ["default", ...names].map((it, index) => `_${index} as ${JSON.stringify(it)}`);
  return `const [${exported.map((_, index) => `_${index}`)}] = import.meta.load(); export { ${exported} }`;
}

function builtInFacade(name) {
  const id = builtIns.idOf(name);
  const names = builtIns.namesOf(id);
  return facade(name, names, () => [builtIns.load(id), ...names.map((it) => builtIns.member(id, it))]);
}

function commonJsFacade(source, body) {
  const names = require("engine/modules/exported-names").exportedNames(source);
  return facade(source.name, names, () => {
    running.add(source.name);
    try {
      const { exports } = commonjs.load(source.path, undefined, body);
      return [exports, ...names.map((name) => (Object.hasOwn(exports ?? {}, name) ? exports[name] : undefined))];
    } finally {
      running.delete(source.name);
    }
  });
}

// A bundle for both browsers and Node has an effect only where there is no `module`: it then sets a global.
function setsGlobal(source) {
  const isBundle = /typeof (?:exports|module)\b/.test(source.text) && !/\brequire\(["']/.test(source.text);
  return isBundle && commonjs.compile(source) !== undefined;
}

function effectFacade(name) {
  const source = sources.read(name.slice(0, -FOR_EFFECT.length));
  return facade(name, [], () => [commonjs.evaluate(source, "(function () { ", "})").call(globalThis)]);
}

function asModule(source) {
  sources.enter(source);
  texts.set(source.name, source.text);
  return source.text;
}

// The sources that `require` has found to be ES modules, so that they are read only once.
const alreadyRead = new Map();

function load(name) {
  const standIn = probe()?.load(name);
  if (standIn !== undefined) return standIn;
  if (name.startsWith("node:")) return builtInFacade(name);
  if (name.endsWith(FOR_EFFECT)) return effectFacade(name);
  const path = sources.pathOf(name);
  if (path.endsWith(".json")) return facade(name, [], () => [commonjs.load(path).exports]);
  if (alreadyRead.has(name)) return asModule(alreadyRead.get(name));
  const source = sources.read(path);
  const body = commonjs.compile(source);
  return body ? commonJsFacade(source, body) : asModule(source);
}

const toUrl = (path) => `file://${encodeURI(path.toWellFormed()).replace(/[?#]/g, encodeURIComponent)}`;

function fillMeta(meta, name) {
  texts.delete(name);
  if (loaders.has(name)) return void (meta.load = loaders.get(name));
  const filename = sources.pathOf(name);
  function resolve(specifier) {
    if (builtIns.idOf(specifier)) return `node:${builtIns.idOf(specifier)}`;
    if (resolver().isPath(specifier)) return new (require("web/url").URL)(specifier, toUrl(filename)).href;
    return toUrl(resolver().resolveFile(specifier, filename, "import"));
  }
  const dirname = sources.folderOf(filename);
  Object.assign(meta, { dirname, filename, main: name === mainName, resolve, url: toUrl(filename) });
}

function runMain(source, isProgram) {
  if (isProgram) mainName = source.name;
  if (source.map && !source.name.endsWith(".mts")) commonjs.lendNames(source, isProgram);
  return native.compileModule(source.name, asModule(source))();
}

// QuickJS would link a module again that is still running, which any that leads to a running facade may be.
function refuseCycle(name) {
  const reached = new Set([name]);
  for (const module of reached) {
    if (running.has(module)) {
      throw errors().coded(Error, "ERR_REQUIRE_CYCLE_MODULE", `Cannot require() ES Module ${name} in a cycle`);
    }
    for (const imported of imports.get(module) ?? []) reached.add(imported);
  }
}

// Returns the namespace of a module that does not await.
function evaluateNow(name, text) {
  const start = native.compileModule(`${ENGINE}/${++helpers}`, `${text} from ${JSON.stringify(name)}`);
  refuseCycle(name);
  const { namespace, promise } = start();
  const [state, reason] = native.promiseState(promise);
  if (state === "fulfilled") return namespace;
  promise.catch(() => {});
  if (state === "rejected") throw reason;
  const message = `require() cannot be used on ${name}, which has a top-level await. Use import() instead`;
  throw errors().coded(Error, "ERR_REQUIRE_ASYNC_MODULE", message);
}

function requireModule(source) {
  alreadyRead.set(source.name, source);
  const { all } = evaluateNow(source.name, "export * as all");
  alreadyRead.delete(source.name);
  if ("module.exports" in all) return all["module.exports"];
  if (!("default" in all) || "__esModule" in all) return all;
  // Code that was compiled to CommonJS looks for this mark.
  const from = `from ${JSON.stringify(source.name)}`;
  return evaluateNow(source.name, `export const __esModule = true; export * ${from}; export { default }`);
}

function importFromRoot(specifier) {
  return native.compileModule(`${ENGINE}/${++helpers}`, `import ${JSON.stringify(findImport(specifier, "/"))}`)()
    .promise;
}

module.exports = { fillMeta, importFromRoot, load, requireModule, resolve, runMain };
