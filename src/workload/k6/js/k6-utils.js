// jslib's k6-utils

import { scenario, test, vu } from './execution.js';
import { check as checkNow } from './k6.js';

const { milliseconds } = import.meta;

export const uuidv4 = () => Reflect.get(globalThis, 'crypto').randomUUID();

/** @type {(min: number, max: number) => number} */
export const randomIntBetween = (min, max) => Math.floor(Math.random() * (max - min + 1) + min);

/** @type {<T>(items: ArrayLike<T>) => T} */
export const randomItem = (items) => items[randomIntBetween(0, items.length - 1)];

/** @type {(length: number, letters?: string) => string} */
export const randomString = (length, letters = 'abcdefghijklmnopqrstuvwxyz') =>
  Array.from({ length }, () => randomItem(letters)).join('');

/** @type {(content: string, left: string, right: string, repeat?: boolean) => string | string[]} */
export function findBetween(content, left, right, repeat = false) {
  const found = [];
  for (let from = 0; repeat || found.length === 0;) {
    const start = content.indexOf(left, from);
    const end = start < 0 ? -1 : content.indexOf(right, start + left.length);
    if (end < 0) break;
    found.push(content.slice(start + left.length, end));
    from = Math.max(end + right.length, from + 1);
  }
  return repeat ? found : (found[0] ?? '');
}

/**
 * Stages that follow a bell curve up to `users` and down again.
 * @type {(users: number, seconds: number, count?: number) => { duration: string, target: number }[]}
 */
export function normalDistributionStages(users, seconds, count = 10) {
  /** @param {number} at */
  const bell = (at) => Math.exp(-0.5 * ((4 * at) / (count - 1) - 2) ** 2);
  const heights = Array.from({ length: count }, (_, at) => (count > 1 ? bell(at) : 1));
  const edge = { duration: `${Math.ceil(seconds / 6)}s`, target: 0 };
  const duration = `${Math.ceil((seconds * 2) / 3 / count)}s`;
  return [
    edge,
    ...heights.map((it) => ({ duration, target: Math.round((users * it) / Math.max(...heights)) })),
    edge,
  ];
}

/** The running scenario's stages, the index of the current one, and the level that they start at. */
function currentStage() {
  const { name, startTime } = /** @type {any} */ (scenario);
  const { stages, startVUs, startRate } = test.options.scenarios[name];
  if (!Array.isArray(stages)) throw new Error('only a scenario with stages has a current stage');
  let left = Date.now() - startTime;
  const index = stages.findIndex((stage) => (left -= milliseconds(stage.duration)) < 0);
  return {
    stages,
    index: index < 0 ? stages.length - 1 : index,
    start: startVUs ?? startRate ?? 0,
  };
}

export const getCurrentStageIndex = () => currentStage().index;

export function tagWithCurrentStageIndex() {
  vu.tags['stage'] = getCurrentStageIndex();
}

export function tagWithCurrentStageProfile() {
  const { stages, index, start } = currentStage();
  const rise = stages[index].target - (stages[index - 1]?.target ?? start);
  vu.tags['stage_profile'] = rise > 0 ? 'ramp-up' : rise < 0 ? 'ramp-down' : 'steady';
}

/**
 * As k6's own, but a condition may be a promise or an async function.
 * @type {(value: unknown, conditions: Record<string, any>, tags?: Tags) => boolean | Promise<boolean>}
 */
export function check(value, conditions, tags) {
  const names = Object.keys(conditions);
  const results = Object.values(conditions).map((it) =>
    typeof it === 'function' ? it(value) : it,
  );
  /** @param {unknown[]} settled */
  const record = (settled) =>
    checkNow(value, Object.fromEntries(names.map((name, at) => [name, settled[at]])), tags);
  return results.some((it) => it instanceof Promise)
    ? Promise.all(results).then(record)
    : record(results);
}
