// The script of the job: how it is checked and started, and which functions it has.

const globals = require("engine/globals");
const wexec = require("engine/wexec");

const commonjs = () => require("engine/modules/commonjs");
const describing = () => require("engine/describe");
const esm = () => require("engine/modules/esm");
const sources = () => require("engine/modules/sources");

// A script may replace these.
const { parse, stringify } = JSON;

// The script as `sources.js` has it, and the object with its exports.
let main, exported;
// Once its top level has run, if only that could tell them.
let openFunctions;

function readMain() {
  const [name, text] = [native.scriptName(), native.scriptSource()];
  return text === undefined ? undefined : { name, path: sources().absolute(native.scriptPath() ?? name), text };
}

function describe() {
  if (openFunctions) return stringify({ functions: openFunctions });
  const script = readMain();
  if (!script) return stringify({ functions: [require("engine/snippets").DESCRIPTION] });
  const source = sources().prepare(script, native.language() === "typescript");
  const { format, functions } = describing().beforeRunning(source);
  const prepared = stringify(source.map ? { format, text: source.text, map: source.map } : { format });
  return stringify({ functions, prepared, is_open: format === "commonjs" });
}

function enter() {
  wexec.enter();
  globals.followTimeZone(native.timeZone());
}

// Returns the promise of an ES module's end.
function start(isProgram) {
  enter();
  main = readMain();
  if (!main) return void (exported = require("engine/snippets").start());
  sources().adopt(Object.assign(main, parse(native.prepared())));
  if (main.format === "commonjs") return void (exported = commonjs().runMain(main, isProgram));
  const { namespace, promise } = esm().runMain(main, isProgram);
  exported = namespace;
  return promise;
}

// A script may use either `import` or `require`, and a package may have a build for each.
async function startPreload() {
  enter();
  for (const name of native.preloads().split(",")) {
    await esm().importFromRoot(name);
    commonjs().preload(name);
  }
}

// Each has its `value`, and says what `input` it takes.
function listFunctions() {
  if (main?.format !== "commonjs") {
    return parse(native.declaredFunctions()).map(({ name, input }) => ({ input, value: exported[name] }));
  }
  const functions = describing().afterRunning(main, exported);
  openFunctions = functions.map(({ value, ...description }) => description);
  return functions;
}

// What the functions of the script may use is loaded before the snapshot, so that no call has to.
function loadMentioned() {
  if (!main) return;
  for (const [name, load] of globals.lazyGlobals) if (main.text.includes(name)) load();
  if (main.text.includes("console.")) require("node/util/format").format([new Map()], []);
  if (/\.(?:toLocale|localeCompare)/.test(main.text)) require("intl/methods");
}

module.exports = { describe, listFunctions, loadMentioned, mainPath: () => main?.path, start, startPreload };
