// A first-in, first-out list. An array's own `shift` moves every item that is left.

module.exports = class Queue {
  #items = [];
  #start = 0;
  length = 0;

  get first() {
    return this.#items[this.#start];
  }

  push(item) {
    this.#items[this.#start + this.length++] = item;
  }

  unshift(item) {
    if (this.#start > 0) this.#items[--this.#start] = item;
    else this.#items.unshift(item);
    this.length++;
  }

  shift() {
    const item = this.#items[this.#start];
    this.#items[this.#start++] = undefined;
    if (--this.length < this.#start && this.#start > 1024) {
      this.#items = this.toArray();
      this.#start = 0;
    }
    return item;
  }

  toArray() {
    return this.#items.slice(this.#start);
  }

  takeAll() {
    const items = this.toArray();
    this.#items = [];
    this.#start = this.length = 0;
    return items;
  }
};
