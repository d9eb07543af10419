// The conversions to and from the web's streams, of which the engine only has the readable kind.

const refuse = (name) => () => {
  throw require("engine/errors").unavailable(`\`Writable.${name}\``);
};

const ofReadable = {
  fromWeb(stream, options = undefined) {
    return require("node/stream").Readable.from(stream, { objectMode: false, ...options });
  },
  toWeb: (stream) => require("web/readable").ReadableStream.from(stream),
};

module.exports = { ofReadable, ofWritable: { fromWeb: refuse("fromWeb"), toWeb: refuse("toWeb") } };
