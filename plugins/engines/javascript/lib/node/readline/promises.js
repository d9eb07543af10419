// The `readline/promises` module.

const { Interface: WithCallbacks, ask } = require("node/readline/interface");

class Interface extends WithCallbacks {
  question(query, options) {
    return new Promise((resolve, reject) => ask(this, query, options?.signal, resolve, reject));
  }
}

module.exports = { Interface, createInterface: (...args) => new Interface(...args) };
