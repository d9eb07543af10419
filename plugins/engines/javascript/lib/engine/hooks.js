// The functions that the engine calls.

const json = require("engine/json");
const loop = require("engine/loop");
const script = require("engine/script");
const stacks = require("engine/stacks");

const esm = () => require("engine/modules/esm");
const steps = () => require("engine/session/steps");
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

const textOf = (value) =>
  value instanceof Error || typeof value === "string" ? String(value) : require("node/util/inspect").inspect(value);

// Returns the text of what was thrown, and its frames with what has caused it.
function explain(thrown) {
  const lines = thrown instanceof Error ? [stacks.framesOf(thrown)] : [];
  if (thrown instanceof Error && thrown.cause !== undefined) lines.push(`  [cause]: ${textOf(thrown.cause)}`);
  if (thrown instanceof AggregateError) lines.push(...thrown.errors.map((it) => `  [error]: ${textOf(it)}`));
  return [textOf(thrown).toWellFormed(), lines.join("\n").toWellFormed()];
}

function prepareSnapshot(isPreload) {
  loop.forget();
  require.ifLoaded("node/process/stdio")?.forget();
  require("engine/modules/sources").forget();
  if (native.hasRichValues()) require("engine/rich");
  if (isPreload) require.ifLoaded("node/process")?.[Symbol.for("wexec.forgetJob")]();
  else script.loadMentioned();
}

// What programs that read their input or check their results would otherwise load in each job.
const FOR_PROGRAMS = `engine/describe engine/errors node/buffer node/fs/contents node/process/streams node/readline/lines
  node/stream/readable node/string_decoder node/util/equality node/util/format node/util/inspect`;

function prepareForPrograms() {
  for (const id of ["assert", "fs", "process", "readline"]) require("engine/modules/built-ins").load(id);
  for (const name of FOR_PROGRAMS.split(/\s+/)) require(name);
  prepareSnapshot(true);
}

module.exports = {
  describe: script.describe,
  listFunctions: script.listFunctions,
  startPreload: script.startPreload,
  startProgram: () => script.start(true),
  startTopLevel: () => script.start(false),
  prepareForPrograms,
  prepareSnapshot,
  resume: () => require.ifLoaded("node/process")?.[Symbol.for("wexec.resume")](),

  fillImportMeta: (meta, name) => esm().fillMeta(meta, name),
  loadImport: (name) => esm().load(name),
  resolveImport: (specifier, importer) => esm().resolve(specifier, importer),

  parseExactly: json.parseExactly,
  toJson: json.toJson,
  readRich: (text, hasLongInteger) => require("engine/rich").read(text, hasLongInteger),
  writeRich: (value) => require("engine/rich").write(value),

  abandonStep: () => steps().abandon(),
  presentStep: (value) => steps().present(value),
  readStep: (text, hasLongInteger) => steps().read(text, hasLongInteger),
  runStep: (step) => steps().run(step),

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
