import http, { Response } from 'k6/http';
import { URL, report, throws } from './lib/report.js';

const outline = (it) => [it.status, it.error_code, it.body, it.url];

export default function () {
  const json = http.get(`${URL}/json`, { headers: { 'x-a': 'b' } });
  report('fields', json.status_text.slice(0, 3), json.proto, json.headers['X-My-Id'], json.remote_ip, json.error);
  report('lacking', typeof Response);
  report('request', json.request.method, json.request.url, json.request.headers['X-A'], json.request.body);
  report('keys', Object.keys(JSON.parse(JSON.stringify(json))).sort(), Object.keys(json.timings).sort());
  report('json', json.json().a.length, ...['a.1.id', 'a.#', 'a.#.n', 'a.#(id>1).n', 'a.#(n=="x").id', 'no.such', 'tok*'].map((it) => json.json(it)));
  report('invalid', throws(() => http.get(`${URL}/page`).json()), throws(() => http.get(`${URL}/status/204`).json()));
  report('missing', outline(http.get(`${URL}/status/404`)));
  report('empty', outline(http.get(`${URL}/status/204`)), outline(http.head(`${URL}/head`)));
  report('gzip', outline(http.get(`${URL}/gzip`)));
  report('discarded', outline(http.get(`${URL}/json`, { responseType: 'none' })));
  report('binary', http.get(`${URL}/json`, { responseType: 'binary' }).body.byteLength);
  const moved = http.get(`${URL}/redirect/302`);
  report('moved', moved.url, moved.request.url, http.get(`${URL}/loop`).status);
  const late = http.get(`${URL}/hang`, { timeout: 300 });
  report('late', outline(late), late.error);
  report('slow', http.get(`${URL}/slow/50`).timings.duration >= 50);
  const batch = http.batch({ b: `${URL}/status/500`, a: { url: `${URL}/status/201`, method: 'GET' } });
  report('batch', batch.a.status, batch.b.status);
  http.get(`${URL}/status/418`, { responseCallback: http.expectedStatuses(418) });
  http.setResponseCallback(http.expectedStatuses({ min: 500, max: 599 }));
  http.get(`${URL}/status/503`);
  http.get(`${URL}/status/200`);
  http.setResponseCallback(null);
  http.get(`${URL}/status/400`);
}
