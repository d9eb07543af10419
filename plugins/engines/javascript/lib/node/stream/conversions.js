// The conversions to and from the web's streams, which the engine lacks.

const refuse = (name) => () => {
  throw require("engine/errors").unavailable(`\`${name}\` of a stream`);
};

module.exports = { fromWeb: refuse("fromWeb"), toWeb: refuse("toWeb") };
