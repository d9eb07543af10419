// The connection of one stream to another.

const { nextTick } = require("engine/loop");
const { existing } = require("node/process/stdio");
const { fail } = require("node/stream/lifecycle");

const shouldEnd = (destination, options) =>
  options?.end !== false && destination !== existing(1) && destination !== existing(2);

// A set of listeners that are removed together.
class Listeners {
  #added = [];

  add(emitter, type, listener, method = "on") {
    (emitter[method] ?? emitter.on).call(emitter, type, listener);
    this.#added.push([emitter, type, listener]);
  }

  remove() {
    for (const [emitter, type, listener] of this.#added.splice(0)) emitter.removeListener(type, listener);
  }
}

function pipe(source, destination, options) {
  const state = source._readableState;
  const listeners = new Listeners();
  const unpipe = () => source.unpipe(destination);
  let awaitsDrains = false;
  let isConnected = true;

  function onDrain() {
    state.fullPipes.delete(destination);
    if (state.fullPipes.size === 0 && source.listenerCount("data") > 0) source.resume();
  }

  function holdBack() {
    if (!isConnected) return;
    if (state.pipes.includes(destination)) {
      state.fullPipes.add(destination);
      source.pause();
    }
    if (!awaitsDrains) listeners.add(destination, "drain", onDrain);
    awaitsDrains = true;
  }

  function onData(chunk) {
    try {
      if (destination.write(chunk) === false) holdBack();
    } catch (error) {
      destination.destroy(error);
    }
  }

  function onUnpipe(from, notice) {
    // A source may be piped to the same place twice, and each `unpipe` undoes one of those.
    if (from !== source || notice?.hasUnpiped !== false) return;
    notice.hasUnpiped = true;
    isConnected = false;
    listeners.remove();
    if (state.fullPipes.has(destination)) onDrain();
  }

  function onError(error) {
    unpipe();
    destination.removeListener("error", onError);
    if (destination.listenerCount("error") > 0) return;
    if (destination._writableState?.errorEmitted === false) fail(destination, error);
    else destination.emit("error", error);
  }

  state.pipes.push(destination);
  const onEnd = shouldEnd(destination, options) ? () => destination.end() : unpipe;
  if (state.endEmitted) nextTick(onEnd);
  else listeners.add(source, "end", onEnd, "once");
  listeners.add(destination, "unpipe", onUnpipe);
  listeners.add(source, "data", onData);
  listeners.add(destination, "error", onError, "prependListener");
  listeners.add(destination, "close", unpipe);
  listeners.add(destination, "finish", unpipe);
  destination.emit("pipe", source);
  if (destination.writableNeedDrain === true) holdBack();
  else if (!state.flowing) source.resume();
  return destination;
}

function pipeLegacy(source, destination, options) {
  const listeners = new Listeners();
  const disconnect = () => listeners.remove();

  function onError(error) {
    disconnect();
    if (this.listenerCount("error") === 0) this.emit("error", error);
  }

  listeners.add(source, "data", (chunk) => {
    if (destination.writable && destination.write(chunk) === false) source.pause?.();
  });
  listeners.add(destination, "drain", () => source.readable && source.resume?.());
  if (shouldEnd(destination, options)) {
    listeners.add(source, "end", () => destination.end());
    listeners.add(source, "close", () => destination.destroy?.());
  }
  listeners.add(source, "end", disconnect, "prependListener");
  for (const stream of [source, destination]) {
    listeners.add(stream, "error", onError, "prependListener");
    listeners.add(stream, "close", disconnect);
  }
  destination.emit("pipe", source);
  return destination;
}

// Feeds `readable` from a stream of the old kind, which only emits events.
function wrap(readable, source) {
  let isPaused = false;
  source.on("data", (chunk) => {
    if (readable.push(chunk) || !source.pause) return;
    isPaused = true;
    source.pause();
  });
  source.on("end", () => readable.push(null));
  source.on("error", (error) => fail(readable, error));
  source.on("close", () => readable.destroy());
  readable._read = () => {
    if (!isPaused) return;
    isPaused = false;
    source.resume?.();
  };
  for (const name of Object.keys(source)) {
    if (typeof source[name] === "function") readable[name] ??= source[name].bind(source);
  }
  return readable;
}

module.exports = { Listeners, pipe, pipeLegacy, wrap };
