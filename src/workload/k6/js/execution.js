// k6/execution

const { abort, markFailed, testOptions, tags, setTag, figure } = import.meta;

/**
 * @param {string} owner
 * @param {string} names
 */
function figures(owner, names) {
  const object = {};
  for (const name of names.split(' ')) {
    Object.defineProperty(object, name, {
      enumerable: true,
      get: () => figure(`${owner}.${name}`),
    });
  }
  return object;
}

const currentTags = () => JSON.parse(tags());
/** @type {Record<string, unknown>} */
const ownTags = new Proxy(
  {},
  {
    get: (_, name) => currentTags()[name],
    has: (_, name) => name in currentTags(),
    ownKeys: () => Object.keys(currentTags()),
    getOwnPropertyDescriptor: (_, name) => Object.getOwnPropertyDescriptor(currentTags(), name),
    set: (_, name, value) => (setTag(String(name), value), true),
    deleteProperty: (_, name) => (setTag(String(name), undefined), true),
  },
);

export const scenario = figures(
  'scenario',
  'name executor startTime progress iterationInInstance iterationInTest',
);
export const instance = figures(
  'instance',
  'iterationsCompleted iterationsInterrupted vusActive vusInitialized currentTestRunDuration',
);
export const vu = Object.assign(
  figures('vu', 'idInInstance idInTest iterationInInstance iterationInScenario'),
  { tags: ownTags, metrics: { tags: ownTags, metadata: {} } },
);
export const test = {
  /** @param {string} [why] */
  abort: (why) => abort(why ? `test aborted: ${why}` : 'test aborted'),
  /** @param {string} [why] */
  fail: (why) => markFailed(why ? `test marked as failed: ${why}` : 'test marked as failed'),
  get options() {
    return JSON.parse(testOptions());
  },
};
export default { instance, scenario, test, vu };
