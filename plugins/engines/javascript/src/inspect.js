// Shows a value on one line, as `console.log` does.
(function inspect(value, parents = []) {
  if (typeof value === "string") return parents.length ? `'${JSON.stringify(value).slice(1, -1)}'` : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "(anonymous)"}]`;
  if (Object.is(value, -0)) return "-0";
  if (value === null || typeof value !== "object" || value instanceof Error || value instanceof RegExp) {
    return String(value);
  }
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (parents.includes(value)) return "[Circular]";

  const type = value.constructor?.name ?? "Object";
  if (parents.length > 4) return `[${type}]`;
  const show = (inner) => inspect(inner, [...parents, value]);
  const list = (open, items, close) => (items.length ? `${open} ${items.join(", ")} ${close}` : open + close);
  if (Array.isArray(value)) return list("[", Array.from(value, show), "]");
  if (value instanceof Set) return list(`${type}(${value.size}) {`, Array.from(value, show), "}");
  if (value instanceof Map) {
    return list(`${type}(${value.size}) {`, Array.from(value, ([key, item]) => `${show(key)} => ${show(item)}`), "}");
  }
  if (ArrayBuffer.isView(value) && "length" in value) return list(`${type}(${value.length}) [`, Array.from(value, show), "]");
  const showKey = (key) => (/^[A-Za-z_$][\w$]*$/.test(key) ? key : show(key));
  const fields = Object.entries(value).map(([key, item]) => `${showKey(key)}: ${show(item)}`);
  return list(type === "Object" ? "{" : `${type} {`, fields, "}");
});
