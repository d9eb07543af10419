// `process`.

const { streams } = require("engine/console");
const { defineLazily, followTimeZone } = require("engine/globals");
const { nextTick } = require("engine/loop");
const EventEmitter = require("node/events");

const VERSION = "22.22.0";
const NANOSECONDS = 1e9;

const errors = () => require("engine/errors");
const stdio = () => require("node/process/stdio");

// Modules that were preloaded may hold `process.env`, so one object stands for the variables of each job.
let variables;
// Those that were given, without the script's changes.
let given;
const current = () => (variables ??= Object.fromEntries((given = new Map(native.env()))));

function changeVariable(name, value) {
  if (value === undefined) delete current()[name];
  else current()[name] = value;
  if (name === "TZ") followTimeZone(value);
  return true;
}

const env = new Proxy(
  { [Symbol.for("nodejs.util.inspect.custom")]: () => ({ ...current() }) },
  {
    get: (target, name) => (typeof name === "symbol" ? target : current())[name],
    has: (_, name) => name in current(),
    ownKeys: () => Reflect.ownKeys(current()),
    getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(current(), name),
    set: (_, name, value) => changeVariable(name, `${value}`),
    defineProperty: (_, name, { value }) => changeVariable(name, `${value}`),
    deleteProperty: (_, name) => changeVariable(name, undefined),
  },
);

const nanoseconds = () => Math.round(native.now() * 1e6);

function hrtime([seconds, rest] = [0, 0]) {
  const passed = nanoseconds() - seconds * NANOSECONDS - rest;
  return [Math.floor(passed / NANOSECONDS), passed % NANOSECONDS];
}
hrtime.bigint = () => BigInt(nanoseconds());

function memoryUsage() {
  const size = native.memorySize();
  return { rss: size, heapTotal: size, heapUsed: size, external: 0, arrayBuffers: 0 };
}
memoryUsage.rss = () => native.memorySize();

function emitWarning(warning, type, code) {
  const options = typeof type === "object" && type !== null ? type : { type, code };
  if (typeof warning === "string") {
    warning = Object.assign(new Error(warning), { name: typeof options.type === "string" ? options.type : "Warning" });
    if (typeof options.code === "string") warning.code = options.code;
  }
  nextTick(() => {
    native.print(2, `(node:${process.pid}) ${warning.code ? `[${warning.code}] ` : ""}${warning}\n`);
    process.emit("warning", warning);
  });
}

const process = Object.assign(new EventEmitter(), {
  title: "node",
  version: `v${VERSION}`,
  versions: { node: VERSION },
  arch: "wasm32",
  platform: "linux",
  release: { name: "node" },
  features: {},
  pid: 1,
  ppid: 0,
  argv0: "node",
  execArgv: [],
  execPath: "node",
  env,
  hrtime,
  memoryUsage,
  emitWarning,
  chdir: (path) => require("engine/paths").chdir(path),
  cwd: () => require("engine/paths").cwd(),
  cpuUsage: ({ user = 0 } = {}) => ({ user: Math.round(native.now() * 1e3) - user, system: 0 }),
  openStdin: () => process.stdin.resume(),
  uptime: () => native.now() / 1e3,
  umask: () => 0o22,
  getBuiltinModule(name) {
    const builtIns = require("engine/modules/built-ins");
    return builtIns.idOf(name) && builtIns.load(builtIns.idOf(name));
  },
  nextTick(callback, ...args) {
    if (typeof callback !== "function") throw errors().invalidType("callback", "of type function", callback);
    nextTick(callback, ...args);
  },
});

function forgetJob() {
  variables = undefined;
  const argv = () =>
    [process.execPath, require("engine/script").mainPath(), ...native.args()].filter((it) => it !== undefined);
  defineLazily(process, "argv", argv, true);
}
forgetJob();

// In a restored instance, a variable that the script has changed stays as it is, unless it is now given another value.
function resume() {
  if (variables === undefined) return;
  const earlier = given;
  given = new Map(native.env());
  for (const [name, value] of earlier)
    if (!given.has(name) && variables[name] === value) changeVariable(name, undefined);
  for (const [name, value] of given) if (earlier.get(name) !== value) changeVariable(name, value);
}

const stream = (get) => ({ __proto__: null, get, enumerable: true, configurable: true });
Object.defineProperties(process, {
  stdin: stream(() => stdio().stdin),
  stdout: stream(() => (streams[1] = stdio().stdout)),
  stderr: stream(() => (streams[2] = stdio().stderr)),
  mainModule: { __proto__: null, get: () => require("engine/modules/commonjs").main(), configurable: true },
  [Symbol.for("wexec.forgetJob")]: { __proto__: null, value: forgetJob },
  [Symbol.for("wexec.resume")]: { __proto__: null, value: resume },
  [Symbol.toStringTag]: { __proto__: null, value: "process", writable: true, configurable: true },
});

module.exports = process;
require("node/process/ending");
