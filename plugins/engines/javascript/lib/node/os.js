// Node's `os` module. It describes the sandbox, and tells nothing of the host.

const environment = () => require("node/process").env;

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
  homedir: () => environment().HOME ?? "/",
  hostname: () => "localhost",
  machine: () => "wasm32",
  networkInterfaces: () => ({}),
  platform: () => "linux",
  tmpdir,
  type: () => "Linux",
  uptime: () => native.now() / 1000,
};
