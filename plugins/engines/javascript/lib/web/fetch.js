// `fetch`. The host makes the request, and answers when it has the whole body.

const calls = require("engine/calls");
const { joinBytes } = require("web/bytes");
const { fieldsOf } = require("web/fetch/headers");
const { Request, stateOf } = require("web/fetch/request");
const { REDIRECTS, received } = require("web/fetch/response");

// A script may replace these.
const { parse, stringify } = JSON;

const NEWLINE = 10;
const DEFAULT_HEADERS = Object.entries({ accept: "*/*", "accept-language": "*", "user-agent": "node" });

// Node's, by the host's kinds of error.
const CODES = {
  __proto__: null,
  broken: "UND_ERR_SOCKET",
  connect: "ECONNREFUSED",
  denied: "ERR_ACCESS_DENIED",
  invalid: "UND_ERR_INVALID_ARG",
  resolve: "ENOTFOUND",
  tls: "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
};

// Few scripts print the cause, so what cannot happen in Node is also in the message.
function failure(kind, why) {
  const cause = Object.assign(new Error(why), CODES[kind] && { code: CODES[kind] });
  return new TypeError(["denied", "ended", "limit"].includes(kind) ? `fetch failed: ${why}` : "fetch failed", {
    cause,
  });
}

function write({ method, url, headers, redirect }, body) {
  const fields = [...fieldsOf(headers), ...DEFAULT_HEADERS.filter(([name]) => !headers.has(name))];
  const head = { method, url, headers: fields, follow: redirect === "follow", decode: true };
  const line = native.encode(`${stringify(head)}\n`);
  return body ? joinBytes([line, body]) : line;
}

function read(state, hasSucceeded, reply) {
  if (!hasSucceeded) throw failure(.../^(?:(\w+): )?([^]*)/.exec(native.decode(reply, false)).slice(1));
  const end = reply.indexOf(NEWLINE);
  const head = parse(native.decode(reply.subarray(0, end), false));
  if (state.redirect === "error" && REDIRECTS.includes(head.status)) throw failure("redirect", "unexpected redirect");
  return received(head, reply.slice(end + 1), state.method);
}

function readDataUrl(url) {
  const [, type, isBase64, data] = /^data:([^,]*?)(;base64)?,([^#]*)/i.exec(url) ?? [];
  if (data === undefined) throw failure("invalid", "failed to fetch the data URL");
  const text = data.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const bytes = Uint8Array.from(isBase64 ? atob(text) : text, (character) => character.charCodeAt(0));
  const headers = [["content-type", type || "text/plain;charset=US-ASCII"]];
  return received({ status: 200, reason: "OK", url, redirected: false, headers }, bytes);
}

// Returns a function that abandons the request.
function send(state, body, { resolve, reject }, drop) {
  const message = write(state, body);
  const settle = (hasSucceeded, reply) => {
    try {
      resolve(read(state, hasSucceeded, reply));
    } catch (error) {
      reject(error);
    }
  };
  return calls.start(() => native.startRequest(message), settle, drop);
}

function fetch(input, options = undefined) {
  const outcome = Promise.withResolvers();
  // A later job of the same instance may await the promise. If none does, that is no failure of its own.
  const drop = () => {
    outcome.promise.catch(() => {});
    outcome.reject(failure("ended", "the job that made the request has ended"));
  };
  const run = async () => {
    const state = stateOf(new Request(input, options));
    const { signal } = state;
    signal?.throwIfAborted();
    if (state.integrity) throw require("engine/errors").unavailable("The option `integrity`");
    if (state.url.startsWith("data:")) return outcome.resolve(readDataUrl(state.url));
    let abandon;
    const abort = () => (abandon?.(), outcome.reject(signal.reason));
    const done = (settle) => (value) => (signal?.removeEventListener("abort", abort), settle(value));
    signal?.addEventListener("abort", abort, { once: true });
    const body = await state.body?.take();
    if (!signal?.aborted)
      abandon = send(state, body, { resolve: done(outcome.resolve), reject: done(outcome.reject) }, drop);
  };
  run().catch(outcome.reject);
  return outcome.promise;
}

module.exports = { fetch };
