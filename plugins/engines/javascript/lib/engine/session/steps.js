// Runs the steps of a session: snippets that may declare a name again, import, return, and end in any value.

const { define } = require("engine/globals");
const loop = require("engine/loop");
const sources = require("engine/modules/sources");
const rich = require("engine/rich");
const functions = require("engine/session/functions");
const variables = require("engine/session/variables");
const snippets = require("engine/snippets");

// A script may replace this.
const { stringify } = JSON;

const MAX_DISPLAY = 10_000;
// A larger last value is only displayed, since writing it would take more than a second.
const MAX_VALUE = 16 << 20;
// What a character may take in JSON, and what the result takes beside its two parts.
const MAX_CHARACTER = 6;
const FRAME = 32;
const NEEDS_REWRITE = /\b(?:class|const|export|function|import|let|return|var)\b/;

const isTypeScript = native.language() === "typescript";
let returned;

// What the code that `src/modules/steps.rs` writes calls.
const support = define(globalThis, "$wexec", {
  hasReturned: false,
  fix: variables.fix,

  return(value) {
    [support.hasReturned, returned] = [true, value];
  },

  // A name of `null` stands for the whole module. In TypeScript, one that is missing may be that of a type.
  pick: (namespace, specifier, names) =>
    names.map((quoted) => {
      const name = quoted?.replace(/^["']|["']$/g, "");
      if (name === undefined || name in namespace || isTypeScript)
        return name === undefined ? namespace : namespace[name];
      throw new SyntaxError(`The requested module '${specifier}' does not provide an export named '${name}'`);
    }),
});

const folder = sources.absolute(native.scratch());
if (folder !== "/") require("engine/paths").chdir(folder);
snippets.moveTo(folder);

// As in Node's REPL, a step that is all in braces is an object if it can be.
function asObjectIfItIs(code) {
  const expression = /^\s*\{[^]*\}\s*$/.test(code) && `(${code}\n)`;
  const parse = isTypeScript ? native.stripTypes : native.rewriteStep;
  return expression && parse(expression, true).error === undefined ? expression : code;
}

// An enum adds its members to any value that its name has. That of an earlier step is to be replaced instead.
function withNewEnums(code) {
  const declared = new Set();
  return code.replace(/^\}\((\S+) \|\| \{\}\);/gm, (end, name) =>
    declared.has(name) ? end : (declared.add(name), "}({});"),
  );
}

// The stripper refuses a `return` outside a function, so each of those passes through it as a `throw`.
function withoutTypes({ name, text }) {
  for (;;) {
    // An import that this step does not use may be for a later one.
    const stripped = native.stripTypes(text, true);
    const lines = text.split("\n");
    const [line, start] = [lines[stripped.line - 1] ?? "", stripped.column - 1];
    if (!stripped.error?.startsWith("Return statement") || !line.startsWith("return", start)) {
      const { code, map } = sources.orThrow(name, stripped);
      return { text: withNewEnums(code).replace(/throw \$wexec\b,?/g, "return"), map };
    }
    const rest = line.slice(start + "return".length);
    lines[stripped.line - 1] =
      `${line.slice(0, start)}throw $wexec${/^\s*(?:[;}]|\/\/|$)/.test(rest) ? "" : ","}${rest}`;
    text = lines.join("\n");
  }
}

function translate(name, code) {
  const source = { name, text: asObjectIfItIs(code) };
  if (isTypeScript) Object.assign(source, withoutTypes(source));
  const rewritten = NEEDS_REWRITE.test(source.text) ? native.rewriteStep(source.text) : { code: source.text };
  const { code: text, imports = "", names = [] } = sources.orThrow(name, rewritten);
  sources.enter(source, imports.length);
  variables.beginStep(source.text, names);
  return imports + text;
}

// Returns the step, whose inputs have lost their tags.
function read(json, hasLongInteger) {
  const step = rich.parseExactly(json, hasLongInteger);
  step.snippet.inputs = Object.entries(step.snippet.inputs).map(([name, value]) => [name, rich.untag(value)]);
  return step;
}

// Returns the last value, or a promise of it.
function run({ snippet, functions: descriptions }) {
  functions.update(descriptions);
  for (const [name, value] of snippet.inputs) variables.set(name, value);
  [support.hasReturned, returned] = [false, undefined];
  const name = snippets.nextName();
  const result = (value) => (support.hasReturned ? returned : value);
  const code = translate(name, snippet.code);
  if (code.includes("await")) return native.evaluate(code, name, true).then(({ value }) => result(value));
  const value = result(native.evaluate(code, name, false));
  return typeof value?.then === "function" ? Promise.resolve(value) : value;
}

function display(value, limit) {
  let text;
  try {
    text = require("node/util/inspect").inspect(value, { depth: 4, maxStringLength: MAX_DISPLAY });
  } catch (error) {
    text = `[a value whose inspection threw ${error?.name}]`;
  }
  return (text.length > limit ? `${text.slice(0, limit)}…` : text).toWellFormed();
}

// Returns the result of the step. It fits in what is left of the output limit.
function present(value) {
  if (value === undefined) return "null";
  const room = Number(native.outputLeft()) - FRAME;
  const shown = stringify(display(value, Math.max(Math.min(MAX_DISPLAY, Math.floor(room / MAX_CHARACTER) - 1), 0)));
  let crossing = "null";
  try {
    crossing = rich.write(value, MAX_VALUE);
  } catch {
    // It is only displayed.
  }
  const fits = native.utf8Length(shown) + native.utf8Length(crossing) <= room;
  return `{"display":${shown},"value":${fits ? crossing : null}}`;
}

// Nothing that a failed or stopped step has left waiting runs in a later one.
const abandon = loop.dropKeepers;

module.exports = { abandon, present, read, run };
