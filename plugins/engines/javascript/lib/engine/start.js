// The first file to run. It defines the `require` of all others, sets up the globals and gives the engine its hooks.

// The packer has each file take what it needs of these.
native.builtIns = {};
for (const name of Object.getOwnPropertyNames(globalThis)) {
  if (name[0] <= "Z") native.builtIns[name] = globalThis[name];
}

const files = new Map();

/** In Node, the built-in modules have loaded before a script can add these, which every descriptor would inherit. */
function withPlainDescriptors(run) {
  const added = ["get", "set", "value", "writable"].filter((key) => key in Object.prototype);
  const hidden = added.map((key) => [key, Object.getOwnPropertyDescriptor(Object.prototype, key)]);
  for (const key of added) Reflect.deleteProperty(Object.prototype, key);
  try {
    run();
  } finally {
    for (const [key, descriptor] of hidden) {
      Reflect.defineProperty(Object.prototype, key, Object.setPrototypeOf(descriptor, null));
    }
  }
}

function load(name) {
  if (files.has(name)) return files.get(name).exports;
  const file = { exports: {} };
  files.set(name, file);
  try {
    withPlainDescriptors(() => native.loadLibrary(name)(file, load, native));
  } catch (error) {
    // Such as a stack overflow, which a script may catch.
    files.delete(name);
    throw error;
  }
  return file.exports;
}
load.ifLoaded = (name) => files.get(name)?.exports;

load("engine/globals").defineLazily(native, "files", native.makeFiles);
module.exports = load("engine/hooks");

// Nearly every program needs this, so it is in the engine's image.
load("engine/modules/commonjs");
