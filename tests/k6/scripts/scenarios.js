import http from 'k6/http';
import exec from 'k6/execution';
import { URL } from './lib/report.js';

export const options = {
  scenarios: {
    shared: { executor: 'shared-iterations', vus: 3, iterations: 7, env: { WHO: 'shared' }, tags: { from: 'scenario' } },
    later: { executor: 'per-vu-iterations', iterations: 2, startTime: '100ms', exec: 'other' },
  },
  thresholds: {
    'http_reqs{scenario:later}': ['count>=0'],
    'http_reqs{from:scenario}': ['count>=0'],
    'iterations{from:flag}': ['count>=0'],
    'http_reqs{own:tag}': ['count>=0'],
  },
};

export default function () {
  http.get(`${URL}/${exec.scenario.name}/${exec.scenario.executor}/${__ENV.WHO}/${exec.scenario.iterationInTest}`);
}

export function other() {
  exec.vu.metrics.tags.own = 'tag';
  http.get(`${URL}/other/${__ENV.WHO}/${exec.vu.iterationInScenario}/${exec.test.options.scenarios.later.iterations}`);
}
