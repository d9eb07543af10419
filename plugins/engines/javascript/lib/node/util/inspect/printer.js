// The walk over a value that is inspected: depth, cycles, custom inspection and properties.

const { arrange, lineBreakAt } = require("node/util/inspect/layout");
const { keyText, primitiveText } = require("node/util/inspect/primitives");
const { shapeOf, Subject } = require("node/util/inspect/shapes");

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");

const unstyled = (text) => text;
const isPrimitive = (value) => (typeof value !== "object" && typeof value !== "function") || value === null;
const isStackOverflow = (error) => error instanceof RangeError && error.message === "Maximum call stack size exceeded";

// In its methods, `level` is how deep a value lies below the one that the caller passed.
class Printer {
  constructor(options, inspect) {
    this.options = options;
    this.inspect = inspect;
    this.style = options.colors ? require("node/util/inspect/palette").paint : (options.stylize ?? unstyled);
    this.maxDepth = options.depth ?? Infinity;
    this.maxItems = Math.max(0, options.maxArrayLength ?? Infinity);
    this.hasPlainNumbers = this.style === unstyled && !options.numericSeparator;
    this.indentation = 0;
    // The level of the object that was opened last, which tells how much is nested in the one that is being closed.
    this.latestLevel = 0;
    this.ancestors = new Set();
    this.references = undefined;
  }

  lineBreak() {
    return lineBreakAt(this.indentation);
  }

  indented(text) {
    return this.indentation === 0 ? text : text.replaceAll("\n", this.lineBreak());
  }

  special(text) {
    return this.style(text, "special");
  }

  // Shows a value that lies inside another.
  inner(value, level, step = 2) {
    this.indentation += step;
    try {
      return this.value(value, level);
    } finally {
      this.indentation -= step;
    }
  }

  value(value, level) {
    if (isPrimitive(value)) return primitiveText(this, value);
    const proxyParts = native.proxyParts(value);
    if (proxyParts && this.options.showProxy) return this.proxy(proxyParts, level);
    const target = proxyParts ? proxyParts[0] : value;
    if (target === null) return this.special("<Revoked Proxy>");
    const custom = this.options.customInspect ? this.custom(target, value, level) : undefined;
    return custom ?? (this.ancestors.has(target) ? this.circular(target) : this.object(target, level));
  }

  proxy(parts, level) {
    if (level > this.maxDepth) return this.special("Proxy [Array]");
    const entries = parts.map((part) => this.inner(part, level + 1));
    return arrange(this, entries, { open: "Proxy [", close: "]" }, level + 1);
  }

  custom(target, receiver, level) {
    const method = target[CUSTOM];
    if (typeof method !== "function" || method === this.inspect || target.constructor?.prototype === target) return;
    const { depth, maxArrayLength, maxStringLength } = this.options;
    const options = {
      stylize: this.style,
      ...this.options,
      maxArrayLength: maxArrayLength ?? Infinity,
      maxStringLength: maxStringLength ?? Infinity,
    };
    const result = method.call(receiver, depth === null ? null : depth - level, options, this.inspect);
    if (result === receiver) return;
    return typeof result === "string" ? this.indented(result) : this.value(result, level);
  }

  circular(object) {
    this.references ??= new Map();
    if (!this.references.has(object)) this.references.set(object, this.references.size + 1);
    return this.special(`[Circular *${this.references.get(object)}]`);
  }

  object(object, level) {
    const subject = new Subject(this, object, level);
    const shape = shapeOf(this, subject);
    const inherited = this.options.showHidden ? require("node/util/inspect/inherited")(this, subject) : [];
    if (shape.bare !== undefined && shape.keys.length + inherited.length === 0) return shape.bare;
    if (level > this.maxDepth) return shape.collapsed ?? this.special(subject.collapsed());

    this.ancestors.add(object);
    this.latestLevel = level;
    let entries;
    try {
      entries = this.entries(object, shape, inherited, level + 1);
    } catch (error) {
      if (!isStackOverflow(error)) throw error;
      return this.special(`[${subject.name}: Inspection interrupted prematurely. ${error.message}.]`);
    } finally {
      this.ancestors.delete(object);
    }

    if (this.references?.has(object)) {
      const mark = this.special(`<ref *${this.references.get(object)}>`);
      if (this.options.compact === true) shape.open = `${mark} ${shape.open}`;
      else shape.base = shape.base ? `${mark} ${shape.base}` : mark;
    }
    return arrange(this, entries, shape, level);
  }

  entries(object, { items, keys, list, property }, inherited, level) {
    const entries = items ? items(level) : [];
    // The items of a list keep their order.
    const firstSorted = list ? entries.length : 0;
    for (let index = 0; index < keys.length; index++) {
      entries.push(property ? property(keys[index], level) : this.property(object, keys[index], level, Boolean(list)));
    }
    entries.push(...inherited);
    const { sorted } = this.options;
    if (!sorted) return entries;
    return entries.slice(0, firstSorted).concat(entries.slice(firstSorted).sort(sorted === true ? undefined : sorted));
  }

  property(owner, key, level, isOfList, receiver = owner) {
    const descriptor = Object.getOwnPropertyDescriptor(owner, key) ?? { value: owner[key], enumerable: true };
    const name = keyText(this, key, descriptor.enumerable);
    if (this.options.compact !== true || isOfList || descriptor.value === undefined) {
      return `${name}: ${this.slot(descriptor, receiver, level)}`;
    }
    const text = this.inner(descriptor.value, level, 3);
    const isLong = require("node/util/width").widthOf(text) > this.options.breakLength;
    return `${name}:${isLong ? `${this.lineBreak()}   ` : " "}${text}`;
  }

  // Shows what a property holds: a value or an accessor.
  slot({ value, get, set }, receiver, level) {
    if (!get) return set ? this.special("[Setter]") : this.inner(value, level);
    const label = set ? "Getter/Setter" : "Getter";
    const { getters } = this.options;
    if (getters !== true && getters !== (set ? "set" : "get")) return this.special(`[${label}]`);
    let text;
    try {
      const result = get.call(receiver);
      text = this.inner(result, level);
      if (!isPrimitive(result)) return `${this.special(`[${label}]`)} ${text}`;
    } catch (error) {
      text = `<Inspection threw (${error?.message})>`;
    }
    return `${this.special(`[${label}:`)} ${text}${this.special("]")}`;
  }
}

module.exports = { Printer };
