// The `events` module.

const errors = () => require("engine/errors");
const waiting = () => require("node/events/waiting");

const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");
const captures = Symbol("kCapture");
// Only so that an emitter is shown as in Node.
const shapeMode = Symbol("shapeMode");
const targetLimits = new WeakMap();
let defaultLimit = 10;

// Not a class, since old packages write `EventEmitter.call(this)`. They also read the fields, so these have Node's names.
function EventEmitter(options) {
  EventEmitter.init.call(this, options);
}

function init(options) {
  if (this._events === undefined || this._events === Object.getPrototypeOf(this)._events) reset(this);
  this._maxListeners ||= undefined;
  this[shapeMode] = false;
  this[captures] = options?.captureRejections
    ? errors().checkType(options.captureRejections, "options.captureRejections", "boolean")
    : EventEmitter.prototype[captures];
}

function reset(emitter) {
  emitter._events = { __proto__: null };
  emitter._eventsCount = 0;
}

function checkListener(listener) {
  if (typeof listener !== "function") throw errors().invalidType("listener", "of type function", listener);
  return listener;
}

function checkLimit(limit, name) {
  if (typeof limit === "number" && limit >= 0) return limit;
  throw errors().outOfRange(name, ">= 0", errors().checkType(limit, name, "number"));
}

const limitOf = (emitter) => emitter._maxListeners ?? defaultLimit;
const unwrap = (listener) => listener.listener ?? listener;

function listenersOf(emitter, type) {
  const found = emitter._events?.[type];
  return typeof found === "function" ? [found] : (found ?? []);
}

// A list of listeners changes in place only at its end, so `emit` need not copy it.
function add(emitter, type, listener, isFirst) {
  checkListener(listener);
  if (emitter._events === undefined) reset(emitter);
  if (emitter._events.newListener !== undefined) emitter.emit("newListener", type, unwrap(listener));
  if (emitter._events[type] === undefined) {
    emitter._events[type] = listener;
    emitter._eventsCount++;
    return emitter;
  }
  let list = listenersOf(emitter, type);
  if (isFirst) list = replace(list, [listener, ...list]);
  else list.push(listener);
  emitter._events[type] = list;
  if (limitOf(emitter) > 0 && list.length > limitOf(emitter) && !list.warned) warnOfLeak(emitter, type, list);
  return emitter;
}

function replace(list, successor) {
  if (list.warned) successor.warned = true;
  return successor;
}

function warnOfLeak(emitter, type, list) {
  list.warned = true;
  const shown = require("node/util/inspect").inspect(emitter, { depth: -1 });
  const warning = new Error(
    `Possible EventEmitter memory leak detected. ${list.length} ${String(type)} listeners added to ${shown}. ` +
      `MaxListeners is ${limitOf(emitter)}. Use emitter.setMaxListeners() to increase limit`,
  );
  Object.assign(warning, { name: "MaxListenersExceededWarning", emitter, type, count: list.length });
  require("node/process").emitWarning(warning);
}

function singleUse(emitter, type, listener) {
  let hasFired = false;
  function wrapper(...args) {
    if (hasFired) return undefined;
    hasFired = true;
    emitter.removeListener(type, wrapper);
    return listener.apply(emitter, args);
  }
  wrapper.listener = checkListener(listener);
  return wrapper;
}

function unhandled(reason) {
  if (reason instanceof Error) return reason;
  const message = `Unhandled error. (${require("node/util/inspect").inspect(reason)})`;
  return Object.assign(errors().coded(Error, "ERR_UNHANDLED_ERROR", message), { context: reason });
}

function watchRejection(emitter, result, type, args) {
  if (typeof result?.then !== "function") return;
  result.then(undefined, (error) => require("engine/loop").nextTick(reportRejection, emitter, error, type, args));
}

function reportRejection(emitter, error, type, args) {
  if (typeof emitter[captureRejectionSymbol] === "function") {
    emitter[captureRejectionSymbol](error, type, ...args);
    return;
  }
  // A listener for errors that rejects too would otherwise be called for ever.
  emitter[captures] = false;
  try {
    emitter.emit("error", error);
  } finally {
    emitter[captures] = true;
  }
}

const methods = Object.assign(EventEmitter.prototype, {
  _events: undefined,
  _eventsCount: 0,
  _maxListeners: undefined,

  setMaxListeners(limit) {
    this._maxListeners = checkLimit(limit, "setMaxListeners");
    return this;
  },

  getMaxListeners() {
    return limitOf(this);
  },

  emit(type, ...args) {
    if (type === "error") {
      if (this._events?.[errorMonitor] !== undefined) this.emit(errorMonitor, ...args);
      if (this._events?.error === undefined) throw unhandled(args[0]);
    }
    const found = this._events?.[type];
    if (found === undefined) return false;
    if (typeof found === "function" && !this[captures]) {
      found.apply(this, args);
      return true;
    }
    const list = listenersOf(this, type);
    for (let index = 0, count = list.length; index < count; index++) {
      const result = list[index].apply(this, args);
      if (this[captures]) watchRejection(this, result, type, args);
    }
    return true;
  },

  addListener(type, listener) {
    return add(this, type, listener, false);
  },

  prependListener(type, listener) {
    return add(this, type, listener, true);
  },

  once(type, listener) {
    this.on(type, singleUse(this, type, listener));
    return this;
  },

  prependOnceListener(type, listener) {
    this.prependListener(type, singleUse(this, type, listener));
    return this;
  },

  removeListener(type, listener) {
    checkListener(listener);
    const list = listenersOf(this, type);
    const index = list.findLastIndex((entry) => entry === listener || entry.listener === listener);
    if (index < 0) return this;
    if (list.length === 1) {
      delete this._events[type];
      this._eventsCount--;
    } else {
      this._events[type] = list.length === 2 ? list[1 - index] : replace(list, list.toSpliced(index, 1));
    }
    if (this._events.removeListener !== undefined) this.emit("removeListener", type, unwrap(listener));
    return this;
  },

  removeAllListeners(type) {
    if (this._events === undefined) return this;
    const isWatched = this._events.removeListener !== undefined;
    if (arguments.length === 0) {
      if (isWatched) {
        const others = Reflect.ownKeys(this._events).filter((name) => name !== "removeListener");
        for (const name of [...others, "removeListener"]) this.removeAllListeners(name);
      }
      reset(this);
    } else if (isWatched) {
      for (const listener of listenersOf(this, type).toReversed()) this.removeListener(type, listener);
    } else if (this._events[type] !== undefined) {
      delete this._events[type];
      this._eventsCount--;
    }
    return this;
  },

  listeners(type) {
    return listenersOf(this, type).map(unwrap);
  },

  rawListeners(type) {
    return listenersOf(this, type).slice();
  },

  listenerCount(type, listener) {
    const list = listenersOf(this, type);
    return listener ? list.filter((entry) => entry === listener || entry.listener === listener).length : list.length;
  },

  eventNames() {
    return this._eventsCount > 0 ? Reflect.ownKeys(this._events) : [];
  },
});
methods.on = methods.addListener;
methods.off = methods.removeListener;
Object.defineProperty(methods, captures, { value: false, writable: true });

function checkTarget(target, name) {
  if (typeof target?.addEventListener === "function") return target;
  throw errors().invalidType(name, "an instance of EventEmitter or EventTarget", target);
}

module.exports = Object.assign(EventEmitter, {
  EventEmitter,
  captureRejectionSymbol,
  errorMonitor,
  init,
  usingDomains: false,
  addAbortListener: (signal, listener) => waiting().addAbortListener(signal, listener),
  on: (emitter, type, options) => waiting().on(emitter, type, options),
  once: (emitter, type, options) => waiting().once(emitter, type, options),
  listenerCount: (emitter, type) => (emitter.listenerCount ?? methods.listenerCount).call(emitter, type),

  getEventListeners(emitter, type) {
    if (typeof emitter?.listeners === "function") return emitter.listeners(type);
    checkTarget(emitter, "emitter");
    throw errors().unavailable("`events.getEventListeners` of an EventTarget");
  },

  getMaxListeners(emitter) {
    if (typeof emitter?.getMaxListeners === "function") return limitOf(emitter);
    return targetLimits.get(checkTarget(emitter, "emitter")) ?? defaultLimit;
  },

  setMaxListeners(limit = defaultLimit, ...targets) {
    checkLimit(limit, "setMaxListeners");
    if (targets.length === 0) defaultLimit = limit;
    for (const target of targets) {
      if (typeof target?.setMaxListeners === "function") target.setMaxListeners(limit);
      else targetLimits.set(checkTarget(target, "eventTargets"), limit);
    }
  },
});

Object.defineProperties(EventEmitter, {
  captureRejections: {
    enumerable: true,
    get: () => methods[captures],
    set: (value) => (methods[captures] = errors().checkType(value, "EventEmitter.captureRejections", "boolean")),
  },
  defaultMaxListeners: {
    enumerable: true,
    get: () => defaultLimit,
    set: (limit) => (defaultLimit = checkLimit(limit, "defaultMaxListeners")),
  },
});
