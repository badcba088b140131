import exec from 'k6/execution';
import { report } from './lib/report.js';

export const options = { iterations: 3 };

export function setup() {
  report('setup');
  if (__ENV.END === 'setup') throw new Error('in setup');
}

export default function () {
  try {
    if (__ITER === 1 && __ENV.END === 'abort') exec.test.abort('enough');
    if (__ITER === 1 && __ENV.END === 'fail') exec.test.fail('marked');
  } catch {
    report('caught');
  }
  report('iteration', __ITER);
}

export function teardown() {
  report('teardown');
  if (__ENV.END === 'teardown') throw new Error('in teardown');
}
