// `URLSearchParams`.

const { checkGiven, expose, inspectKey, nestedOptions, wellFormed } = require("web/interface");
const { escapeCharacter, unescapeLeniently } = require("web/url/percent");

const escape = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, escapeCharacter)
    .replaceAll("%20", "+");

function parseField(field) {
  const end = field.includes("=") ? field.indexOf("=") : field.length;
  return [unescapeLeniently(field.slice(0, end)), unescapeLeniently(field.slice(end + 1))];
}

const parse = (query) => query.replace(/^\?/, "").replaceAll("+", " ").split("&").filter(Boolean).map(parseField);

function toPair(item) {
  const pair = Object(item) === item && item[Symbol.iterator] ? Array.from(item, wellFormed) : [];
  if (pair.length === 2) return pair;
  const message = "Each query pair must be an iterable [name, value] tuple";
  throw require("engine/errors").coded(TypeError, "ERR_INVALID_TUPLE", message);
}

function matcher(name, value) {
  const [wantedName, wantedValue] = [wellFormed(name), value === undefined ? value : wellFormed(value)];
  return (pair) => pair[0] === wantedName && (value === undefined || pair[1] === wantedValue);
}

const fitsLine = (items, width) => items.join(", ").replace(/\x1b\[\d+m/g, "").length <= width;

class ParamsIterator extends Iterator {
  #pairs;
  #pick;
  #index = 0;

  // `pairs` is a function, since an iterator sees later changes.
  constructor(pairs, pick) {
    super();
    this.#pairs = pairs;
    this.#pick = pick;
  }

  next() {
    const pair = this.#pairs()[this.#index];
    if (!pair) return { value: undefined, done: true };
    this.#index++;
    return { value: this.#pick(pair), done: false };
  }

  get [Symbol.toStringTag]() {
    return "URLSearchParams Iterator";
  }

  [inspectKey](_depth, options, inspect) {
    const list = inspect(this.#pairs().slice(this.#index).map(this.#pick), nestedOptions(options));
    return `URLSearchParams Iterator {${list.slice(1, -1).trimEnd()} }`;
  }
}

// Sets the pairs of `params` from the query of a URL, and has it call `onChange` after each change.
let follow;

class URLSearchParams {
  #pairs;
  #onChange;

  static {
    follow = (params, query, onChange) => {
      params.#pairs = parse(query);
      params.#onChange = onChange;
      return params;
    };
  }

  constructor(init = "") {
    if (Object(init) !== init) this.#pairs = parse(wellFormed(init ?? ""));
    else this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), toPair);
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    checkGiven(arguments.length, "name", "value");
    this.#pairs.push([wellFormed(name), wellFormed(value)]);
    this.#onChange?.();
  }

  delete(name, value = undefined) {
    checkGiven(arguments.length, "name");
    const matches = matcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#onChange?.();
  }

  get(name) {
    checkGiven(arguments.length, "name");
    return this.#pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name) {
    checkGiven(arguments.length, "name");
    return this.#pairs.filter(matcher(name)).map((pair) => pair[1]);
  }

  has(name, value = undefined) {
    checkGiven(arguments.length, "name");
    return this.#pairs.some(matcher(name, value));
  }

  set(name, value) {
    checkGiven(arguments.length, "name", "value");
    const pair = [wellFormed(name), wellFormed(value)];
    const first = this.#pairs.findIndex((other) => other[0] === pair[0]);
    if (first < 0) this.#pairs.push(pair);
    else this.#pairs = this.#pairs.filter((other, index) => index === first || other[0] !== pair[0]).with(first, pair);
    this.#onChange?.();
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    this.#onChange?.();
  }

  #iterate(pick) {
    return new ParamsIterator(() => this.#pairs, pick);
  }

  entries() {
    return this.#iterate((pair) => [pair[0], pair[1]]);
  }

  forEach(callback, self = undefined) {
    require("engine/errors").checkType(callback, "callback", "function");
    for (const [name, value] of this.#iterate((pair) => pair)) callback.call(self, value, name, this);
  }

  keys() {
    return this.#iterate((pair) => pair[0]);
  }

  values() {
    return this.#iterate((pair) => pair[1]);
  }

  toString() {
    return this.#pairs.map(([name, value]) => `${escape(name)}=${escape(value)}`).join("&");
  }

  [inspectKey](depth, options, inspect) {
    if (depth < 0) return options.stylize("[Object]", "special");
    const items = this.#pairs.map((pair) => pair.map((text) => inspect(text, options)).join(" => "));
    const body = fitsLine(items, options.breakLength) ? ` ${items.join(", ")} ` : `\n  ${items.join(",\n  ")} `;
    return `${this.constructor.name} {${items.length > 0 ? body : ""}}`;
  }
}

URLSearchParams.prototype[Symbol.iterator] = URLSearchParams.prototype.entries;
expose(URLSearchParams);

module.exports = { URLSearchParams, follow };
