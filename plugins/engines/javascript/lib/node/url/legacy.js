// `url.parse` and its kin, which are older than the URL standard and also take relative addresses.

const { checkType, coded, invalidType } = require("engine/errors");
const querystring = require("node/querystring");
const { escapeCharacter } = require("web/url/percent");

const hostFields = ["slashes", "auth", "host", "port", "hostname"];
const fields = ["protocol", ...hostFields, "hash", "search", "query", "pathname", "path", "href"];

const needsSlashes = (protocol) => /^(?:https?|ftp|gopher|file|wss?):$/.test(protocol);

function splitAt(text, pattern) {
  const index = text.search(pattern);
  return index < 0 ? [text, ""] : [text.slice(0, index), text.slice(index)];
}

function toHostname(name, input) {
  if (name.length > 255) return "";
  const hostname = /[^\0-\x7f]/.test(name) ? native.domainToAscii(name) : name.toLowerCase();
  if (name === "" || /^(?:\[.*\]|[^\0[\]]+)$/.test(hostname)) return hostname;
  throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input });
}

// Each of these two fills in `url` from the start of `text`, and gives what is left.
function takeHost(url, text, input) {
  const [spaced, tail] = splitAt(text, /[#/?]/);
  const authority = spaced.replace(/[\t\n\r]/g, "");
  const at = authority.lastIndexOf("@");
  if (at >= 0) url.auth = decodeURIComponent(authority.slice(0, at));
  const [host, junk] = splitAt(authority.slice(at + 1), /[ "%';<>\\^`{|}]/);
  const [name, port] = splitAt(host, /:\d*$/);
  const isIpv6 = /^\[.*\]$/.test(name);
  const [valid, badPort] = isIpv6 ? [name, ""] : splitAt(name, /:/);
  const hostname = toHostname(valid, input);
  url.port = port.slice(1) || null;
  url.host = url.port ? hostname + port : hostname;
  url.hostname = isIpv6 ? hostname.slice(1, -1) : hostname;
  const rest = badPort + junk + tail;
  return badPort || (isIpv6 && rest[0] !== "/") ? `/${rest}` : rest;
}

function takeOrigin(url, text, slashesDenoteHost, input) {
  const scheme = /^[a-z\d.+-]+:/i.exec(text)?.[0] ?? "";
  const rest = text.slice(scheme.length);
  url.protocol = scheme.toLowerCase() || null;
  if (url.protocol === "javascript:") return rest;
  if (rest.startsWith("//") && (scheme || slashesDenoteHost || /^\/\/[^@/]+@[^@/]/.test(rest))) {
    url.slashes = true;
    return takeHost(url, rest.slice(2), input);
  }
  return scheme && !needsSlashes(scheme) ? takeHost(url, rest, input) : rest;
}

function finish(url) {
  if (needsSlashes(url.protocol) && url.hostname) url.pathname ||= "/";
  url.path = (url.pathname ?? "") + (url.search ?? "") || null;
  url.href = url.format();
  return url;
}

function formatHost({ auth, host, hostname, port }) {
  if (!host && !hostname) return "";
  const user = auth ? `${encodeURIComponent(auth).replaceAll("%3A", ":")}@` : "";
  if (host) return user + host;
  return user + (hostname.includes(":") && hostname[0] !== "[" ? `[${hostname}]` : hostname) + (port ? `:${port}` : "");
}

const withPrefix = (prefix, text) => (!text || text.startsWith(prefix) ? text || "" : prefix + text);

function removeDots(path) {
  const isAbsolute = path.startsWith("/");
  const names = [];
  for (const name of path.slice(isAbsolute ? 1 : 0).split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name === ".." ? !isAbsolute : name !== ".") names.push(name);
  }
  if (/(?:^|\/)\.\.?$/.test(path) && names.at(-1) !== "") names.push("");
  return (isAbsolute ? "/" : "") + names.join("/");
}

function mergePaths(base, pathname) {
  if (pathname.startsWith("/")) return pathname;
  const folder = base.pathname?.slice(0, base.pathname.lastIndexOf("/") + 1);
  return (folder || (base.host ? "/" : "")) + pathname;
}

function Url() {
  for (const field of fields) this[field] = null;
}

Object.assign(Url.prototype, {
  parse(input, parsesQuery, slashesDenoteHost) {
    const [front, back] = splitAt(checkType(input, "url", "string").trim(), /[?#]/);
    const text = front.replaceAll("\\", "/") + back;
    // A plain path is taken as it is, with nothing escaped.
    const isPlain = !slashesDenoteHost && !front.includes("@") && /^\/\/?(?!\/)[^\s#]*$/.test(text);
    let rest = isPlain ? text : takeOrigin(this, text, slashesDenoteHost, input);
    if (!isPlain && this.protocol !== "javascript:") rest = rest.replace(/[\t\n\r "'<>\\^`{|}]/g, escapeCharacter);
    const [path, hash] = splitAt(rest, /#/);
    const [pathname, search] = splitAt(path, /\?/);
    Object.assign(this, { hash: hash || null, search: search || null, pathname: pathname || null });
    if (parsesQuery) this.query = querystring.parse(search.slice(1));
    else if (search) this.query = search.slice(1);
    return finish(this);
  },

  format() {
    const protocol = this.protocol && !this.protocol.endsWith(":") ? `${this.protocol}:` : this.protocol || "";
    const host = formatHost(this);
    const pathname = (this.pathname || "").replace(/[#?]/g, escapeCharacter);
    const search = withPrefix("?", this.search || querystring.stringify(this.query));
    const tail = search.replaceAll("#", "%23") + withPrefix("#", this.hash);
    if (this.slashes || (host && needsSlashes(protocol)))
      return `${protocol}//${host}${withPrefix("/", pathname)}${tail}`;
    return protocol + (protocol === "file:" ? "//" : host) + pathname + tail;
  },

  resolve(to) {
    return this.resolveObject(to).format();
  },

  resolveObject(to) {
    const target = parse(to, false, true);
    if (target.protocol && target.protocol !== this.protocol) return target;
    const url = Object.assign(new Url(), this, { hash: target.hash });
    if (target.host !== null) {
      const auth = target.auth ?? (target.protocol && target.host === this.host ? this.auth : null);
      for (const field of hostFields) url[field] = target[field];
      url.auth = auth;
      url.pathname = target.protocol && target.pathname ? removeDots(target.pathname) : target.pathname;
    } else if (target.pathname) {
      url.pathname = removeDots(mergePaths(this, target.pathname));
    }
    if (target.host !== null || target.path) Object.assign(url, { search: target.search, query: target.query });
    return finish(url);
  },
});

function parse(url, parsesQuery, slashesDenoteHost) {
  return url instanceof Url ? url : new Url().parse(url, parsesQuery, slashesDenoteHost);
}

function format(url) {
  if (typeof url === "string") return parse(url).href;
  if (typeof url === "object" && url !== null) return Url.prototype.format.call(url);
  throw invalidType("urlObject", "one of type object or string", url);
}

module.exports = { Url, format, parse };
