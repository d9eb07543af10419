// Node's `os` module. It describes the sandbox, and tells nothing of the host.

const environment = () => require("node/process").env;
const homedir = () => environment().HOME ?? "/";

// What 32 bits can address. A job's limit may be lower.
const MOST_MEMORY = 2 ** 32;

// In the order of Linux's numbers, from 1.
const signalNames =
  "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG " +
  "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
const signals = Object.fromEntries(signalNames.split(" ").map((name, index) => [`SIG${name}`, index + 1]));

function tmpdir() {
  const { TMPDIR, TMP, TEMP } = environment();
  return (TMPDIR || TMP || TEMP || native.scratch() || "/tmp").replace(/(?<=.)\/$/, "");
}

module.exports = {
  EOL: "\n",
  devNull: "/dev/null",
  constants: {
    signals: Object.freeze({ __proto__: null, ...signals, SIGIOT: signals.SIGABRT, SIGPOLL: signals.SIGIO }),
    get errno() {
      throw require("engine/errors").unavailable("`os.constants.errno`");
    },
  },
  arch: () => "wasm32",
  availableParallelism: () => 1,
  cpus: () => [{ model: "wasm32", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  endianness: () => "LE",
  freemem: () => MOST_MEMORY - native.memorySize(),
  homedir,
  hostname: () => "localhost",
  loadavg: () => [0, 0, 0],
  machine: () => "wasm32",
  networkInterfaces: () => ({}),
  platform: () => "linux",
  release: () => "0.0.0",
  tmpdir,
  totalmem: () => MOST_MEMORY,
  type: () => "Linux",
  uptime: () => native.now() / 1000,
  userInfo: () => ({ __proto__: null, uid: 0, gid: 0, username: "wexec", homedir: homedir(), shell: null }),
  version: () => "wexec",
};
