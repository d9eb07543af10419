// Finds the names that CommonJS exports, from its text alone. An ES module needs them before anything runs.

const sources = require("engine/modules/sources");

const NAME = /[\w$\u00aa-\uffff]+/.source;
const STRING = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/.source;
const REQUIRE = `require\\(\\s*(${STRING})\\s*\\)`;

// What follows `exports` when it gets a property: by a dot, by brackets or by `Object.defineProperty`.
const PROPERTY = new RegExp(
  `\\s*(?:\\.\\s*(${NAME})\\s*=[^=]|\\[\\s*(${STRING})\\s*\\]\\s*=[^=]|,\\s*(${STRING})\\s*,)`,
  "y",
);
const REPLACED = new RegExp(`\\s*=\\s*(?:${REQUIRE}|(\\{))`, "y");
const TOKEN = new RegExp(`\\s+|//.*|/\\*[^]*?\\*/|\\.\\.\\.${REQUIRE}|(${NAME}|${STRING})|\`[^\`]*\`|([^])`, "y");
// How TypeScript and Babel compile `export *`.
const STAR = new RegExp(`__export(?:Star)?\\(${REQUIRE}|= ${REQUIRE};\\s*Object\\.keys\\(`, "g");

const unquoted = (token) => (/^["']/.test(token) ? token.slice(1, -1) : token);

function matchAt(pattern, text, index) {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

// `index` is just after the opening brace.
function scanObject(text, index, { names, reexported }) {
  let [depth, key, isKeyNext] = [1, undefined, true];
  for (let token; depth > 0 && (token = matchAt(TOKEN, text, index)); index = TOKEN.lastIndex) {
    const [, specifier, word, sign] = token;
    if (specifier && depth === 1) reexported.push(unquoted(specifier));
    // In `async run() {}`, the last word is the key.
    if (word && isKeyNext) key = unquoted(word);
    if (!sign || (sign === "*" && isKeyNext)) continue;
    if (key !== undefined) names.add(key);
    depth += Number("{[(".includes(sign)) - Number("}])".includes(sign));
    [key, isKeyNext] = [undefined, sign === "," && depth === 1];
  }
}

// Returns the `names`, and the specifiers of the modules whose own are `reexported`.
function scan(text) {
  const found = { names: new Set(), reexported: [] };
  for (let index = text.indexOf("exports"); index >= 0; index = text.indexOf("exports", index)) {
    const isOfModule = text.endsWith("module.", index);
    index += "exports".length;
    const key = matchAt(PROPERTY, text, index)?.slice(1).find(Boolean);
    if (key) found.names.add(unquoted(key));
    const [, specifier, brace] = (isOfModule && matchAt(REPLACED, text, index)) || [];
    if (specifier) found.reexported.push(unquoted(specifier));
    if (brace) scanObject(text, REPLACED.lastIndex, found);
  }
  if (text.includes("__esModule") || text.includes("__export")) {
    for (const [, first, second] of text.matchAll(STAR)) found.reexported.push(unquoted(first ?? second));
  }
  return found;
}

// With those of the modules that it exports again, and without `default`.
function exportedNames(source) {
  const [all, texts] = [new Set(), new Map([[source.path, source.text]])];
  for (const [path, text] of texts) {
    const { names, reexported } = scan(text);
    for (const name of names) all.add(name);
    for (const specifier of reexported) {
      try {
        const other = require("engine/modules/resolve").resolveFile(specifier, path, "require");
        if (!texts.has(other)) texts.set(other, sources.read(other).text);
      } catch {
        // It may be in a branch that is never taken.
      }
    }
  }
  all.delete("default");
  return [...all];
}

module.exports = { exportedNames, scan };
