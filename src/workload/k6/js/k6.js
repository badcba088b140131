// k6

const { inGroup } = import.meta;

export const { check, sleep, randomSeed } = import.meta;

/** @type {<T>(name: string, body: () => T) => T} */
export function group(name, body) {
  if (typeof body !== 'function' || Reflect.get(body, Symbol.toStringTag) === 'AsyncFunction') {
    throw new TypeError('group needs a name and a function that is not async');
  }
  return inGroup(name, body);
}

/** @param {string} [message] */
export function fail(message) {
  throw new Error(message);
}

export default { check, fail, group, randomSeed, sleep };
