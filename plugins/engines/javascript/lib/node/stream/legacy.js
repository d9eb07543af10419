// `Stream`, the base of all streams, which old packages use by itself.

const EventEmitter = require("node/events");

function Stream(options) {
  EventEmitter.call(this, options);
}

// Streams are not classes, since old packages call their constructors on objects of their own.
function inherit(Child, Parent) {
  Object.setPrototypeOf(Child.prototype, Parent.prototype);
  Object.setPrototypeOf(Child, Parent);
}

// Gives `Type` the methods and accessors of `members`. Only the methods are enumerable, as in Node.
function define(Type, members) {
  for (const name of Reflect.ownKeys(members)) {
    const descriptor = Object.getOwnPropertyDescriptor(members, name);
    if (descriptor.get) descriptor.enumerable = false;
    Object.defineProperty(Type.prototype, name, descriptor);
  }
}

inherit(Stream, EventEmitter);

Stream.prototype.pipe = function (destination, options) {
  return require("node/stream/pipe").pipeLegacy(this, destination, options);
};

module.exports = { Stream, define, inherit };
