import http from 'k6/http';
import { check, group } from 'k6';
import { Counter, Gauge, Rate, Trend } from 'k6/metrics';
import { URL } from './lib/report.js';

const [counter, gauge, rate, trend] = [new Counter('my_counter'), new Gauge('my_gauge'), new Rate('my_rate'), new Trend('my_trend', true)];
new Counter('my_unused');
new Rate('my_unused_rate');
new Trend('my_unused_trend');

export const options = {
  thresholds: {
    my_counter: ['count==5', 'count != 5', 'rate>0'],
    'my_counter{kind:b}': ['count===3'],
    my_gauge: ['value<=2', { threshold: 'value>2' }],
    my_rate: ['rate>0.5'],
    my_trend: ['avg<3', 'min>=-1', 'med==2.5', 'max<10', 'p(99.9)<10'],
    my_unused: ['count>0'],
    my_unused_rate: ['rate>0.9'],
    my_unused_trend: ['p(95)<1', 'avg>0'],
    'http_reqs{status:404,group:::shop}': ['count==1'],
    'http_reqs{name:Item}': ['count==2'],
    'http_req_failed{method:POST}': ['rate==0'],
    'checks{kind:login}': ['rate==1'],
    'group_duration{group:::shop}': ['max>0'],
  },
};

export default function () {
  counter.add(2, { kind: 'a' });
  counter.add('3', { kind: 'b' });
  counter.add(undefined);
  [5, -1, 2].forEach((it) => gauge.add(it));
  [true, 0, 7].forEach((it) => rate.add(it));
  [10, -1, 2, 3].forEach((it) => trend.add(it));
  group('shop', () => http.get(`${URL}/status/404`));
  http.get(`${URL}/status/404`, { tags: { name: 'Item' } });
  http.post(`${URL}/item`, 'x', { tags: { name: 'Item' } });
  check(1, { good: true }, { kind: 'login' });
  check(1, { bad: false });
}
