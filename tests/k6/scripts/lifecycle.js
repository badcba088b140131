import http from 'k6/http';
import { check, fail, group } from 'k6';
import { URL, report } from './lib/report.js';

export const options = { scenarios: { each: { executor: 'per-vu-iterations', vus: 2, iterations: 4 } } };

export async function setup() {
  check(http.get(`${URL}/cookie`), { 'in setup': true });
  return { changes: 0, vu: __VU, lost: undefined };
}

export default function (data) {
  http.get(`${URL}/vu/${__VU}/${__ITER}/${data.changes++}`);
  const all = check(1, { holds: (it) => it === 1, 'holds at first': __ITER === 0 });
  const value = group('outer', () => group('inner', () => check(all, { nested: (it) => it }) && 'returned'));
  if (__ITER === 0) report('group', value);
  if (__ITER === 1) fail('on purpose');
  if (__ITER === 2) group('outer', () => check(null, { throwing: (it) => it.x, unreached: true }));
  http.get(`${URL}/end/${__ITER}`);
}

export function teardown(data) {
  report('teardown', data.changes, data.vu, Object.keys(data).sort(), __VU);
}

export function handleSummary({ metrics, root_group: root, setup_data: data }) {
  const { type, contains, values } = metrics.iteration_duration;
  report('summary', type, contains, Object.keys(values).sort(), metrics.checks.values.passes, root.checks.length, data.vu);
  return {};
}
