// Node's `querystring` module.

const { unescapeLeniently } = require("web/url/percent");

function escape(value) {
  const text = `${value}`;
  if (!text.isWellFormed()) throw require("engine/errors").coded(URIError, "ERR_INVALID_URI", "URI malformed");
  return encodeURIComponent(text);
}

const hasText = (value) => ["string", "bigint", "boolean"].includes(typeof value) || Number.isFinite(value);

function stringify(object, separator, equals, options) {
  if (typeof object !== "object" || object === null) return "";
  const encode = options?.encodeURIComponent ?? module.exports.escape;
  const field = (key, value) => `${encode(key)}${equals || "="}${hasText(value) ? encode(`${value}`) : ""}`;
  const fields = Object.entries(object).flatMap(([key, values]) =>
    Array.isArray(values) ? Array.from(values, (value) => field(key, value)) : field(key, values),
  );
  return fields.join(separator || "&");
}

function decoder(custom) {
  if (custom === unescapeLeniently) return (text) => unescapeLeniently(text.replaceAll("+", " "));
  return (text) => {
    const escaped = text.replaceAll("+", "%20");
    try {
      return escaped && custom(escaped);
    } catch {
      return unescapeLeniently(escaped);
    }
  };
}

function parse(query, separator, equals, options) {
  const result = Object.create(null);
  if (typeof query !== "string") return result;
  const maxKeys = typeof options?.maxKeys === "number" ? options.maxKeys : 1000;
  const decode = decoder(options?.decodeURIComponent ?? module.exports.unescape);
  const sign = `${equals || "="}`;
  for (const field of query.split(separator || "&", maxKeys > 0 && maxKeys < Infinity ? maxKeys : undefined)) {
    if (field === "") continue;
    const end = field.includes(sign) ? field.indexOf(sign) : field.length;
    const [key, value] = [decode(field.slice(0, end)), decode(field.slice(end + sign.length))];
    if (Array.isArray(result[key])) result[key].push(value);
    else result[key] = key in result ? [result[key], value] : value;
  }
  return result;
}

module.exports = { unescape: unescapeLeniently, escape, stringify, encode: stringify, parse, decode: parse };
