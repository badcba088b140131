// k6

const { pause, seed, checked, inGroup } = import.meta;

/** @param {unknown} value */
const isAsync = (value) => /** @type {any} */ (value)[Symbol.toStringTag] === 'AsyncFunction';

/**
 * @param {unknown} value
 * @param {Record<string, unknown>} conditions
 * @param {Tags} [tags]
 */
export function check(value, conditions, tags) {
  if (conditions == null) throw new TypeError('check needs a value and an object of conditions');
  let all = true;
  for (const name of Object.keys(conditions)) {
    let condition = conditions[name];
    if (typeof condition === 'function') {
      if (isAsync(condition)) throw new TypeError('check takes no async function');
      try {
        condition = condition(value);
      } catch (error) {
        checked(name, false, tags);
        throw error;
      }
    }
    checked(name, !!condition, tags);
    if (!condition) all = false;
  }
  return all;
}

/** @type {<T>(name: string, body: () => T) => T} */
export function group(name, body) {
  if (typeof body !== 'function' || isAsync(body)) {
    throw new TypeError('group needs a name and a function that is not async');
  }
  return inGroup(name, body);
}

/** @param {string} [message] */
export function fail(message) {
  throw new Error(message);
}

/** @param {number} seconds */
export const sleep = (seconds) => pause(seconds);
/** @param {number} number */
export const randomSeed = (number) => seed(number);

export default { check, fail, group, randomSeed, sleep };
