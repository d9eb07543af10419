// Node's `path` module, as on POSIX.

const checkPath = (value, name = "path") =>
  typeof value === "string" ? value : require("engine/errors").checkType(value, name, "string");

const isAbsolute = (path) => checkPath(path).startsWith("/");

// The names in `path`, without `.`, and with `..` only at the start of a relative path.
function namesOf(path) {
  const names = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") names.push(name);
    else if (names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (!isAbsolute(path)) names.push(name);
  }
  return names;
}

function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const rest = namesOf(path).join("/") || (root ? "" : ".");
  return root + rest + (rest && path.endsWith("/") ? "/" : "");
}

const join = (...paths) => normalize(paths.filter((path) => checkPath(path) !== "").join("/"));

function resolve(...paths) {
  const start = paths.findLastIndex((path, index) => checkPath(path, `paths[${index}]`).startsWith("/"));
  const parts = start < 0 ? [require("engine/paths").cwd(), ...paths] : paths.slice(start);
  return `/${namesOf(parts.join("/")).join("/")}`;
}

function relative(from, to) {
  const [source, target] = [checkPath(from, "from"), checkPath(to, "to")].map((path) => namesOf(resolve(path)));
  let shared = 0;
  while (shared < source.length && source[shared] === target[shared]) shared++;
  return [...source.slice(shared).fill(".."), ...target.slice(shared)].join("/");
}

// The last name in `path`, and where it starts.
function lastName(path) {
  let end = checkPath(path).length;
  while (path[end - 1] === "/") end--;
  const start = end === 0 ? 0 : path.lastIndexOf("/", end - 1) + 1;
  return { start, base: path.slice(start, end) };
}

function dirname(path) {
  const { start } = lastName(path);
  if (start <= 1) return isAbsolute(path) ? "/" : ".";
  return start === 2 && isAbsolute(path) ? "//" : path.slice(0, start - 1);
}

function basename(path, suffix = "") {
  const { base } = lastName(path);
  if (checkPath(suffix, "suffix") === path) return "";
  return base !== suffix && base.endsWith(suffix) ? base.slice(0, base.length - suffix.length) : base;
}

function extname(path) {
  const { base } = lastName(path);
  const dot = base.lastIndexOf(".");
  return dot > 0 && base !== ".." ? base.slice(dot) : "";
}

function parse(path) {
  const { start, base } = lastName(path);
  const root = isAbsolute(path) ? "/" : "";
  const ext = extname(base);
  return {
    root,
    dir: start > 1 ? path.slice(0, start - 1) : root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

function format(parts) {
  const { root, dir, base, name, ext } = require("engine/errors").checkType(parts, "pathObject", "object");
  const file = base || `${name || ""}${ext && ext[0] !== "." ? "." : ""}${ext || ""}`;
  return dir && dir !== root ? `${dir}/${file}` : `${root || ""}${file}`;
}

module.exports = {
  resolve,
  normalize,
  isAbsolute,
  join,
  relative,
  toNamespacedPath: (path) => path,
  dirname,
  basename,
  extname,
  format,
  parse,
  sep: "/",
  delimiter: ":",
};
module.exports.posix = module.exports;
