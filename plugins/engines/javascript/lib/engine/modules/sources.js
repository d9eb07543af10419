// Reads the files of modules. A source has the `name` that frames show, its `path` and its `text` as JavaScript. It has a
// `format` if its name or its package decides that, and a `map` if it was TypeScript.

const { origins } = require("engine/stacks");

// The `type` that is in force in each folder.
const packageTypes = new Map();
// The script itself, which may be in no granted folder.
let main;

const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

function absolute(path) {
  const parts = [];
  for (const part of path.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

// That of the module whose frames show `name`.
function pathOf(name) {
  if (name === main?.name) return main.path;
  return absolute(name.startsWith("<snippet") ? `${require("engine/snippets").folder()}/${name}` : name);
}

function parseJson(path, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    error.message = `${path}: ${error.message}`;
    throw error;
  }
}

function packageType(folder) {
  if (!packageTypes.has(folder)) {
    const path = absolute(`${folder}/package.json`);
    const text = native.readSource(path);
    const isLast = folder === "/" || folder.endsWith("/node_modules");
    if (text !== undefined) packageTypes.set(folder, parseJson(path, text)?.type);
    else packageTypes.set(folder, isLast ? undefined : packageType(folderOf(folder)));
  }
  return packageTypes.get(folder);
}

// Only `.cjs` and `.cts` rule out an ES module, so a `.js` file with `import` runs in any package.
function declaredFormat(path) {
  if (/\.c[jt]s$/i.test(path)) return "commonjs";
  return /\.m[jt]s$/i.test(path) || packageType(folderOf(path)) === "module" ? "module" : undefined;
}

// Returns what a native parser has given, unless that is an error.
function orThrow(name, parsed) {
  if (parsed.error === undefined) return parsed;
  const thrown = new SyntaxError(parsed.error);
  thrown.stack = `${thrown}\n    at ${name}${parsed.line ? `:${parsed.line}:${parsed.column}` : ""}`;
  throw thrown;
}

function stripTypes({ name, text }) {
  const { code, map } = orThrow(name, native.stripTypes(text, false));
  return { text: code, map };
}

function prepare(source, isTypeScript) {
  return { ...source, format: source.path && declaredFormat(source.path), ...(isTypeScript && stripTypes(source)) };
}

function readText(path) {
  const text = native.readSource(path);
  if (text !== undefined) return text;
  throw require("engine/errors").coded(Error, "ENOENT", `cannot read the module ${path}`);
}

function read(path) {
  if (path === main?.path) return main;
  if (/\.(?:node|wasm)$/.test(path)) throw require("engine/errors").unavailable(`the compiled module \`${path}\``);
  return prepare({ name: path, path, text: readText(path) }, /\.[cm]?ts$/.test(path));
}

// Call this before a source is compiled. `indent` is the length of what is put before its first line.
function enter({ name, text, map }, indent = 0) {
  if (text.includes("RegExp") && /RegExp(?:\.(?:\$|last[MP]|input|leftC|rightC)|\[)/.test(text))
    require("engine/last-match");
  // Frames show places in the source.
  if (!map && indent === 0) return void origins.delete(name);
  let inTypeScript;
  origins.set(name, (line, column) => {
    const place = [line, line === 1 ? Math.max(column - indent, 1) : column];
    return map ? (inTypeScript ??= native.openSourceMap(map))(...place) : place;
  });
}

module.exports = {
  absolute,
  adopt: (source) => void (main = source),
  enter,
  folderOf,
  forget: () => packageTypes.clear(),
  // Where the script would be if its path were the guest's. An import that is not beside the script may be there.
  formerPathOf: (path) => (path === main?.path ? absolute(main.name) : path),
  nameOf: (path) => (path === main?.path ? main.name : path),
  orThrow,
  pathOf,
  prepare,
  read,
  readJson: (path) => parseJson(path, readText(path)),
  stripTypes,
};
