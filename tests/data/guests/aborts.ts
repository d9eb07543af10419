// With no options, AssemblyScript imports `abort`, `trace` and `seed`.
export function roll(sides: i32): i32 {
  trace("rolling", 1, sides);
  assert(sides > 0, "a die has sides");
  return 1 + <i32>(Math.random() * sides);
}
