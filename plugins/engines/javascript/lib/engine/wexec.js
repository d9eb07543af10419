// The global `wexec`.

const { HostError, call, hostFunctions } = require("engine/host");

const toData = (data = "") => (data instanceof Uint8Array ? data : String(data));
const toText = (bytes) => native.decode(bytes, false).replace(/^\ufeff/, "");

let args, env;
const wexec = {
  HostError,
  call,
  hostFunctions,
  config: (key) => native.config(key),
  get args() {
    return (args ??= native.args());
  },
  get env() {
    return (env ??= Object.fromEntries(native.env()));
  },
  readStdin: () => toText(native.wexecRead(undefined)),
  readStdinBytes: () => native.wexecRead(undefined),
  readLine: () => (native.wexecReadLine() || null)?.replace(/\r?\n$/, "") ?? null,
  readFile: (path) => toText(native.wexecRead(String(path))),
  readFileBytes: (path) => native.wexecRead(String(path)),
  writeFile: (path, data) => native.wexecWrite(path, toData(data)),
  readDir: (path) => native.wexecReadFolder(path).sort(),
  write: (data) => native.print(1, toData(data)),
  exit: (code = 0) => native.exit(code & 0xff),
};

// Gives `target` each host function whose name is free, or `isReplaceable`.
function addHostFunctions(target, isReplaceable = () => false) {
  for (const name of hostFunctions()) {
    if (isReplaceable(name) || target[name] === undefined) target[name] = (...values) => call(name, ...values);
  }
}

// Preloaded modules may have seen other arguments and variables.
function enter() {
  args = env = undefined;
  addHostFunctions(wexec);
}

module.exports = { addHostFunctions, enter, wexec };
