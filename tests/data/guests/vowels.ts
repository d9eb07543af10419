// A plugin that is built with Extism's kit for AssemblyScript.
import { Config, Host, Var } from "@extism/as-pdk";

export function count_vowels(): i32 {
  const text = Host.inputString();
  const given = Config.get("vowels");
  const vowels = given === null ? "aeiou" : given;
  let count = 0;
  for (let index = 0; index < text.length; index++) {
    count += vowels.includes(text.charAt(index)) ? 1 : 0;
  }
  Var.set("last", Uint8Array.wrap(String.UTF8.encode(text)));
  Host.outputString(`${count} in ${String.UTF8.decode(Var.get("last")!.buffer)}`);
  return 0;
}

function stop(message: string | null, file: string | null, line: u32, column: u32): void {}
