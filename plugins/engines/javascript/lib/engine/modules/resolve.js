// Finds the file that a specifier names. `kind` is `import` or `require`.

const { coded, unavailable } = require("engine/errors");
const builtIns = require("engine/modules/built-ins");
const { absolute, folderOf, formerPathOf } = require("engine/modules/sources");

// How many files of a package, and of those that it uses, are searched for a module that the engine lacks.
const MOST_SEARCHED = 200;
const IMPORTED = /(?:(from|import)\s*|require\s*\(\s*)["']([^"'\n]+)["']/g;

const isPath = (specifier) => /^(?:\.\.?(?:\/|$)|\/)/.test(specifier);

const forNode = (specifier, folder, kind) => native.resolve(specifier, folder, ["node", "module-sync", kind]);
const forTheWeb = (specifier, folder, kind) => native.resolve(specifier, folder, ["worker", "browser", kind]);

function orNothing(find, ...values) {
  try {
    return find(...values);
  } catch {
    return undefined;
  }
}

// The answers of `needsAbsentModule`.
const searched = new Map();

function needsAbsentModule(entry) {
  const paths = new Set([entry]);
  for (const path of paths) {
    for (const [, keyword, specifier] of (native.readSource(path) ?? "").matchAll(IMPORTED)) {
      const id = builtIns.idOf(specifier);
      if (id && !builtIns.isPresent(id)) return true;
      if (id || paths.size >= MOST_SEARCHED) continue;
      paths.add(orNothing(forNode, specifier, folderOf(path), keyword ? "import" : "require") ?? entry);
    }
  }
  return false;
}

// A package's entry for Node does what it does there. Its entry for the web is taken only if that one cannot work.
function chooseEntry(specifier, folder, kind) {
  const path = forNode(specifier, folder, kind);
  const other = path && orNothing(forTheWeb, specifier, folder, kind);
  if (!other || other === path) return path;
  if (!searched.has(path)) searched.set(path, needsAbsentModule(path));
  return searched.get(path) ? other : path;
}

function whereLooked(specifier, folder) {
  if (isPath(specifier)) {
    const path = absolute(specifier.startsWith("/") ? specifier : `${folder}/${specifier}`);
    const advice = "but a script can only import from granted folders; grant its folder with `--dir`";
    return `looked for ${path}, ${native.files.isGranted(path) ? "also with an extension and as a folder" : advice}`;
  }
  const folders = [folder];
  while (folders.at(-1) !== "/") folders.push(folderOf(folders.at(-1)));
  const roots = [...folders.filter((it) => !it.endsWith("/node_modules")), ...(native.packages()?.split(":") ?? [])];
  const places = [...new Set(roots.map((root) => absolute(`${root}/node_modules`)))].filter(native.files.isGranted);
  const looked = places.length > 0 ? `looked in ${places.join(", ")}` : "no granted folder could have `node_modules`";
  return `${looked}; install it with \`npm install --prefix DIR\`, and give \`--packages DIR\``;
}

// Returns the path of the file. `importer` is a path too.
function resolveFile(specifier, importer, kind) {
  if (specifier.startsWith("node:"))
    throw coded(Error, "ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
  if (kind === "import" && specifier.startsWith("file:")) specifier = require("node/url").fileURLToPath(specifier);
  if (/^(?:data|https?|jsr|npm):/.test(specifier)) throw unavailable(`importing from a URL, such as \`${specifier}\`,`);
  const folder = folderOf(importer);
  const find = (from) => (isPath(specifier) ? forNode : chooseEntry)(specifier, from, kind);
  const former = folderOf(formerPathOf(importer));
  const path = find(folder) ?? (former === folder ? undefined : find(former));
  if (path !== undefined) return path;
  const message = `Cannot find module '${specifier}' from ${importer}: ${whereLooked(specifier, folder)}`;
  throw coded(Error, kind === "import" ? "ERR_MODULE_NOT_FOUND" : "MODULE_NOT_FOUND", message);
}

module.exports = { isPath, resolveFile };
