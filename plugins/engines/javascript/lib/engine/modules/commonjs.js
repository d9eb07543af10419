// CommonJS: `require` and `module`, and how a file is told from an ES module by its syntax.

const builtIns = require("engine/modules/built-ins");
const sources = require("engine/modules/sources");

const PARAMETERS = "exports, require, module, __filename, __dirname";
const LOOK_UP = "return (...names) => eval(names[0]);";

const errors = () => require("engine/errors");
const resolveFile = (specifier, importer) =>
  require("engine/modules/resolve").resolveFile(specifier, importer, "require");

const cache = { __proto__: null };
let main;

class Module {
  constructor(filename = "", parent = null) {
    Object.assign(this, { id: filename, path: sources.folderOf(filename), exports: {}, filename, loaded: false });
    Object.assign(this, { children: [], paths: [] });
    Object.defineProperty(this, "parent", { value: parent, writable: true, configurable: true });
  }

  require(specifier) {
    if (typeof specifier !== "string") throw errors().invalidType("id", "of type string", specifier);
    const id = builtIns.idOf(specifier);
    return id ? builtIns.load(id) : load(resolveFile(specifier, this.filename), this).exports;
  }
}

function makeRequire(module) {
  function resolve(specifier, { paths = [module.path] } = {}) {
    if (builtIns.idOf(specifier)) return specifier;
    try {
      return resolveFile(specifier, `${require("node/path").resolve(paths[0])}/`);
    } catch (error) {
      if (paths.length > 1) return resolve(specifier, { paths: paths.slice(1) });
      throw error;
    }
  }
  const { require: own } = { require: (specifier) => module.require(specifier) };
  return Object.assign(own, { cache, extensions: {}, main, resolve });
}

function evaluate(source, head, tail) {
  sources.enter(source, head.length);
  return native.evaluate(`${head}${source.text.replace(/^#!/, "//")}\n${tail}`, source.name, false);
}

// `await (x)` at the top level would also parse as a call of a function named `await`.
function awaitsAtTopLevel({ text }) {
  if (!/\bawait\s*[-+([`/]/.test(text)) return false;
  const parses = (keyword) => {
    try {
      return Boolean(native.compileModule("<engine>/syntax", `${keyword} f() { ${text.replace(/^#!/, "//")}\n}`));
    } catch {
      return false;
    }
  };
  return !parses("function") && parses("async function");
}

// What only a module can have: its keywords, or a declaration of one of the five names.
const MAY_BE_MODULE =
  /\b(?:import|export|await|(?:let|const|class)\b[^=;]*\b(?:exports|require|module|__filename|__dirname))\b/;

// Returns what `parse` does, or nothing if the source is an ES module. As in Node, that is whatever is not CommonJS.
function ifCommonJs(source, parse) {
  if (source.format === "module") return undefined;
  try {
    const parsed = parse();
    return source.format === "commonjs" || !awaitsAtTopLevel(source) ? parsed : undefined;
  } catch (error) {
    if (source.format === "commonjs" || !(error instanceof SyntaxError) || !MAY_BE_MODULE.test(source.text))
      throw error;
    return undefined;
  }
}

// Returns the function that runs it, or nothing for an ES module.
function compile(source, tail = "") {
  return ifCommonJs(source, () => evaluate(source, `(function (${PARAMETERS}) { `, `${tail}})`));
}

function startsWithUseStrict(text) {
  const [spaceOrComment, directive] = [/\s+|(?:\/\/|#!).*|\/\*[^]*?\*\//y, /(["'])use strict\1/y];
  while (spaceOrComment.test(text)) directive.lastIndex = spaceOrComment.lastIndex;
  return directive.test(text);
}

// Returns a function that looks up a name of the top level, or nothing for an ES module. Only declarations have a value.
//
// The `throw` comes first so that nothing runs, even of a source that closes the function around it.
function hoist(source) {
  const start = `function $(${PARAMETERS}) { ${startsWithUseStrict(source.text) ? '"use strict";' : ""}${LOOK_UP}`;
  return ifCommonJs(source, () => {
    try {
      evaluate(source, `{ let $; { throw $; ${start}`, "} } }");
    } catch (thrown) {
      if (typeof thrown !== "function") throw thrown;
      if (String(thrown).length > start.length + source.text.length + 1) return thrown();
    }
    throw new SyntaxError("unexpected token: '}'");
  });
}

function call(body, module) {
  return body.call(module.exports, module.exports, makeRequire(module), module, module.filename, module.path);
}

function run(module, body) {
  const path = module.filename;
  if (path.endsWith(".json")) return void (module.exports = sources.readJson(path));
  const source = body ? undefined : sources.read(path);
  body ??= compile(source);
  if (body) call(body, module);
  else module.exports = require("engine/modules/esm").requireModule(source);
}

// `body` is what `compile` has given, if the caller has that.
function load(path, parent, body) {
  if (path in cache) return cache[path];
  const module = (cache[path] = new Module(path, parent));
  try {
    run(module, body);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[path];
  }
  parent?.children.push(module);
  return module;
}

// A script whose functions are called is not the main module, so what it guards with `require.main` does not run.
function runMain(source, isProgram) {
  const module = (cache[source.path] = new Module(source.path, isProgram ? null : new Module()));
  if (isProgram) main = Object.assign(module, { id: "." });
  const lookUp = call(compile(source, isProgram ? "" : `;${LOOK_UP}`), module);
  module.loaded = true;
  return { exports: module.exports, lookUp };
}

// TypeScript is often written to be compiled to CommonJS, and then uses `require` beside `import`.
function lendNames({ path, text }, isProgram) {
  if (!/\brequire\s*[.(]|\b__(?:dir|file)name\b/.test(text)) return;
  const module = new Module(path);
  if (isProgram) main = module;
  Object.assign(globalThis, { require: makeRequire(module), module, __filename: path, __dirname: module.path });
}

// A package may have nothing for `require`, or an ES module that awaits.
function preload(specifier) {
  try {
    new Module("/").require(specifier);
  } catch (error) {
    if (!/^ERR_(?:PACKAGE_PATH_NOT_EXPORTED|REQUIRE_ASYNC_MODULE)$/.test(error?.code)) throw error;
  }
}

module.exports = {
  Module,
  cache,
  compile,
  evaluate,
  hoist,
  lendNames,
  load,
  main: () => main,
  makeRequire,
  preload,
  runMain,
};
