// The functions that the engine calls.

const json = require("engine/json");
const loop = require("engine/loop");
const script = require("engine/script");
const stacks = require("engine/stacks");

const esm = () => require("engine/modules/esm");
// If a script has never asked for `process`, it has no listeners and no `exitCode`.
const ending = () => require.ifLoaded("node/process/ending");

const unhandled = new Set();

// Deals with one rejection that nothing has handled. Returns whether there was one.
function raiseRejection() {
  const [promise] = unhandled;
  if (!unhandled.delete(promise)) return false;
  const [, reason] = native.promiseState(promise);
  if (!ending()?.offerRejection(reason, promise)) throw reason;
  return true;
}

// Returns the text and the frames of what was thrown.
function explain(thrown) {
  const isError = thrown instanceof Error;
  const text = isError || typeof thrown === "string" ? String(thrown) : require("node/util/inspect").inspect(thrown);
  return [text.toWellFormed(), isError ? stacks.framesOf(thrown).toWellFormed() : ""];
}

function prepareSnapshot(isPreload) {
  loop.forget();
  require.ifLoaded("node/process/stdio")?.forget();
  require("engine/modules/sources").forget();
  if (isPreload) require.ifLoaded("node/process")?.[Symbol.for("wexec.forgetJob")]();
  else script.loadMentioned();
}

module.exports = {
  describe: script.describe,
  listFunctions: script.listFunctions,
  startPreload: script.startPreload,
  startProgram: () => script.start(true),
  startTopLevel: () => script.start(false),
  prepareSnapshot,

  fillImportMeta: (meta, name) => esm().fillMeta(meta, name),
  loadImport: (name) => esm().load(name),
  resolveImport: (specifier, importer) => esm().resolve(specifier, importer),

  parseExactly: json.parseExactly,
  toJson: json.toJson,

  endJob: loop.endJob,
  findTask: loop.findTask,
  isAlive: loop.isAlive,
  runTask: loop.runTask,
  runTicks: loop.runTicks,

  markHandled: (promise) => void promise.catch(() => {}),
  raiseRejection,
  trackRejection: (promise, isHandled) => void (isHandled ? unhandled.delete(promise) : unhandled.add(promise)),

  explain,
  offerException: (error) => ending()?.offerException(error) ?? false,
  beforeExit: () => ending()?.beforeExit(),
  endProgram: (forcedCode) => ending()?.end(forcedCode) ?? forcedCode ?? 0,
};
