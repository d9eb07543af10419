// Defines `console`, the timers and `wexec`, and returns the hooks that the engine calls.
(function (native, inspect) {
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

  // The clock starts anew in each instance.
  const clock = performance.now.bind(performance);
  let origin;
  const now = () => clock() - (origin ??= clock());

  // Timers wait in a binary heap, by time and then by the order in which they were set.
  const timers = new Map();
  let [heap, timersSet] = [[], 0];
  const isBefore = (a, b) => a.due < b.due || (a.due === b.due && a.order < b.order);
  function schedule(timer) {
    Object.assign(timer, { due: now() + timer.delay, order: ++timersSet });
    let at = heap.length;
    for (; at > 0 && isBefore(timer, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = timer;
  }
  function takeEarliest() {
    const [earliest, last] = [heap[0], heap.pop()];
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[at] = heap[child];
    }
    if (heap.length) heap[at] = last;
    return earliest;
  }
  const timerSetter = (repeats) => (callback, delay, ...args) => {
    if (typeof callback !== "function") throw new TypeError("the callback of a timer must be a function");
    const timer = { id: timersSet + 1, callback, args, repeats, delay: Math.max(Number(delay) || 0, 0) };
    timers.set(timer.id, timer);
    schedule(timer);
    return timer.id;
  };
  const clearTimeout = (id) => void timers.delete(id);

  // `JSON.stringify` alone would write some of these as `null` or `{}`.
  function toJson(result) {
    const refuse = (what) => {
      throw new TypeError(`JSON cannot hold ${what}`);
    };
    const check = (_, value) => {
      if (typeof value === "number" && !Number.isFinite(value)) refuse(`the number \`${value}\``);
      const opaque = [Map, Set, Promise, RegExp, Error, ArrayBuffer].find((type) => value instanceof type);
      return opaque ? refuse(`a value of type \`${opaque.name}\``) : value;
    };
    return result === undefined ? "null" : (stringify(result, check) ?? refuse(`a ${typeof result}`));
  }

  class HostError extends Error {
    name = "HostError";
  }
  function call(name, ...args) {
    const isArray = args.length !== 1;
    const reply = native.callHost(name, toJson(args.length > 1 ? args : args[0]), Number(isArray));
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

  Object.assign(globalThis, {
    console,
    wexec,
    performance: { now },
    setTimeout: timerSetter(false),
    setInterval: timerSetter(true),
    clearTimeout,
    clearInterval: clearTimeout,
  });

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
    toJson,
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
    beforeSnapshot() {
      timers.clear();
      [heap, origin] = [[], undefined];
    },
    // Returns whether there was one.
    runTimer() {
      while (heap.length && !timers.has(heap[0].id)) takeEarliest();
      if (heap.length === 0) return false;
      const timer = takeEarliest();
      if (timer.due > now()) native.sleep(timer.due - now());
      if (timer.repeats) schedule(timer);
      else timers.delete(timer.id);
      timer.callback.apply(undefined, timer.args);
      return true;
    },
    trackRejection: (promise, isHandled) => void (isHandled ? unhandled.delete(promise) : unhandled.add(promise)),
    markHandled: (promise) => void promise.catch(() => {}),
    takeUnhandled() {
      const [first] = unhandled;
      unhandled.clear();
      return first;
    },
    explain(thrown) {
      const texts = thrown instanceof Error ? [String(thrown), String(thrown.stack ?? "")] : [inspect(thrown), ""];
      return texts.map((text) => text.toWellFormed());
    },
  };
});
