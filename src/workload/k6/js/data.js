// k6/data

const { share } = import.meta;

/**
 * An array that is held once for all users. Each read of an element gives a copy.
 * @param {string} name
 * @param {() => unknown[]} make
 */
export function SharedArray(name, make) {
  if (!name || typeof make !== 'function') {
    throw new TypeError('a SharedArray needs a name and a function');
  }
  const [length, element] = share(name, make);
  /** @param {string | symbol} key */
  const isIndex = (key) => typeof key === 'string' && String(+key >>> 0) === key && +key < length;
  const refuse = () => {
    throw new TypeError('a SharedArray cannot be changed');
  };
  return new Proxy([], {
    get: (array, key) =>
      isIndex(key) ? element(Number(key)) : key === 'length' ? length : Reflect.get(array, key),
    has: (array, key) => isIndex(key) || key in array,
    ownKeys: () => [...Array.from({ length }, (_, index) => String(index)), 'length'],
    getOwnPropertyDescriptor: (array, key) =>
      isIndex(key)
        ? { value: element(Number(key)), enumerable: true, configurable: true }
        : Reflect.getOwnPropertyDescriptor(array, key),
    set: refuse,
    deleteProperty: refuse,
  });
}

export default { SharedArray };
