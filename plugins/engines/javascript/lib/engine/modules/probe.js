// Gets at the exports of an ES module without running it.
//
// A module's exports exist once it is linked, and its function declarations are then defined. So a probe imports the
// script after another module, which reads them through the probe and then throws, before the script is evaluated.
//
// One stand-in takes the place of all that the script imports, except for what it exports with `export *`.

const builtIns = require("engine/modules/built-ins");
const sources = require("engine/modules/sources");

const PROBE = "import 'stop'; import * as script from 'script'; export function exports() { return script }";
const STOP = "import { exports } from 'probe'; throw { exports: exports() }";
const REEXPORTED = /\bexport\s*\*\s*from\s*(["'])(.*?)\1/g;
// How many missing exports are added, one for each attempt, before giving up.
const MOST_ATTEMPTS = 1000;

// Set while probing. A module whose linking has failed stays failed, so each attempt has a `prefix` for its names.
let attempt;

const exportAll = (names) => `let value; export { ${[...names].map((name) => `value as ${JSON.stringify(name)}`)} }`;

function readReexported(specifier, importer) {
  const id = builtIns.idOf(specifier);
  if (id) return { path: `node:${id}`, text: exportAll(builtIns.namesOf(id)) };
  const source = sources.read(require("engine/modules/resolve").resolveFile(specifier, importer.path, "import"));
  if (!require("engine/modules/commonjs").hoist(source)) return source;
  return { path: source.path, text: exportAll(require("engine/modules/exported-names").exportedNames(source)) };
}

// Returns the part of the name after the prefix.
function find(specifier, part) {
  if (part === "probe" || part === "stop") return specifier;
  const importer = attempt.modules.get(part);
  if (!Array.from(importer.text.matchAll(REEXPORTED), (match) => match[2]).includes(specifier)) return "imported";
  try {
    const source = readReexported(specifier, importer);
    if (source.path === attempt.modules.get("script").path) return "script";
    attempt.modules.set(source.path, source);
    return source.path;
  } catch {
    // Running the script will say what is wrong with it.
    attempt.unread.add(specifier);
    return `unread ${[...attempt.unread].indexOf(specifier)}`;
  }
}

const partOf = (name) => (attempt && name.startsWith(attempt.prefix) ? name.slice(attempt.prefix.length) : undefined);

function resolve(specifier, importer) {
  return partOf(importer) && attempt.prefix + find(specifier, partOf(importer));
}

function load(name) {
  const part = partOf(name);
  if (part === undefined) return undefined;
  if (part === "stop") return STOP;
  if (!attempt.modules.has(part)) return exportAll(attempt.wanted.get(part) ?? []);
  sources.enter({ ...attempt.modules.get(part), name });
  return attempt.modules.get(part).text;
}

function linkOnce() {
  const { promise } = native.compileModule(`${attempt.prefix}probe`, PROBE)();
  promise.catch(() => {});
  const [, reason] = native.promiseState(promise);
  if (!reason?.exports) throw reason;
  return { exports: reason.exports, unread: attempt.unread };
}

// Returns its `exports`, and the specifiers of `export *` that are `unread`.
function link(source) {
  // The names that each stand-in has been asked for.
  const wanted = new Map();
  for (let number = 0; number < MOST_ATTEMPTS; number++) {
    attempt = { prefix: `<probe ${number}>`, modules: new Map([["script", source]]), unread: new Set(), wanted };
    try {
      return linkOnce();
    } catch (error) {
      const [, name, part] = /^Could not find export '(.*)' in module '<probe \d+>(.*)'$/.exec(error?.message) ?? [];
      if (name === undefined || wanted.get(part)?.has(name)) throw error;
      wanted.set(part, new Set(wanted.get(part)).add(name));
    } finally {
      attempt = undefined;
    }
  }
  throw new SyntaxError(`it imports more than ${MOST_ATTEMPTS} names`);
}

module.exports = { link, load, resolve };
