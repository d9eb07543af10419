// The functions that the tests of scripts call. `probe.py` has the same.

console.log("top level");
const calls = [];

export const echo = (value) => value;

export async function leave_traces() {
  calls.push(1);
  const { state } = await import("/data/module.js");
  const seen = [calls.length, "mark" in globalThis, state.isUsed, wexec.readDir("/tmp").length > 0, Math.abs(-1)];
  state.isUsed = true;
  globalThis.mark = Math.abs = null;
  wexec.writeFile("/tmp/mark", "x");
  return seen;
}

export function surroundings() {
  return { random: Math.random(), now: Date.now() / 1000, env: wexec.env, file: wexec.readFile("/data/name") };
}

export function ask(key) {
  try {
    return [wexec.lookup(key), wexec.call("add", 1, 2), wexec.config("lang"), wexec.config("none")];
  } catch (error) {
    return error instanceof wexec.HostError && error.message;
  }
}

export async function later(value) {
  await new Promise((resolve) => setTimeout(resolve, 1));
  return inner(value);
}

export function inner(value) {
  if (value === null) throw new RangeError("there is no value");
  return value;
}

export function spin() {
  console.log("started");
  for (;;) {
    try {
      for (;;);
    } catch {}
  }
}

export function sleep() {
  return new Promise((resolve) => setTimeout(resolve, 600_000));
}

export function backtrack() {
  return /(a+)+$/.test("a".repeat(64) + "b");
}

export function hog() {
  for (const kept = []; ; ) kept.push(new Uint8Array(1 << 20));
}

export function hog_in_small_pieces() {
  for (let kept = null; ; ) kept = { kept };
}

export function recurse() {
  return recurse() + 1;
}

export function flood() {
  for (;;) console.log("x".repeat(1000));
}

export function not_json(kind) {
  const cycle = [];
  cycle.push(cycle);
  return { set: new Set([1]), nan: [NaN], function: echo, cycle }[kind];
}

export function leave() {
  wexec.exit(3);
}

if (wexec.env.WHO) {
  console.log(wexec.args, wexec.env.WHO, wexec.readStdin().toUpperCase());
  inner(wexec.args[0] ?? null);
  wexec.exit(7);
}
