// `Event`, `CustomEvent` and `EventTarget`. As in Node, targets have no parents, so nothing bubbles.

const { checkGiven, checkOptions, expose } = require("web/interface");

const errors = () => require("engine/errors");
const phases = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

// The part of an event that its target changes.
let stateOf;

class Event {
  #state;

  static {
    stateOf = (event) => event.#state;
  }

  constructor(type, options = undefined) {
    checkGiven(arguments.length, "type");
    const { bubbles, cancelable, composed } = checkOptions(options);
    this.#state = {
      type: `${type}`,
      bubbles: Boolean(bubbles),
      cancelable: Boolean(cancelable),
      composed: Boolean(composed),
      defaultPrevented: false,
      isTrusted: false,
      timeStamp: native.now(),
      target: null,
      currentTarget: null,
    };
  }

  get srcElement() {
    return this.#state.target;
  }

  get eventPhase() {
    return this.#state.currentTarget ? phases.AT_TARGET : phases.NONE;
  }

  get returnValue() {
    return !this.#state.defaultPrevented;
  }

  get cancelBubble() {
    return Boolean(this.#state.isStopped);
  }

  set cancelBubble(value) {
    if (value) this.stopPropagation();
  }

  composedPath() {
    return this.#state.currentTarget ? [this.#state.currentTarget] : [];
  }

  preventDefault() {
    if (this.#state.cancelable && !this.#state.isInPassiveListener) this.#state.defaultPrevented = true;
  }

  stopPropagation() {
    this.#state.isStopped = true;
  }

  stopImmediatePropagation() {
    this.#state.isStopped = this.#state.skipsListeners = true;
  }
}

for (const key of Object.keys(stateOf(new Event("")))) {
  Object.defineProperty(Event.prototype, key, {
    configurable: true,
    get() {
      return stateOf(this)[key];
    },
  });
}
Object.assign(Event, phases);

class CustomEvent extends Event {
  #detail;

  constructor(type, options = undefined) {
    super(...arguments);
    this.#detail = options?.detail ?? null;
  }

  get detail() {
    return this.#detail;
  }
}

const captures = (options) => Boolean(typeof options === "boolean" ? options : checkOptions(options).capture);

// An error in a listener is uncaught, but only after the other listeners have run.
function notify(callback, target, event) {
  try {
    if (typeof callback === "function") callback.call(target, event);
    else callback.handleEvent?.(event);
  } catch (error) {
    require("engine/loop").nextTick(() => {
      throw error;
    });
  }
}

class EventTarget {
  #listenersByType = new Map();

  #listeners(type) {
    if (!this.#listenersByType.has(type)) this.#listenersByType.set(type, new Set());
    return this.#listenersByType.get(type);
  }

  #find(type, callback, capture) {
    for (const listener of this.#listeners(type)) {
      if (listener.callback === callback && listener.capture === capture) return listener;
    }
  }

  addEventListener(type, callback, options = undefined) {
    checkGiven(arguments.length, "type", "listener");
    if (callback === undefined || callback === null) return;
    if (Object(callback) !== callback) throw errors().invalidType("listener", "an instance of EventListener", callback);
    const capture = captures(options);
    const { once, passive, signal } = options ?? {};
    if (signal?.aborted || this.#find(`${type}`, callback, capture)) return;
    signal?.addEventListener("abort", () => this.removeEventListener(type, callback, capture), { once: true });
    this.#listeners(`${type}`).add({ callback, capture, once, passive });
  }

  removeEventListener(type, callback, options = undefined) {
    checkGiven(arguments.length, "type", "listener");
    this.#listeners(`${type}`).delete(this.#find(`${type}`, callback, captures(options)));
  }

  dispatchEvent(event) {
    checkGiven(arguments.length, "event");
    if (!(event instanceof Event)) throw errors().invalidType("event", "an instance of Event", event);
    const state = stateOf(event);
    if (state.currentTarget) {
      throw errors().coded(Error, "ERR_EVENT_RECURSION", `The event "${state.type}" is already being dispatched`);
    }
    state.target = state.currentTarget = this;
    const listeners = this.#listeners(state.type);
    for (const listener of [...listeners]) {
      if (state.skipsListeners || !listeners.has(listener)) continue;
      if (listener.once) listeners.delete(listener);
      state.isInPassiveListener = listener.passive;
      notify(listener.callback, this, event);
    }
    state.currentTarget = null;
    state.isInPassiveListener = false;
    return !state.defaultPrevented;
  }
}

// An event that comes from the library, and not from a script.
function trustedEvent(type) {
  const event = new Event(type);
  stateOf(event).isTrusted = true;
  return event;
}

expose(Event, ["type", "defaultPrevented", "cancelable", "timeStamp"]);
expose(CustomEvent);
expose(EventTarget, []);

module.exports = { CustomEvent, Event, EventTarget, trustedEvent };
