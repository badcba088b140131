// The event loop: timers, and requests in the background. Rust runs the promises between steps.

const { now, finished } = import.meta;

/** @typedef {{ id: number, due: number, run: () => void, every?: number }} Timer */

/** @type {Timer[]} The one that is due first comes first. */
let timers = [];
let lastTimer = 0;
/** @type {Map<number, (reply: Reply) => void>} What awaits each request in flight. */
const handlers = new Map();
/** @type {[number, Reply][]} Requests that ended while `http.batch` waited for others. */
let ended = [];

/** @param {Timer} timer */
function schedule(timer) {
  timers.splice(timers.findLastIndex((other) => other.due <= timer.due) + 1, 0, timer);
}

/** @param {boolean} repeats */
function timerSetter(repeats) {
  /** @type {(callback: Function, delay?: number, ...args: unknown[]) => number} */
  return (callback, delay, ...args) => {
    if (typeof callback !== 'function') throw new TypeError('a timer needs a function');
    const wait = Math.max(Number(delay) || 0, 0);
    const run = () => callback(...args);
    schedule({ id: ++lastTimer, due: now() + wait, run, every: repeats ? wait : undefined });
    return lastTimer;
  };
}

export const setTimeout = timerSetter(false);
export const setInterval = timerSetter(true);

/** @param {number} id */
export function clearTimer(id) {
  timers = timers.filter((timer) => timer.id !== id);
}

/**
 * @param {number} id
 * @param {(reply: Reply) => void} handler
 */
export function onReply(id, handler) {
  handlers.set(id, handler);
}

/**
 * Blocks until one of these requests has ended.
 * @param {Map<number, unknown>} wanted
 */
export function awaitOneOf(wanted) {
  for (;;) {
    const next = finished(Infinity);
    if (next && wanted.has(next[0])) return next;
    if (next) ended.push(next);
  }
}

/** Waits for the next event and handles it. It gives false if none can come. */
export function step() {
  if (timers.length === 0 && handlers.size === 0) return false;
  const next = ended.shift() ?? finished(timers[0]?.due ?? Infinity);
  if (next) {
    const handler = handlers.get(next[0]);
    handlers.delete(next[0]);
    handler?.(next[1]);
  } else {
    const [timer] = timers.splice(0, 1);
    if (timer.every !== undefined) schedule({ ...timer, due: now() + timer.every });
    timer.run();
  }
  return true;
}

export function forget() {
  timers = [];
  ended = [];
  handlers.clear();
}
