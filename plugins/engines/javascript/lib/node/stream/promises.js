// The `stream/promises` module.

const { isIterable, isStream } = require("node/stream/status");

const isOptions = (last) => typeof last === "object" && last !== null && !isStream(last) && !isIterable(last);

function pipeline(...stages) {
  return new Promise((resolve, reject) => {
    const options = isOptions(stages.at(-1)) ? stages.pop() : {};
    const settle = (error, value) => (error ? reject(error) : resolve(value));
    require("node/stream/pipeline").runPipeline(stages, options, settle);
  });
}

function finished(stream, options) {
  return new Promise((resolve, reject) => {
    const stop = require("node/stream/finished").finished(stream, options, (error) => {
      if (options?.cleanup) stop();
      if (error) reject(error);
      else resolve();
    });
  });
}

module.exports = { finished, pipeline };
