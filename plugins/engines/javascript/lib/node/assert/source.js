// The source of the call with which a script has asserted a falsy value.

const PLACE = /^ {4}at (?:.*? \()?(.+):(\d+):(\d+)\)?$/m;
const CALL = /(?<![\w$.])(?:[\w$]+\.)*(?:assert|ok|strict)\(/g;
const BRACKET_OR_STRING = /[()]|(["'`])(?:\\.|(?!\1).)*\1/g;

// The frames of TypeScript are places in its source, as these texts are.
function sourceOf(file) {
  return file === native.scriptName() ? native.scriptSource() : native.readSource(file);
}

function untilClosed(text) {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(BRACKET_OR_STRING)) {
    if (token === "(") depth++;
    else if (token === ")" && --depth === 0) return text.slice(0, index + 1);
  }
  return "";
}

// Gives undefined if the call is not found. QuickJS places a call at its start or at one of its arguments.
function callOf(assertion) {
  const trace = {};
  Error.captureStackTrace(trace, assertion);
  const [, file, line, column] = PLACE.exec(String(trace.stack)) ?? [];
  const text = file && sourceOf(file);
  if (!text) return undefined;
  const place = text.split("\n", line - 1).reduce((sum, { length }) => sum + length + 1, column - 1);
  const start = Array.from(text.matchAll(CALL), ({ index }) => index).findLast((index) => index <= place);
  const call = start === undefined ? "" : untilClosed(text.slice(start));
  // As in Node, a call of several lines is cut off after the first.
  return start + call.length > place ? call.split(/\r?\n/, 1)[0] : undefined;
}

module.exports = callOf;
