// The shape of an inspected error: its stack, then what the stack does not tell.

const { textShape } = require("node/util/inspect/shapes");

const FRAME = "\n    at";
const FEWEST_FOLDED_FRAMES = 4;

// An error's properties may be getters that throw.
function read(error, key) {
  try {
    return error[key];
  } catch {
    return undefined;
  }
}

function stackOf(error) {
  const stack = read(error, "stack");
  const isText = stack && typeof stack === "string";
  // QuickJS gives a `DOMException` only frames.
  if (isText && !stack.startsWith("    at ")) return stack;
  const heading = Error.prototype.toString.call({ name: read(error, "name"), message: read(error, "message") });
  const frames = isText && require("engine/stacks").framesOf(error);
  return frames ? `${heading}\n${frames}` : heading;
}

function keysOf(subject, stack) {
  const error = subject.object;
  const isInStack = (key) => {
    if (key !== "name" && key !== "message" && key !== "stack") return false;
    const value = read(error, key);
    return typeof value !== "string" || stack.includes(value);
  };
  const keys = subject.showsHidden ? subject.keys() : subject.keys().filter((key) => !isInStack(key));
  if ("cause" in error && !keys.includes("cause")) keys.push("cause");
  if (Array.isArray(read(error, "errors")) && !keys.includes("errors")) keys.push("errors");
  return keys;
}

// The stack of a subclass that sets no `name` starts with the name of its parent, and should tell its own.
function withClassName(stack, subject) {
  const name = String(read(subject.object, "name") ?? subject.name ?? "Error");
  if (subject.name === null) {
    const heading = /^[A-Z][\w ()[\]-]+(?=:|\n {4}at)|^\w*Error$/.exec(stack)?.[0] ?? "";
    return stack.replace(heading, () => subject.title("", heading || "Error"));
  }
  const isHeading = name.endsWith("Error") && stack.startsWith(name) && /^(?:$|[:\n])/.test(stack.slice(name.length));
  if (!isHeading) return stack;
  const title = subject.title();
  return (title.includes(name) ? title : `${title} [${name}]`) + stack.slice(name.length);
}

// Folds the first long run of frames that the cause shows too.
function foldFrames(printer, frames, cause) {
  if (!(cause instanceof Error)) return frames;
  const causeFrames = stackOf(cause).split("\n");
  for (let start = 0; start < frames.length; start++) {
    const causeStart = causeFrames.indexOf(frames[start]);
    let length = 0;
    while (start + length < frames.length && frames[start + length] === causeFrames[causeStart + length]) length++;
    if (length < FEWEST_FOLDED_FRAMES) continue;
    const note = printer.style(`    ... ${length - 2} lines matching cause stack trace ...`, "undefined");
    return frames.toSpliced(start + 1, length - 2, note);
  }
  return frames;
}

function errorText(printer, error, stack) {
  const message = read(error, "message");
  const messageStart = typeof message === "string" ? stack.indexOf(message) : -1;
  const framesStart = stack.indexOf(FRAME, messageStart > 0 ? messageStart + message.length : 0);
  if (framesStart === -1) return `[${stack}]`;
  const frames = foldFrames(printer, stack.slice(framesStart + 1).split("\n"), read(error, "cause"));
  return `${stack.slice(0, framesStart)}\n${frames.join("\n")}`;
}

function errorShape(printer, subject) {
  const stack = stackOf(subject.object);
  const text = errorText(printer, subject.object, withClassName(stack, subject));
  return textShape(printer.indented(text), keysOf(subject, stack));
}

module.exports = errorShape;
