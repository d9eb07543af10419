// What an iterator of a Map or a Set has yet to give.
//
// QuickJS has no way to look ahead in one. So it is run to its end, and gets a `next` that gives the same items again.

const previews = new WeakMap();

const isPair = (item) => Array.isArray(item) && item.length === 2;

function drain(iterator) {
  const items = Array.from(iterator);
  const isEntry = native.classOf(iterator) === "Map Iterator" ? isPair : (item) => isPair(item) && item[0] === item[1];
  const state = { items, position: 0, areEntries: items.length > 0 && items.every(isEntry) };
  const next = () => {
    const done = state.position === items.length;
    return { value: done ? undefined : items[state.position++], done };
  };
  Object.defineProperty(iterator, "next", { value: next, writable: true, configurable: true });
  return state;
}

function preview(iterator) {
  if (!previews.has(iterator)) previews.set(iterator, drain(iterator));
  const { items, position, areEntries } = previews.get(iterator);
  return { items: items.slice(position), areEntries };
}

module.exports = preview;
