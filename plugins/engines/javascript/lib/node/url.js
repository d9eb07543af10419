// Node's `url` module.

const { coded, checkType, invalidType, unavailable } = require("engine/errors");
const { checkGiven, wellFormed } = require("web/interface");
const { URL, URLSearchParams } = require("web/url");
const { escapeCharacter } = require("web/url/percent");

const legacy = () => require("node/url/legacy");

function refuseWindows(options) {
  if (options?.windows) throw unavailable("The option `windows`");
}

function fileURLToPath(path, options) {
  refuseWindows(options);
  const url = typeof path === "string" ? new URL(path) : path;
  if (!url?.href || !url.protocol) throw invalidType("path", "of type string or an instance of URL", path);
  if (url.protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.hostname !== "") {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux');
  }
  if (/%2f/i.test(url.pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(url.pathname);
}

function pathToFileURL(path, options) {
  refuseWindows(options);
  const resolved = require("node/path").resolve(checkType(path, "path", "string"));
  const end = path.endsWith("/") && resolved !== "/" ? "/" : "";
  return new URL(`file://${resolved.replace(/[\0- #%?[\\\]^|~]/g, escapeCharacter)}${end}`);
}

function domainToASCII(domain) {
  checkGiven(arguments.length, "domain");
  return native.domainToAscii(wellFormed(domain));
}

function domainToUnicode(domain) {
  checkGiven(arguments.length, "domain");
  return native.domainToUnicode(wellFormed(domain));
}

function urlToHttpOptions(url) {
  const { protocol, hash, search, pathname, href, port, username, password } = checkType(url, "url", "object");
  const hostname = url.hostname?.replace(/^\[(.*)\]$/, "$1");
  const options = { __proto__: null, ...url, protocol, hostname, hash, search, pathname };
  Object.assign(options, { path: `${pathname ?? ""}${search ?? ""}`, href });
  if (port !== "") options.port = Number(port);
  if (username || password) options.auth = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return options;
}

function format(url, options) {
  if (!(url instanceof URL)) return legacy().format(url);
  const { auth = true, fragment = true, search = true, unicode = false } = options ?? {};
  const copy = new URL(url);
  if (!auth) copy.username = copy.password = "";
  if (!fragment) copy.hash = "";
  if (!search) copy.search = "";
  if (!unicode || !copy.hostname) return copy.href;
  const start = copy.username || copy.password ? copy.href.indexOf("@") : copy.protocol.length;
  return copy.href.slice(0, start) + copy.href.slice(start).replace(copy.hostname, domainToUnicode);
}

module.exports = {
  get Url() {
    return legacy().Url;
  },
  parse: (url, parsesQuery, slashesDenoteHost) => legacy().parse(url, parsesQuery, slashesDenoteHost),
  resolve: (from, to) => legacy().parse(from, false, true).resolve(to),
  resolveObject: (from, to) => (from ? legacy().parse(from, false, true).resolveObject(to) : to),
  format,
  URL,
  URLSearchParams,
  domainToASCII,
  domainToUnicode,
  pathToFileURL,
  fileURLToPath,
  urlToHttpOptions,
};
