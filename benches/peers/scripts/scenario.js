// The same steps as scenario.toml.
import http from "k6/http";
import { check } from "k6";

export const options = { noCookiesReset: true };

const json = { "Content-Type": "application/json" };
let token;

export default function () {
  if (!token) {
    const user = JSON.stringify({ email: `user${__VU}@example.test`, password: "secret" });
    token = http.post(`${__ENV.URL}api/login`, user, { headers: json }).json("token");
  }
  const auth = { Authorization: `Bearer ${token}` };
  const note = JSON.stringify({ title: `Note ${__ITER}` });
  const written = http.post(`${__ENV.URL}api/documents`, note, { headers: { ...json, ...auth } });
  check(written, { created: (reply) => reply.status === 201 });
  const read = http.get(`${__ENV.URL}api/documents/${written.json("id")}`, { headers: auth });
  check(read, { found: (reply) => reply.status === 200 && reply.body.includes("title") });
}

export function handleSummary({ metrics }) {
  const ok = metrics.http_req_failed.values.fails;
  return { stdout: JSON.stringify({ ok, p50: metrics.http_req_duration.values.med }) };
}
