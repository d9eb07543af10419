// Calls of the host that overlap: those of a session's async functions, and HTTP requests.

const loop = require("engine/loop");

// The calls that are still wanted, and those of them for which the worker has no room yet.
const open = new Set();
const queued = new Set();

function sendQueued() {
  for (const call of queued) {
    call.number = call.send();
    if (call.number === undefined) return;
    queued.delete(call);
    call.send = undefined;
    loop.whenReply(call.number, (hasSucceeded, bytes) => {
      if (open.delete(call)) call.onReply(hasSucceeded, bytes);
      sendQueued();
    });
  }
}

// `send` returns the number of the call, or nothing if another has to end first. `onDrop` runs if its job ends first.
// Returns a function that abandons the call.
function start(send, onReply, onDrop = undefined) {
  const call = { send, onReply, onDrop, number: undefined };
  open.add(call);
  if (queued.add(call).size === 1) sendQueued();
  return () => {
    if (open.delete(call) && !queued.delete(call)) native.abandon(call.number);
  };
}

// Returns how many there were.
function dropAll() {
  const dropped = [...open];
  open.clear();
  queued.clear();
  for (const call of dropped) call.onDrop?.();
  return dropped.length;
}

module.exports = { dropAll, start };
