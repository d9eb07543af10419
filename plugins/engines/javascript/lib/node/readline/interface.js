// `readline.Interface`, as it is without a terminal: it cuts its input into lines.

const EventEmitter = require("node/events");
const { define, inherit } = require("node/stream/legacy");

const errors = () => require("engine/errors");
const { emit } = EventEmitter.prototype;
const state = Symbol("state");

// Not a class, since scripts call it without `new`.
function Interface(input, output, completer, terminal) {
  if (!(this instanceof Interface)) return new Interface(input, output, completer, terminal);
  EventEmitter.call(this);
  const options = input?.input ? input : { input, output, terminal };
  this.input = options.input;
  this.output = options.output;
  this.terminal = Boolean(options.terminal ?? options.output?.isTTY);
  if (this.terminal && this.output) throw errors().unavailable("line editing, which `terminal: true` asks for,");
  this.crlfDelay = Math.max(100, options.crlfDelay || 0);
  this.line = "";
  const prompt = options.prompt ?? "> ";
  // `partial` is the line so far, `returnAt` the time of a "\r" that ended a chunk, and `question` the one that is open.
  const value = { prompt, decoder: null, partial: "", returnAt: null, question: null, lines: null };
  Object.defineProperty(this, state, { value });
  connect(this, options.input);
  if (options.signal?.aborted) require("engine/loop").nextTick(() => this.close());
  else if (options.signal)
    this.once(
      "close",
      whenAborted(options.signal, () => this.close()),
    );
}

const whenAborted = (signal, listener) => require("node/events/waiting").whenAborted(signal, listener);

function connect(reader, input) {
  const listeners = Object.entries({
    error: (error) => reader.emit("error", error),
    data: (chunk) => receive(reader, chunk),
    end() {
      if (reader[state].partial) reader.emit("line", reader[state].partial);
      reader.close();
    },
  });
  for (const [type, listener] of listeners) input.on(type, listener);
  reader.once("close", () => listeners.forEach(([type, listener]) => input.removeListener(type, listener)));
  input.resume();
}

// Gives the lines that `chunk` completes.
function split(reader, chunk) {
  const own = reader[state];
  let text = chunk;
  if (typeof chunk !== "string") {
    text = (own.decoder ??= new (require("node/string_decoder").StringDecoder)()).write(chunk);
  }
  if (own.returnAt !== null && text[0] === "\n" && Date.now() - own.returnAt <= reader.crlfDelay) text = text.slice(1);
  own.returnAt = text.endsWith("\r") ? Date.now() : null;
  // Splitting at a string is several times as fast as at a pattern.
  if (text.includes("\r")) text = text.replaceAll("\r\n", "\n").replaceAll("\r", "\n");
  const lines = text.split("\n");
  lines[0] = own.partial + lines[0];
  own.partial = lines.pop();
  return lines;
}

function receive(reader, chunk) {
  const own = reader[state];
  const lines = split(reader, chunk);
  const canSkipEmit = reader.emit === emit && !EventEmitter.captureRejections;
  for (let index = 0; index < lines.length; index++) {
    const listener = reader._events.line;
    if (own.question !== null) closeQuestion(own)(lines[index]);
    else if (canSkipEmit && typeof listener === "function") listener.call(reader, lines[index]);
    else reader.emit("line", lines[index]);
  }
}

// Gives the function that waits for the answer.
function closeQuestion(own) {
  const { onAnswer, prompt, stopWatching } = own.question;
  own.question = null;
  own.prompt = prompt;
  stopWatching?.();
  return onAnswer;
}

// A question that is asked while another is open only shows that one again.
function ask(reader, query, signal, onAnswer, onAbort) {
  const own = reader[state];
  if (signal?.aborted) return onAbort?.(errors().aborted(signal));
  if (reader.closed) throw errors().coded(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
  if (own.question === null) {
    const abort = (error) => {
      closeQuestion(own);
      reader.output?.write("\r\n");
      onAbort?.(error);
    };
    own.question = { onAnswer, prompt: own.prompt, stopWatching: signal && whenAborted(signal, abort) };
    own.prompt = query;
  }
  reader.prompt();
}

inherit(Interface, EventEmitter);
define(Interface, {
  close() {
    if (this.closed) return;
    this.pause();
    this.closed = true;
    this.emit("close");
  },

  pause() {
    if (this.paused) return undefined;
    this.input.pause();
    this.paused = true;
    this.emit("pause");
    return this;
  },

  resume() {
    if (!this.paused) return undefined;
    this.input.resume();
    this.paused = false;
    this.emit("resume");
    return this;
  },

  getPrompt() {
    return this[state].prompt;
  },

  setPrompt(prompt) {
    this[state].prompt = prompt;
  },

  prompt() {
    this.resume();
    const { prompt } = this[state];
    this.output?.write(typeof prompt === "string" ? prompt : errors().checkType(prompt, "stringToWrite", "string"));
  },

  question(query, options, callback) {
    if (typeof options === "function") [options, callback] = [undefined, options];
    if (typeof callback === "function") ask(this, query, options?.signal, callback);
  },

  write(text) {
    this.resume();
    if (text != null) receive(this, text);
  },

  [Symbol.asyncIterator]() {
    return (this[state].lines ??= require("node/readline/lines")(this));
  },

  [Symbol.dispose]() {
    this.close();
  },
});

Interface.prototype.question[Symbol.for("nodejs.util.promisify.custom")] = function (query, options) {
  return new Promise((resolve, reject) => ask(this, query, options?.signal, resolve, reject));
};

module.exports = { Interface, ask };
