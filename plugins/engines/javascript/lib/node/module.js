// Node's `module` module.

const builtIns = require("engine/modules/built-ins");
const { Module, makeRequire } = require("engine/modules/commonjs");

function createRequire(file) {
  const path = String(file).startsWith("file:") ? require("node/url").fileURLToPath(file) : file;
  if (typeof path === "string" && path.startsWith("/")) return makeRequire(new Module(path));
  throw require("engine/errors").invalidValue(
    "filename",
    file,
    "must be a file URL object, file URL string, or absolute path string",
  );
}

module.exports = Object.assign(Module, {
  Module,
  builtinModules: native.packedJson("built-ins").filter((name) => builtIns.idOf(name)),
  createRequire,
  isBuiltin: (name) => builtIns.idOf(name) !== undefined,
});
