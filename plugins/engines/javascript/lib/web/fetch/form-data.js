// `FormData`, and its form as `multipart/form-data`.

const { Blob, File, bytesOfBlob } = require("web/blob");
const { joinBytes } = require("web/bytes");
const { checkGiven, expose, wellFormed } = require("web/interface");

function toEntry(name, value, filename) {
  if (!(value instanceof Blob)) return [wellFormed(name), wellFormed(value)];
  if (value instanceof File && filename === undefined) return [wellFormed(name), value];
  return [wellFormed(name), new File([value], filename ?? "blob", { type: value.type })];
}

class FormData {
  #entries = [];

  append(name, value, filename = undefined) {
    checkGiven(arguments.length, "name", "value");
    this.#entries.push(toEntry(name, value, filename));
  }

  set(name, value, filename = undefined) {
    const entry = toEntry(name, value, filename);
    const index = this.#entries.findIndex(([other]) => other === entry[0]);
    this.delete(name);
    this.#entries.splice(index < 0 ? this.#entries.length : index, 0, entry);
  }

  delete(name) {
    this.#entries = this.#entries.filter(([other]) => other !== wellFormed(name));
  }

  getAll(name) {
    return this.#entries.filter(([other]) => other === wellFormed(name)).map(([, value]) => value);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name) {
    return this.get(name) !== null;
  }

  entries() {
    return this.#entries.map((entry) => [...entry]).values();
  }

  keys() {
    return this.#entries.map(([name]) => name).values();
  }

  values() {
    return this.#entries.map(([, value]) => value).values();
  }

  forEach(callback, self = undefined) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }
}

FormData.prototype[Symbol.iterator] = FormData.prototype.entries;
expose(FormData);

const withCrLf = (text) => text.replace(/\r?\n|\r/g, "\r\n");
const quote = (text) => `"${text.replace(/["\n\r]/g, encodeURIComponent)}"`;

// Returns the bytes, and their type.
function writeMultipart(form) {
  const boundary = `----formdata-${require("web/crypto").crypto.randomUUID()}`;
  const parts = [...form].flatMap(([name, value]) => {
    const start = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrLf(name))}`;
    if (typeof value === "string") return `${start}\r\n\r\n${withCrLf(value)}\r\n`;
    const type = value.type || "application/octet-stream";
    return [`${start}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, bytesOfBlob(value), "\r\n"];
  });
  const all = [...parts, `--${boundary}--\r\n`].map((part) => (typeof part === "string" ? native.encode(part) : part));
  return [joinBytes(all), `multipart/form-data; boundary=${boundary}`];
}

function readForm(bytes, type) {
  if (/^multipart\/form-data/i.test(type)) throw require("engine/errors").unavailable("Reading `multipart/form-data`");
  if (!/^application\/x-www-form-urlencoded/i.test(type)) {
    throw new TypeError('Content-Type was not one of "multipart/form-data" or "application/x-www-form-urlencoded".');
  }
  const form = new FormData();
  for (const pair of new (require("web/url").URLSearchParams)(native.decode(bytes, false))) form.append(...pair);
  return form;
}

module.exports = { FormData, readForm, writeMultipart };
