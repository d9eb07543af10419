// `AbortController` and `AbortSignal`.

const { EventTarget, trustedEvent } = require("web/events");
const { checkPermit, expose, permit } = require("web/interface");

const errors = () => require("engine/errors");

let abort;

class AbortSignal extends EventTarget {
  #isAborted = false;
  #reason;
  #handler;
  #followers = [];

  static {
    // Every signal that follows is aborted before the first listener runs.
    abort = (source, reason = new DOMException("This operation was aborted", "AbortError")) => {
      const signals = new Set(source.#isAborted ? [] : [source]);
      for (const signal of signals) {
        signal.#isAborted = true;
        signal.#reason = reason;
        for (const follower of signal.#followers.splice(0)) if (!follower.#isAborted) signals.add(follower);
      }
      for (const signal of signals) signal.dispatchEvent(trustedEvent("abort"));
      return source;
    };
  }

  constructor(given = undefined) {
    checkPermit(given);
    super();
  }

  static abort(reason = undefined) {
    return abort(new AbortSignal(permit), reason);
  }

  static timeout(delay) {
    errors().checkInteger(delay, "delay", 0, 2 ** 32 - 1);
    const signal = new AbortSignal(permit);
    const expire = () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    require("node/timers").setTimeout(expire, delay).unref();
    return signal;
  }

  static any(signals) {
    const sources = [...signals];
    const wrong = sources.findIndex((source) => !(source instanceof AbortSignal));
    if (wrong >= 0) throw errors().invalidType(`signals[${wrong}]`, "an instance of AbortSignal", sources[wrong]);
    const signal = new AbortSignal(permit);
    const aborted = sources.find((source) => source.#isAborted);
    if (aborted) return abort(signal, aborted.#reason);
    for (const source of sources) source.#followers.push(signal);
    return signal;
  }

  get aborted() {
    return this.#isAborted;
  }

  get reason() {
    return this.#reason;
  }

  get onabort() {
    return this.#handler ?? null;
  }

  set onabort(handler) {
    if (this.#handler === undefined) this.addEventListener("abort", (event) => this.#handler?.(event));
    this.#handler = typeof handler === "function" ? handler : null;
  }

  throwIfAborted() {
    if (this.#isAborted) throw this.#reason;
  }
}

class AbortController {
  #signal = new AbortSignal(permit);

  get signal() {
    return this.#signal;
  }

  abort(reason = undefined) {
    abort(this.#signal, reason);
  }
}

expose(AbortSignal, ["aborted"]);
expose(AbortController, ["signal"]);

module.exports = { AbortController, AbortSignal };
