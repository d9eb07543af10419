// `util.types`: what kind of built-in object a value is, whatever its prototype says.

function kindOf(value) {
  return (typeof value === "object" && value !== null) || typeof value === "function" ? native.classOf(value) : "";
}

function isOneOf(...kinds) {
  return (value) => kinds.includes(kindOf(value));
}

const isProxy = (value) => kindOf(value) !== "" && native.proxyParts(value) !== undefined;

function isModuleNamespaceObject(value) {
  if (kindOf(value) !== "Object" || isProxy(value)) return false;
  return Object.getPrototypeOf(value) === null && value[Symbol.toStringTag] === "Module" && !Object.isExtensible(value);
}

const hasTag = (tag) => (value) => kindOf(value) === "Object" && value[Symbol.toStringTag] === tag;

module.exports = {
  isAnyArrayBuffer: isOneOf("ArrayBuffer", "SharedArrayBuffer"),
  isArgumentsObject: isOneOf("Arguments"),
  isArrayBuffer: isOneOf("ArrayBuffer"),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: isOneOf("AsyncFunction", "AsyncGeneratorFunction"),
  isBigInt64Array: isOneOf("BigInt64Array"),
  isBigIntObject: isOneOf("BigInt"),
  isBigUint64Array: isOneOf("BigUint64Array"),
  isBooleanObject: isOneOf("Boolean"),
  isBoxedPrimitive: isOneOf("BigInt", "Boolean", "Number", "String", "Symbol"),
  isCryptoKey: hasTag("CryptoKey"),
  isDataView: isOneOf("DataView"),
  isDate: isOneOf("Date"),
  isExternal: () => false,
  isFloat16Array: isOneOf("Float16Array"),
  isFloat32Array: isOneOf("Float32Array"),
  isFloat64Array: isOneOf("Float64Array"),
  isGeneratorFunction: isOneOf("GeneratorFunction", "AsyncGeneratorFunction"),
  isGeneratorObject: isOneOf("Generator", "AsyncGenerator"),
  isInt8Array: isOneOf("Int8Array"),
  isInt16Array: isOneOf("Int16Array"),
  isInt32Array: isOneOf("Int32Array"),
  isKeyObject: hasTag("KeyObject"),
  isMap: isOneOf("Map"),
  isMapIterator: isOneOf("Map Iterator"),
  isModuleNamespaceObject,
  isNativeError: isOneOf("Error"),
  isNumberObject: isOneOf("Number"),
  isPromise: isOneOf("Promise"),
  isProxy,
  isRegExp: isOneOf("RegExp"),
  isSet: isOneOf("Set"),
  isSetIterator: isOneOf("Set Iterator"),
  isSharedArrayBuffer: isOneOf("SharedArrayBuffer"),
  isStringObject: isOneOf("String"),
  isSymbolObject: isOneOf("Symbol"),
  isTypedArray: (value) => ArrayBuffer.isView(value) && kindOf(value) !== "DataView",
  isUint8Array: isOneOf("Uint8Array"),
  isUint8ClampedArray: isOneOf("Uint8ClampedArray"),
  isUint16Array: isOneOf("Uint16Array"),
  isUint32Array: isOneOf("Uint32Array"),
  isWeakMap: isOneOf("WeakMap"),
  isWeakSet: isOneOf("WeakSet"),
};
