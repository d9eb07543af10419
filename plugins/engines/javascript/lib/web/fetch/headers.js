// `Headers`.

const { expose, inspectKey, nestedOptions } = require("web/interface");

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

function byteString(value) {
  const text = `${value}`;
  const index = text.search(/[^\0-\xff]/);
  if (index < 0) return text;
  const why = `the character at index ${index} has a value of ${text.charCodeAt(index)} which is greater than 255.`;
  throw new TypeError(`Cannot convert argument to a ByteString because ${why}`);
}

function checkName(method, given) {
  const name = byteString(given);
  if (!TOKEN.test(name)) throw new TypeError(`Headers.${method}: "${name}" is an invalid header name.`);
  return name;
}

function checkValue(method, given) {
  const value = byteString(given).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\n\r]/.test(value)) throw new TypeError(`Headers.${method}: "${value}" is an invalid header value.`);
  return value;
}

// `fieldsOf` returns the names as they were given, and `freeze` makes the headers immutable.
let fieldsOf, freeze;

class Headers {
  // By the name in lower case: the name as it was first given, and the values.
  #fields = new Map();
  #isFrozen = false;

  static {
    fieldsOf = (headers) => Array.from(headers.#fields.values(), ({ name }) => [name, headers.get(name)]);
    freeze = (headers, like = undefined) => ((headers.#isFrozen = like?.#isFrozen ?? true), headers);
  }

  constructor(init = undefined) {
    if (init === undefined) return;
    if (Object(init) !== init)
      throw new TypeError("Headers constructor: init must be an object or a sequence of pairs.");
    const own =
      #fields in init && [...init.#fields.values()].flatMap(({ name, values }) => values.map((it) => [name, it]));
    for (const pair of own || (init[Symbol.iterator] ? init : Object.entries(init))) {
      const items = typeof pair === "string" ? [] : [...pair];
      if (items.length !== 2) {
        throw new TypeError(`Headers constructor: expected name/value pair to be length 2, found ${items.length}.`);
      }
      this.append(...items);
    }
  }

  #toChange() {
    if (this.#isFrozen) throw new TypeError("immutable");
    return this.#fields;
  }

  append(name, value) {
    [name, value] = [checkName("append", name), checkValue("append", value)];
    const [fields, key] = [this.#toChange(), name.toLowerCase()];
    if (!fields.has(key)) fields.set(key, { name, values: [] });
    fields.get(key).values.push(value);
  }

  set(name, value) {
    [name, value] = [checkName("set", name), checkValue("set", value)];
    this.#toChange().set(name.toLowerCase(), { name, values: [value] });
  }

  delete(name) {
    this.#toChange().delete(checkName("delete", name).toLowerCase());
  }

  get(name) {
    const key = checkName("get", name).toLowerCase();
    return this.#fields.get(key)?.values.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  has(name) {
    return this.#fields.has(checkName("has", name).toLowerCase());
  }

  getSetCookie() {
    return this.#fields.get("set-cookie")?.values.slice() ?? [];
  }

  entries() {
    const valuesOf = (key) => (key === "set-cookie" ? this.getSetCookie() : [this.get(key)]);
    return [...this.#fields.keys()]
      .sort()
      .flatMap((key) => valuesOf(key).map((value) => [key, value]))
      .values();
  }

  keys() {
    return Array.from(this, ([name]) => name).values();
  }

  values() {
    return Array.from(this, ([, value]) => value).values();
  }

  forEach(callback, self = undefined) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  [inspectKey](_depth, options, inspect) {
    return `Headers ${inspect(Object.fromEntries(fieldsOf(this)), nestedOptions(options))}`;
  }
}

Headers.prototype[Symbol.iterator] = Headers.prototype.entries;
expose(Headers);

module.exports = { Headers, TOKEN, fieldsOf, freeze };
