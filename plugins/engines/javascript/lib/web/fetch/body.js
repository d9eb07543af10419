// The body of a request or a response, and the methods that both have for it.

const { bytesOf, joinBytes } = require("web/bytes");

// A script may replace this.
const { parse } = JSON;

const streams = () => require("web/readable");
// No value is of a class whose file has not been loaded.
const isOf = (value, file, name) => {
  const Class = require.ifLoaded(file)?.[name];
  return Class !== undefined && value instanceof Class;
};

// It holds bytes until a script asks for its stream.
class Body {
  #bytes;
  #stream;
  #isTaken = false;

  constructor(source) {
    if (source instanceof Uint8Array) this.#bytes = source;
    else this.#stream = source;
  }

  get stream() {
    this.#stream ??= streams().streamOf(this.#bytes);
    if (this.#isTaken && !this.#stream.locked) this.#stream.getReader();
    return this.#stream;
  }

  get isUsed() {
    return this.#isTaken || (this.#stream !== undefined && streams().isDisturbed(this.#stream));
  }

  get isUsable() {
    return !this.isUsed && !this.#stream?.locked;
  }

  // Returns its bytes, or a promise of them.
  take() {
    if (!this.isUsable) throw new TypeError("Body is unusable: Body has already been read");
    this.#isTaken = true;
    return this.#stream ? readAll(this.#stream.getReader()) : this.#bytes;
  }

  // Returns another with its contents, and counts as used.
  move() {
    this.#isTaken = true;
    return new Body(this.#stream ? streams().ReadableStream.from(this.#stream) : this.#bytes);
  }

  copy() {
    if (!this.#stream) return new Body(this.#bytes.slice());
    const [own, other] = this.#stream.tee();
    this.#stream = own;
    return new Body(other);
  }
}

async function readAll(reader) {
  const chunks = [];
  for (let read; !(read = await reader.read()).done; chunks.push(read.value)) {
    if (!(read.value instanceof Uint8Array)) throw new TypeError("Received non-Uint8Array chunk");
  }
  return joinBytes(chunks);
}

async function* asBytes(chunks) {
  for await (const chunk of chunks) yield typeof chunk === "string" ? native.encode(chunk) : bytesOf(chunk);
}

const isStreamed = (source) => typeof source?.[Symbol.asyncIterator] === "function";

// Returns the bytes or the stream of what a script has given, and its type if that follows.
function extract(source) {
  if (bytesOf(source)) return [bytesOf(source).slice()];
  if (isOf(source, "web/readable", "ReadableStream")) {
    if (source.locked || streams().isDisturbed(source)) {
      throw new TypeError("Response body object should not be disturbed or locked");
    }
    return [source];
  }
  if (isStreamed(source)) return [streams().ReadableStream.from(asBytes(source))];
  if (isOf(source, "web/blob", "Blob")) return [require("web/blob").bytesOfBlob(source).slice(), source.type];
  if (isOf(source, "web/fetch/form-data", "FormData")) return require("web/fetch/form-data").writeMultipart(source);
  const isForm = isOf(source, "web/url", "URLSearchParams");
  const type = isForm ? "application/x-www-form-urlencoded;charset=UTF-8" : "text/plain;charset=UTF-8";
  return [native.encode(`${source}`), type];
}

// Gives `headers` the type of the body, unless they have one.
function makeBody(source, headers) {
  const [contents, type] = extract(source);
  if (type && !headers.has("content-type")) headers.append("content-type", type);
  return new Body(contents);
}

const toText = (bytes) => native.decode(bytes, false).replace(/^\ufeff/, "");

const READERS = {
  arrayBuffer: (bytes) => (bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice()).buffer,
  blob: (bytes, type) => new (require("web/blob").Blob)([bytes], { type: type.replaceAll("; ", ";") }),
  bytes: (bytes) => bytes.slice(),
  formData: (bytes, type) => require("web/fetch/form-data").readForm(bytes, type),
  json: (bytes) => parse(toText(bytes)),
  text: toText,
};

// `bodyOf` returns the `Body` of an instance, or null.
function addBodyMethods(Class, bodyOf) {
  const members = {
    get body() {
      return bodyOf(this)?.stream ?? null;
    },
    get bodyUsed() {
      return bodyOf(this)?.isUsed ?? false;
    },
  };
  for (const [name, read] of Object.entries(READERS)) {
    ({ [name]: members[name] } = {
      async [name]() {
        return read((await bodyOf(this)?.take()) ?? new Uint8Array(), this.headers.get("content-type") ?? "");
      },
    });
  }
  Object.defineProperties(Class.prototype, Object.getOwnPropertyDescriptors(members));
}

module.exports = { Body, addBodyMethods, isStreamed, makeBody };
