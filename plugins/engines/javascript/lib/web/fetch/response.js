// `Response`.

const { Body, addBodyMethods, makeBody } = require("web/fetch/body");
const { Headers, freeze } = require("web/fetch/headers");
const { checkOptions, expose } = require("web/interface");

// A script may replace this.
const { stringify } = JSON;

const WITHOUT_BODY = [101, 103, 204, 205, 304];
const REDIRECTS = [301, 302, 303, 307, 308];

let stateOf;

// For the responses that the constructor would refuse.
function assemble(state) {
  const response = new Response();
  Object.assign(stateOf(response), state);
  return response;
}

class Response {
  #state;

  static {
    stateOf = (response) => response.#state;
  }

  constructor(source = null, options = undefined) {
    const init = checkOptions(options);
    const status = Math.trunc(init.status ?? 200);
    if (!(status >= 200 && status <= 599)) {
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    }
    if (source !== null && WITHOUT_BODY.includes(status)) {
      throw new TypeError(`Response constructor: Invalid response status code ${status}`);
    }
    const headers = new Headers(init.headers);
    const body = source === null ? undefined : makeBody(source, headers);
    this.#state = {
      status,
      statusText: `${init.statusText ?? ""}`,
      headers,
      body,
      type: "default",
      url: "",
      redirected: false,
    };
  }

  static error() {
    return assemble({ status: 0, type: "error", headers: freeze(new Headers()) });
  }

  static json(value, options = undefined) {
    const text = stringify(value);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const headers = new Headers(options?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { ...options, headers });
  }

  static redirect(url, status = 302) {
    const location = new (require("web/url").URL)(url).href;
    if (!REDIRECTS.includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return assemble({ status, headers: freeze(new Headers({ location })) });
  }

  get ok() {
    return this.status >= 200 && this.status <= 299;
  }

  clone() {
    const { body, headers } = this.#state;
    if (body?.isUsable === false) throw new TypeError("Response.clone: Body has already been consumed.");
    return assemble({ ...this.#state, headers: freeze(new Headers(headers), headers), body: body?.copy() });
  }
}

for (const key of ["type", "url", "redirected", "status", "statusText", "headers"]) {
  function get() {
    return stateOf(this)[key];
  }
  Object.defineProperty(Response.prototype, key, { get, configurable: true });
}
addBodyMethods(Response, (response) => stateOf(response).body);
expose(Response, ["status", "statusText", "headers", "body", "bodyUsed", "ok", "redirected", "type", "url"]);

// `head` is as the host gives it.
function received({ status, reason, url, redirected, headers }, bytes, method) {
  const body = method === "HEAD" || WITHOUT_BODY.includes(status) ? undefined : new Body(bytes);
  return assemble({
    status,
    statusText: reason,
    url,
    redirected,
    headers: freeze(new Headers(headers)),
    body,
    type: "basic",
  });
}

module.exports = { REDIRECTS, Response, received };
