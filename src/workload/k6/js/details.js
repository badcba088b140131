// A response's headers, cookies and other details, in k6's shapes.

const { details, reason } = import.meta;

/** What Go gives for a cookie without a date. */
const NO_EXPIRY = -6795364578871;

/** @param {string} name */
const capitalised = (name) =>
  name.toLowerCase().replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());

/** @type {(text: string, separator: string) => string[]} */
function splitOnce(text, separator) {
  const at = (text + separator).indexOf(separator);
  return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

/** @param {string} line */
function cookie(line) {
  const [[name, value], ...rest] = line.split(';').map((part) => splitOnce(part, '='));
  const attributes = new Map(rest.map(([key, setting]) => [key.toLowerCase(), setting]));
  const age = parseInt(attributes.get('max-age') ?? '');
  return {
    name,
    value: value.replace(/^"(.*)"$/, '$1'),
    domain: attributes.get('domain') ?? '',
    path: attributes.get('path') ?? '',
    http_only: attributes.has('httponly'),
    secure: attributes.has('secure'),
    max_age: age <= 0 ? -1 : age || 0,
    expires: Date.parse(attributes.get('expires') ?? '') || NO_EXPIRY,
  };
}

/** @type {(pairs: string[][]) => Record<string, string[]>} */
function byName(pairs) {
  const values = Object.create(null);
  pairs.forEach(([name, value]) => (values[capitalised(name)] ??= []).push(value));
  return { ...values };
}

/** @type {<T extends { name: string }>(cookies: T[]) => Partial<Record<string, T[]>>} */
const grouped = (cookies) => ({ ...Object.groupBy(cookies, ({ name }) => name) });

/** @param {Reply} reply */
function read(reply) {
  const [{ status }, known] = [reply, JSON.parse(details(reply))];
  /** @type {string[]} */
  const lines = known.head.split('\n').slice(0, -1);
  const received = byName(lines.map((line) => splitOnce(line, ':')));
  const sent = byName(known.sentHeaders);
  delete received['Transfer-Encoding'];
  delete sent.Host;
  delete sent['Content-Length'];
  const sentCookies = (sent.Cookie?.[0].split(';') ?? []).map(cookie);
  return {
    url: known.url ?? '',
    status_text: status ? `${status} ${reason(status) ?? ''}`.trim() : '',
    proto: status ? known.protocol : '',
    headers: Object.fromEntries(
      Object.entries(received).map(([name, values]) => [name, values.join(', ')]),
    ),
    cookies: grouped((received['Set-Cookie'] ?? []).map(cookie)),
    remote_ip: (status && known.ip) || '',
    remote_port: (status && known.port) || 0,
    tls_version: known.tls?.[0].replace(/^\D*(\d)\D(\d)$/, 'tls$1.$2') ?? '',
    tls_cipher_suite: known.tls?.[1] ?? '',
    ocsp: {
      produced_at: 0,
      this_update: 0,
      next_update: 0,
      revoked_at: 0,
      revocation_reason: '',
      status: known.tls ? 'unknown' : '',
    },
    request: {
      method: known.sentMethod ?? '',
      url: known.sentUrl ?? '',
      headers: sent,
      body: known.sentBody ?? '',
      cookies: grouped(sentCookies.map(({ name, value }) => ({ name, value, replace: false }))),
    },
  };
}

/** @param {Reply} reply */
export function detailsOf(reply) {
  if (!reply.__details) Object.defineProperty(reply, '__details', { value: read(reply) });
  return reply.__details;
}

/** @param {Reply} reply */
export const toJSON = (reply) => ({ ...detailsOf(reply), ...reply, timings: reply.timings });
