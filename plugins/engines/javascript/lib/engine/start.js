// The first file to run. It defines the `require` of all others, sets up the globals and gives the engine its hooks.

const files = new Map();

function load(name) {
  if (files.has(name)) return files.get(name).exports;
  const file = { exports: {} };
  files.set(name, file);
  try {
    native.loadLibrary(name)(file, load, native);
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
