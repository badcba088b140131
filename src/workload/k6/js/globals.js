// k6's globals, and the calls into a script that are made once.

const { load, log, random, randomBytes } = import.meta;

/** @param {unknown} value */
function shown(value) {
  if (typeof value === 'function') return '[object Function]';
  if (typeof value !== 'object' || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value);
  } catch {
    return String(value);
  }
}

/** @type {(level: string) => (...values: unknown[]) => void} */
const printer =
  (level) =>
  (...values) =>
    log(level, values.map(shown).join(' '));

const crypto = {
  /** @param {Uint8Array} array */
  getRandomValues(array) {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.set(new Uint8Array(randomBytes(bytes.length)));
    return array;
  },
  randomUUID() {
    const bytes = new Uint8Array(randomBytes(16));
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  },
};

/** @type {(name: string) => (...args: unknown[]) => unknown} */
const timer =
  (name) =>
  (...args) =>
    load('./events.js')[name](...args);

const info = printer('info');
Object.assign(globalThis, {
  global: globalThis,
  console: {
    log: info,
    info,
    debug: printer('debug'),
    warn: printer('warn'),
    error: printer('error'),
  },
  crypto,
  setTimeout: timer('setTimeout'),
  setInterval: timer('setInterval'),
  clearTimeout: timer('clearTimer'),
  clearInterval: timer('clearTimer'),
});
// QuickJS seeds its own from the clock, so users on two threads could draw the same numbers.
Math.random = random;
Object.assign(Error, { stackTraceLimit: 50 });

/** @typedef {Record<string, any>} Exports */

/** @param {Exports} script */
export function inspect(script) {
  const functions = Object.keys(script).filter((name) => typeof script[name] === 'function');
  return { options: script.options, functions };
}

/**
 * Options that the script has frozen stay as they are.
 * @type {(script: Exports, values: Record<string, unknown>) => void}
 */
export function updateOptions({ options }, values) {
  for (const name in values) Reflect.set(Object(options), name, values[name]);
}

/**
 * As in k6, what is undefined within the data arrives as null.
 * @param {Exports} script
 */
export async function setup(script) {
  const data = await script.setup();
  return data === undefined ? data : JSON.parse(JSON.stringify(data, (_, value) => value ?? null));
}

/** @type {(script: Exports, data: unknown) => Promise<void>} */
export const teardown = async (script, data) => void (await script.teardown(data));
