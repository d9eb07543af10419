// Defines `console` and `wexec`, and returns the hooks that the engine calls.
(function (native, inspect, json, timers) {
  // A script may replace these.
  const { stringify } = JSON;
  const encoder = new TextEncoder();
  const toBytes = (data) => (data instanceof Uint8Array ? data : encoder.encode(data));
  const toText = (bytes) => new TextDecoder().decode(bytes);

  function format(first, ...rest) {
    if (arguments.length === 0) return "";
    const fill = (mark) => {
      if (mark === "%%" || rest.length === 0) return mark === "%%" ? "%" : mark;
      const converters = { "%d": Number, "%f": parseFloat, "%i": parseInt, "%j": stringify, "%c": () => "" };
      return inspect((converters[mark] ?? ((value) => value))(rest.shift()));
    };
    const head = typeof first === "string" && rest.length ? first.replace(/%[sdifjoOc%]/g, fill) : inspect(first);
    return [head, ...rest.map((value) => inspect(value))].join(" ");
  }
  const printer = (fd) => (...values) => native.write(fd, toBytes(`${format(...values)}\n`));
  const [log, error] = [printer(1), printer(2)];
  const assert = (holds, ...values) => void (holds || error("Assertion failed:", ...values));
  const console = { log, info: log, debug: log, dir: log, table: log, error, warn: error, trace: error, assert };

  class HostError extends Error {
    name = "HostError";
  }
  function call(name, ...args) {
    const isSpread = args.length !== 1;
    const reply = native.callHost(name, json.toJson(args.length > 1 ? args : args[0]), isSpread);
    if (typeof reply === "string") throw new HostError(reply);
    return reply[0];
  }
  const hostFunctions = () => JSON.parse(native.hostFunctions());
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
    readStdin: () => toText(native.read(undefined)),
    readStdinBytes: () => native.read(undefined),
    readLine: () => (native.readLine() || null)?.replace(/\r?\n$/, "") ?? null,
    readFile: (path) => toText(native.read(String(path))),
    readFileBytes: (path) => native.read(String(path)),
    writeFile: (path, data) => native.writeFile(path, toBytes(data)),
    readDir: (path) => native.readFolder(path).sort(),
    write: (data) => native.write(1, toBytes(data)),
    exit: (code = 0) => native.exit(code & 0xff),
  };
  function addHostFunctions(target) {
    for (const name of hostFunctions()) target[name] ??= (...values) => call(name, ...values);
  }

  Object.assign(globalThis, { console, wexec });

  const unhandled = new Set();
  let snippets = 0;

  function describeExport(exports, name) {
    let value;
    try {
      value = exports[name];
    } catch {
      // Only a declared function has a value before the script runs.
      return { name, signature: `const ${name}` };
    }
    if (typeof value !== "function") return { name, signature: `const ${name}` };
    const [, keyword, parameters] = /^(async )?[^(]*\(([^)]*)\)/.exec(String(value)) ?? [];
    const signature = `${keyword ?? ""}function ${name}(${parameters?.replace(/\s+/g, " ").trim() ?? ""})`;
    return { name, signature, input: parameters?.trim() === "" ? "none" : "value" };
  }

  return {
    ...json,
    ...timers,
    enter: () => addHostFunctions(wexec),
    describe(exports) {
      const names = Reflect.ownKeys(exports).filter((name) => typeof name === "string");
      return stringify(names.map((name) => describeExport(exports, name)));
    },
    startInterpreter() {
      addHostFunctions(wexec);
      addHostFunctions(globalThis);
      return {
        eval({ code, inputs }) {
          Object.assign(globalThis, inputs);
          // Without `await` it needs no promise, which would cost more than most snippets.
          const mayAwait = code.includes("await");
          const result = native.evaluate(code, `<snippet-${++snippets}>`, mayAwait);
          return mayAwait ? result.then(({ value }) => value) : result;
        },
      };
    },
    trackRejection: (promise, isHandled) => void (isHandled ? unhandled.delete(promise) : unhandled.add(promise)),
    markHandled: (promise) => void promise.catch(() => {}),
    takeUnhandled() {
      const [first] = unhandled;
      unhandled.delete(first);
      return first;
    },
    explain(thrown) {
      const texts = thrown instanceof Error ? [String(thrown), String(thrown.stack ?? "")] : [inspect(thrown), ""];
      return texts.map((text) => text.toWellFormed());
    },
  };
});
