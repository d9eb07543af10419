// `URL`, above the native parser.

const { checkGiven, expose, wellFormed } = require("web/interface");
const { URLSearchParams, follow } = require("web/url/params");

const parse = (input, base) => native.parseUrl(wellFormed(input), base === undefined ? base : wellFormed(base));

function parseOrThrow(input, base) {
  const parts = parse(input, base);
  if (parts) return parts;
  const error = require("engine/errors").coded(TypeError, "ERR_INVALID_URL", "Invalid URL");
  throw Object.assign(error, { input: `${input}` }, base !== undefined && { base: `${base}` });
}

const settableParts = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

class URL {
  #parts;
  #params;
  #isQueryStale = false;

  constructor(input, base = undefined) {
    checkGiven(arguments.length, "url");
    this.#parts = parseOrThrow(input, base);
  }

  static canParse(input, base = undefined) {
    checkGiven(arguments.length, "url");
    return parse(input, base) !== undefined;
  }

  static parse(input, base = undefined) {
    checkGiven(arguments.length, "url");
    return parse(input, base) ? new URL(input, base) : null;
  }

  // Changes to `searchParams` are written only now, so that many of them take linear time.
  #current() {
    if (this.#isQueryStale) this.#parts = native.setUrlPart(this.#parts.href, "search", this.#params.toString());
    this.#isQueryStale = false;
    return this.#parts;
  }

  #readQuery(params) {
    this.#isQueryStale = false;
    this.#params = follow(params, this.#parts.search, () => (this.#isQueryStale = true));
  }

  get href() {
    return this.#current().href;
  }

  set href(value) {
    this.#parts = parseOrThrow(value);
    if (this.#params) this.#readQuery(this.#params);
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#params) this.#readQuery(new URLSearchParams());
    return this.#params;
  }

  toString() {
    return this.#current().href;
  }

  toJSON() {
    return this.#current().href;
  }

  static {
    for (const part of settableParts) {
      Object.defineProperty(this.prototype, part, {
        configurable: true,
        get() {
          return this.#current()[part];
        },
        set(value) {
          this.#parts = native.setUrlPart(this.#current().href, part, wellFormed(value));
          if (part === "search" && this.#params) this.#readQuery(this.#params);
        },
      });
    }
  }
}

expose(URL, ["href", "origin", ...settableParts.toSpliced(-1, 0, "searchParams")]);

module.exports = { URL, URLSearchParams };
