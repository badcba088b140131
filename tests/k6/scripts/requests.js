import http from 'k6/http';
import { URL } from './lib/report.js';

const bytes = open('./lib/data.json', 'b');

export default function () {
  http.get(`${URL}/a b/é|[]/../x?q=%20&r=[1]#fragment`);
  http.get(`${URL}/kept/%2F(1)!*?`);
  http.get(`${URL}?only=query`);
  http.get(URL.replace('://', '://ann:p%40ss@') + '/basic');
  http.get(http.url`${URL}/named/${7}`, { headers: { 'x-number': 5, 'X-NULL': null, Host: 'other.test', 'user-agent': 'mine' } });
  http.head(`${URL}/head`);
  http.options(`${URL}/options`);
  http.del(`${URL}/delete`);
  http.del(`${URL}/delete-body`, 'gone');
  http.post(`${URL}/empty`);
  http.put(`${URL}/text`, 'plain é');
  http.patch(`${URL}/binary`, bytes, { headers: { 'Content-Length': '1' } });
  http.post(`${URL}/form`, { z: 1, a: [1, 2], s: 'a b&~*é', none: null, inner: { x: true } });
  http.post(`${URL}/form-as-json`, { a: 1 }, { headers: { 'content-type': 'application/json' } });
  http.post(`${URL}/upload`, { file: http.file(bytes, 'a"b.json', 'application/json') });
  http.request('PURGE', `${URL}/other-method`, null);
  http.post(`${URL}/never`, [1]);
  http.get(`${URL}/never`, { headers: { A: 'b\r\nC: d' } });
  http.get('http://a b/never');
  http.get('undefined/never');
  for (const status of [301, 302, 303, 307, 308]) {
    http.post(`${URL}/redirect/${status}`, `body ${status}`, { headers: { Authorization: 'a', 'Content-Type': 'a/b' } });
  }
  http.get(`${URL}/loop`, { redirects: 2 });
  http.get(`${URL}/redirect/302`, { redirects: 0 });
  http.batch([`${URL}/batch/1`, ['POST', `${URL}/batch/2`, 'two'], { method: 'put', url: `${URL}/batch/3`, body: { a: 3 } }]);
}
