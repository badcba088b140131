import http from 'k6/http';
import { URL, report } from './lib/report.js';

export default function () {
  http.get(`${URL}/first-of-iteration`);
  const { id } = http.get(`${URL}/cookie`).cookies;
  const jar = http.cookieJar();
  report('set', id[0].name, id[0].value, id[0].max_age, id[0].http_only, jar.cookiesForURL(URL).b);
  http.get(`${URL}/added`, { cookies: { id: '8' }, headers: { Cookie: 'raw=1' } });
  http.get(`${URL}/replaced`, { cookies: { id: { value: 'a b', replace: true } } });
  jar.set(URL, 'deep', 'yes', { path: '/deep' });
  jar.delete(URL, 'b');
  http.get(`${URL}/deep/down`);
  http.get(`${URL}/shallow`);
  const own = new http.CookieJar();
  own.set(URL, 'own', '1');
  http.get(`${URL}/own`, { jar: own });
  own.clear(URL);
  http.get(`${URL}/cleared`, { jar: own });
}
