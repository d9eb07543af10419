// `Request`.

const { addBodyMethods, isStreamed, makeBody } = require("web/fetch/body");
const { Headers, TOKEN } = require("web/fetch/headers");
const { checkOptions, expose } = require("web/interface");
const { URL } = require("web/url");

// Those that have no effect here have none in Node either.
const OPTIONS = {
  cache: "default",
  credentials: "same-origin",
  integrity: "",
  keepalive: false,
  mode: "cors",
  redirect: "follow",
  referrer: "about:client",
  referrerPolicy: "",
};

function parseUrl(input) {
  let url;
  try {
    url = new URL(input);
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${input}`, { cause });
  }
  if (url.username || url.password) {
    throw new TypeError(`Request cannot be constructed from a URL that includes credentials: ${input}`);
  }
  return url.href;
}

function checkMethod(method) {
  if (!TOKEN.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  if (/^(?:connect|trace|track)$/i.test(method)) throw new TypeError(`'${method}' HTTP method is unsupported.`);
  return /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

// Returns the URL, method, headers, body, signal and options of a request.
let stateOf;

class Request {
  #state;

  static {
    stateOf = (request) => request.#state;
  }

  constructor(input, options = undefined) {
    const init = checkOptions(options);
    const state = input instanceof Request ? { ...input.#state } : { ...OPTIONS, url: parseUrl(input), method: "GET" };
    for (const key of Object.keys(OPTIONS)) if (init[key] !== undefined) state[key] = init[key];
    if (!["follow", "manual", "error"].includes(state.redirect)) {
      throw new TypeError(
        `Request constructor: ${state.redirect} is not an accepted type. Expected one of follow, manual, error.`,
      );
    }
    if (init.dispatcher) throw require("engine/errors").unavailable("The option `dispatcher`");
    if (init.method !== undefined) state.method = checkMethod(`${init.method}`);
    if (init.signal !== undefined) state.signal = init.signal ?? undefined;
    state.headers = new Headers(init.headers ?? state.headers);

    const source = init.body ?? undefined;
    if ((source !== undefined || state.body) && (state.method === "GET" || state.method === "HEAD")) {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
    if (isStreamed(source) && init.duplex === undefined) {
      throw new TypeError("RequestInit: duplex option is required when sending a body.");
    }
    if (source === undefined && state.body?.isUsable === false) {
      throw new TypeError("Cannot construct a Request with a Request object that has already been used.");
    }
    state.body = source === undefined ? state.body?.move() : makeBody(source, state.headers);
    this.#state = state;
  }

  get signal() {
    return (this.#state.signal ??= new (require("web/abort").AbortController)().signal);
  }

  get duplex() {
    return "half";
  }

  get destination() {
    return "";
  }

  clone() {
    const { body, headers, url } = this.#state;
    if (body?.isUsable === false) throw new TypeError("unusable");
    const clone = new Request(url);
    clone.#state = { ...this.#state, headers: new Headers(headers), body: body?.copy() };
    return clone;
  }
}

for (const key of ["method", "url", "headers", ...Object.keys(OPTIONS)]) {
  function get() {
    return stateOf(this)[key];
  }
  Object.defineProperty(Request.prototype, key, { get, configurable: true });
}
addBodyMethods(Request, (request) => stateOf(request).body);
expose(Request, ["method", "url", "headers", "redirect", "signal"]);

module.exports = { Request, stateOf };
