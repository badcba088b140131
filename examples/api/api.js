// A k6 script: each user signs in, and then adds a document, reads it back and lists them all.
import { check } from 'k6';
import http from 'k6/http';

export const options = {
  vus: 50,
  duration: '10s',
  thresholds: { checks: ['rate==1'], 'http_req_duration{name:read}': ['p(99)<500'] },
};

const headers = { 'Content-Type': 'application/json' };

/** @type {(name: string, method: string, path: string, body?: object) => any} */
function call(name, method, path, body) {
  const params = { headers, tags: { name } };
  return http.request(method, __ENV.BASE_URL + path, JSON.stringify(body), params);
}

export default function () {
  if (!headers.Authorization) {
    const user = { email: `user${__VU}@example.test`, password: 'example' };
    headers.Authorization = `Bearer ${call('sign-in', 'POST', '/sessions', user).json().token}`;
  }
  const title = `Note ${__ITER}`;
  const added = call('add', 'POST', '/documents', { title });
  if (check(added, { added: (reply) => reply.status === 201 })) {
    const read = call('read', 'GET', `/documents/${added.json('id')}`);
    check(read, { 'read back': (reply) => reply.json('title') === title });
  }
  check(call('list', 'GET', '/documents'), { listed: (reply) => reply.status === 200 });
}
