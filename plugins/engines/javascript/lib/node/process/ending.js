// How a program ends: `process.exit`, `process.exitCode`, and the events on the way there.

const process = require("node/process");

let exitCode;
let isExiting = false;

function setExitCode(code) {
  if (code === undefined || code === null) return void (exitCode = undefined);
  const number = typeof code === "string" && code !== "" && !Number.isNaN(Number(code)) ? Number(code) : code;
  exitCode = Number.isInteger(number) ? number : require("engine/errors").checkInteger(number, "code");
}

// Returns the exit code. A listener may still change it.
function end(forcedCode) {
  exitCode = forcedCode ?? exitCode;
  if (!isExiting) {
    isExiting = true;
    process.emit("exit", exitCode ?? 0);
  }
  const code = (exitCode ?? 0) & 0xff;
  // An instance that lasts goes on after an exit with 0.
  [exitCode, isExiting] = [undefined, false];
  return code;
}

process.exit = function exit(code) {
  if (code !== undefined) setExitCode(code);
  native.exit(end());
};
Object.defineProperty(process, "exitCode", { get: () => exitCode, set: setExitCode, enumerable: true });

// Each of these returns whether a listener has taken it.
function offerException(error) {
  process.emit("uncaughtExceptionMonitor", error, "uncaughtException");
  return process.emit("uncaughtException", error, "uncaughtException");
}
const offerRejection = (reason, promise) => process.emit("unhandledRejection", reason, promise);

const beforeExit = () => void process.emit("beforeExit", exitCode ?? 0);

module.exports = { beforeExit, end, offerException, offerRejection };
