// Rich values as tagged JSON, as `docs/agents.md` specifies them.

// A script may replace these.
const { parse, rawJSON, stringify } = JSON;

const TAG = "$wexec";
const MAX_DEPTH = 100;
const LARGEST_PLAIN = 2n ** 1024n;
// What an item of a collection counts for in a budget, in which a character counts for 1.
const ITEM_COST = 16;

const tagged = (kind, value) => ({ [TAG]: kind, value });

// JavaScript has no tuples, and its dates are coarser. So this remembers what such a value has come as.
const origins = new WeakMap();

// A time of day, a duration, a decimal or a UUID. Arithmetic takes a decimal as a number, and a duration as milliseconds.
class RichValue {
  constructor(type, value) {
    Object.freeze(Object.assign(this, { type, value }));
  }

  [Symbol.toPrimitive](hint) {
    const primitive = this.type === "duration" ? Number(this.value) / 1e3 : this.value;
    return this.type === "decimal" && hint !== "string" ? Number(primitive) : primitive;
  }

  toString() {
    return `${this[Symbol.toPrimitive]("string")}`;
  }

  toJSON() {
    return this[Symbol.toPrimitive]("string");
  }
}

function refuse(what) {
  throw new TypeError(`${what} has no rich form`);
}

function convertNumber(number) {
  if (Number.isSafeInteger(number)) return Object.is(number, -0) ? rawJSON("-0.0") : number;
  if (!Number.isFinite(number)) return tagged("float", `${number}`);
  // Its digits would read as those of an exact integer.
  return Number.isInteger(number) ? rawJSON(number.toExponential()) : number;
}

function convertBigInt(integer) {
  const isPlain = !Number.isSafeInteger(Number(integer)) && integer < LARGEST_PLAIN && -integer < LARGEST_PLAIN;
  return isPlain ? rawJSON(`${integer}`) : tagged("int", integer.toString(16));
}

function convertDate(date) {
  if (Number.isNaN(date.getTime())) refuse("an invalid `Date`");
  const origin = origins.get(date);
  return origin?.time === date.getTime()
    ? origin.tagged
    : tagged("datetime", date.toISOString().replace("Z", "+00:00"));
}

class Writer {
  constructor(budget) {
    this.budget = budget;
  }

  spend(cost) {
    if ((this.budget -= cost) < 0) throw new TypeError("the value is too large");
  }

  convert(value, depth) {
    switch (typeof value) {
      case "string":
        this.spend(value.length);
        return value;
      case "number":
        return convertNumber(value);
      case "bigint":
        return convertBigInt(value);
      case "object":
        return value && this.object(value, depth);
      default:
        return typeof value === "boolean" ? value : value === undefined ? null : refuse(`a ${typeof value}`);
    }
  }

  items(items, count, depth) {
    this.spend(ITEM_COST * count);
    return Array.from(items, (item) => this.convert(item, depth + 1));
  }

  pairs(entries, count, depth) {
    this.spend(ITEM_COST * count);
    return Array.from(entries, ([key, item]) => [this.convert(key, depth + 1), this.convert(item, depth + 1)]);
  }

  object(value, depth) {
    if (depth === MAX_DEPTH) throw new TypeError(`the value contains itself, or is nested more than ${MAX_DEPTH} deep`);
    if (Array.isArray(value)) {
      const items = this.items(value, value.length, depth);
      return origins.has(value) ? tagged("tuple", items) : items;
    }
    const kind = native.classOf(value);
    if (kind === "Date") return convertDate(value);
    if (kind === "Map") return tagged("map", this.pairs(value, value.size, depth));
    if (kind === "Set") return tagged(origins.has(value) ? "frozenset" : "set", this.items(value, value.size, depth));
    if (kind === "Uint8Array" || kind === "ArrayBuffer") {
      this.spend((value.byteLength * 4) / 3);
      return tagged("bytes", Uint8Array.prototype.toBase64.call(kind === "Uint8Array" ? value : new Uint8Array(value)));
    }
    if (value instanceof RichValue)
      return tagged(value.type, typeof value.value === "bigint" ? rawJSON(`${value.value}`) : value.value);
    if (typeof value.toJSON === "function") return this.convert(value.toJSON(), depth + 1);
    const entries = kind === "Object" ? Object.entries(value).filter(([, item]) => item !== undefined) : [];
    const hidden = entries.length === 0 && (value[Symbol.toStringTag] ?? (kind !== "Object" && kind));
    if (hidden) refuse(`a value of type \`${hidden}\``);
    const pairs = this.pairs(entries, entries.length, depth);
    return Object.hasOwn(value, TAG) ? tagged("object", pairs) : Object.fromEntries(pairs);
  }
}

// Throws a `TypeError` if it cannot cross. `budget` is about how many bytes it may take.
const write = (value, budget = Infinity) => stringify(new Writer(budget).convert(value, 0));

// A date, or a time with no offset, counts as in UTC.
function readDate(tagged) {
  const [, day, time = "T00:00", sign, offset = ""] = /^(.+?)(T[\d:.]+)?(?:Z|([-+])(\d\d:[\d:.]+))?$/.exec(
    tagged.value,
  );
  const [hours = 0, minutes = 0, seconds = 0] = offset.split(":").map(Number);
  const shift = (sign === "-" ? -1e3 : 1e3) * (hours * 3600 + minutes * 60 + seconds);
  const date = new Date(Date.parse(`${day}${time.slice(0, "T00:00:00.000".length)}Z`) - shift);
  if (Number.isNaN(date.getTime())) throw new TypeError(`\`${tagged.value}\` is no date`);
  origins.set(date, { tagged, time: date.getTime() });
  return date;
}

function remembered(object) {
  origins.set(object, {});
  return object;
}

function readTagged(tagged) {
  const { [TAG]: kind, value } = tagged;
  switch (kind) {
    case "bytes":
      return Uint8Array.fromBase64(value);
    case "float":
      return Number(value);
    case "int":
      return value.startsWith("-") ? -BigInt(`0x${value.slice(1)}`) : BigInt(`0x${value}`);
    case "date":
    case "datetime":
      return readDate(tagged);
    case "decimal":
    case "duration":
    case "time":
    case "uuid":
      return new RichValue(kind, value);
    case "tuple":
      return remembered(value.map(untag));
    case "set":
      return new Set(value.map(untag));
    case "frozenset":
      return remembered(new Set(value.map(untag)));
    case "map":
      return new Map(value.map(untag));
    case "object":
      return Object.fromEntries(value.map(untag));
    default:
      throw new TypeError(`there is no tag \`${kind}\``);
  }
}

// Turns parsed JSON into the value that it stands for, in place.
function untag(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Object.hasOwn(value, TAG)) return readTagged(value);
  for (const key of Object.keys(value)) value[key] = untag(value[key]);
  return value;
}

// An integer that a number may not hold is a `BigInt`.
const revive = (_, value, { source }) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

// The tags are still in what this returns.
const parseExactly = (text, hasLongInteger) => (hasLongInteger ? parse(text, revive) : parse(text));

function read(text, hasLongInteger) {
  const value = parseExactly(text, hasLongInteger);
  return text.includes(TAG) ? untag(value) : value;
}

module.exports = { parseExactly, read, untag, write };
