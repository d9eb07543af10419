// The globals, and the changes to QuickJS's own, that make them Node's. Most are loaded on first use.

const { console } = require("engine/console");
const { wexec } = require("engine/wexec");

const from = (file, ...names) => names.map((name) => [name, () => require(file)[name]]);
const absent = (id, name) => require("engine/modules/built-ins").member(id, name);

const lazyGlobals = new Map([
  ["Intl", () => require("intl/index")],
  ["navigator", () => ({ hardwareConcurrency: 1, language: "en-US", platform: "linux", userAgent: "Node.js/22" })],
  ["process", () => require("node/process")],
  ...from("node/buffer", "Buffer"),
  ...from(
    "node/timers",
    "clearImmediate",
    "clearInterval",
    "clearTimeout",
    "setImmediate",
    "setInterval",
    "setTimeout",
  ),
  ...from("web/abort", "AbortController", "AbortSignal"),
  ...from("web/blob", "Blob", "File"),
  ...from("web/clone", "structuredClone"),
  ...from("web/crypto", "crypto"),
  ...from("web/crypto/key", "CryptoKey"),
  ...from("web/encoding", "TextDecoder", "TextEncoder"),
  ...from("web/events", "CustomEvent", "Event", "EventTarget"),
  ...from("web/fetch", "fetch"),
  ...from("web/fetch/form-data", "FormData"),
  ...from("web/fetch/headers", "Headers"),
  ...from("web/fetch/request", "Request"),
  ...from("web/fetch/response", "Response"),
  ...from("web/performance", "performance"),
  ...from("web/performance/timeline", "PerformanceObserver"),
  ...from("web/readable", "ReadableStream", "ReadableStreamDefaultController", "ReadableStreamDefaultReader"),
  ...from("web/url", "URL", "URLSearchParams"),
  // Packages extend these as they load. They throw when they are used.
  ...["TextDecoderStream", "TransformStream", "WritableStream"].map((name) => [name, () => absent("stream/web", name)]),
]);

// In a snippet, a host function takes the place of a global of its name, unless that is the language's or one of these.
const KEPT = /^(?:(?:set|clear)(?:Timeout|Interval)|Text(?:De|En)coder|crypto|performance|structuredClone)$/;
const isReplaceable = (name) => name === "global" || (lazyGlobals.has(name) && !KEPT.test(name));

// A script may have added `get` or `value` to `Object.prototype`, so no descriptor inherits from that.
function define(object, name, value, enumerable = false) {
  Object.defineProperty(object, name, { __proto__: null, value, enumerable, writable: true, configurable: true });
  return value;
}

function defineLazily(object, name, load, enumerable = false) {
  Object.defineProperty(object, name, {
    __proto__: null,
    get: () => define(object, name, load(), enumerable),
    set(value) {
      define(this, name, value, enumerable);
    },
    enumerable,
    configurable: true,
  });
}

for (const [name, load] of lazyGlobals) defineLazily(globalThis, name, load);
Object.assign(globalThis, { console, global: globalThis, self: globalThis, wexec });
Math.random = native.random;

function forwardToIntl(prototype, name, method) {
  const { [name]: forward } = {
    [name](...values) {
      return require("intl/methods")[method](this, ...values);
    },
  };
  define(prototype, name, forward);
}

forwardToIntl(Array.prototype, "toLocaleString", "array");
forwardToIntl(BigInt.prototype, "toLocaleString", "bigint");
forwardToIntl(Date.prototype, "toLocaleDateString", "dateOnly");
forwardToIntl(Date.prototype, "toLocaleString", "date");
forwardToIntl(Date.prototype, "toLocaleTimeString", "timeOnly");
forwardToIntl(Number.prototype, "toLocaleString", "number");
forwardToIntl(Object.getPrototypeOf(Uint8Array.prototype), "toLocaleString", "array");
forwardToIntl(String.prototype, "localeCompare", "compare");
forwardToIntl(String.prototype, "toLocaleLowerCase", "lower");
forwardToIntl(String.prototype, "toLocaleUpperCase", "upper");

const sortInQuickJs = Array.prototype.sort;
const { sort, toSorted } = {
  sort(compare) {
    const isUsual = typeof compare === "function" && Array.isArray(this);
    return isUsual ? (native.sort(this, this.length, compare), this) : sortInQuickJs.call(this, compare);
  },
  toSorted(compare) {
    return sort.call(Array.from(this), compare);
  },
};
define(Array.prototype, "sort", sort);
define(Array.prototype, "toSorted", toSorted);

// `intl/local_time` replaces these two once there is another zone.
for (const name of ["toString", "toTimeString"]) {
  const inQuickJs = Date.prototype[name];
  const { [name]: withZoneName } = {
    [name]() {
      return inQuickJs.call(this).replace(/GMT\+0000$/, "$& (Coordinated Universal Time)");
    },
  };
  define(Date.prototype, name, withZoneName);
}

let currentZone;

function followTimeZone(name) {
  const zone = name && name !== "UTC" ? name : undefined;
  if (zone !== currentZone) require("intl/local_time").setZone((currentZone = zone));
}

module.exports = { define, defineLazily, followTimeZone, isReplaceable, lazyGlobals };
