// k6/http

import { awaitOneOf, onOutcome } from './events.js';
import { Response } from './response.js';

const { send, warn, jar, cookies, statuses, expect, limits, throws, load } = import.meta;

/** @typedef {Record<string, any> | null | undefined} Params */
/** @typedef {string | NamedUrl} Url */

/** A URL whose metrics go by a name. */
class NamedUrl {
  /**
   * @param {string} url
   * @param {string} name
   */
  constructor(url, name) {
    this.url = url;
    this.name = name;
  }

  toString() {
    return this.url;
  }
}

/** @type {(parts: string[], ...values: unknown[]) => NamedUrl} */
export const url = (parts, ...values) =>
  new NamedUrl(String.raw({ raw: parts }, ...values), parts.join('${}'));

/** @type {(method: string, url: Url, body: any, params: Params, waits: boolean) => Outcome | number} */
function begin(method, url, body, params, waits) {
  if (url instanceof NamedUrl) params = { ...params, tags: { name: url.name, ...params?.tags } };
  if (body instanceof Uint8Array) body = body.slice().buffer;
  let type;
  if (body != null && typeof body !== 'string' && !(body instanceof ArrayBuffer)) {
    if (typeof body !== 'object' || Array.isArray(body) || ArrayBuffer.isView(body)) {
      return refuse(
        method,
        url,
        'unknown request body type; give a string, an object or an ArrayBuffer',
      );
    }
    [body, type] = load('./body.js').encode(body);
  }
  const sent = send(method, /** @type {string} */ (url), body ?? undefined, type, params, waits);
  return typeof sent === 'string' ? refuse(method, url, sent) : sent;
}

/** @type {(method: string, url: Url, why: string) => Outcome} */
function refuse(method, url, why) {
  if (!throws) warn(method, String(url), why);
  return [0, null, undefined, 0, 0, 0, 0, 0, why.startsWith('invalid URL') ? 1020 : 1000, why];
}

/** @type {(method: string, url: Url, outcome: Outcome) => Response} */
function respond(method, url, outcome) {
  if (throws && outcome[9]) throw new Error(`a ${method} failed: ${outcome[9]}`);
  return new Response(method, url, outcome);
}

/** @type {(method: string, url: Url, body?: unknown, params?: Params) => Response} */
export function request(method, url, body, params) {
  return respond(method, url, /** @type {Outcome} */ (begin(method, url, body, params, true)));
}

/** @type {(method: string, url: Url, body?: unknown, params?: Params) => Promise<Response>} */
export async function asyncRequest(method, url, body, params) {
  const begun = begin(method, url, body, params, false);
  return respond(
    method,
    url,
    typeof begun === 'number' ? await new Promise((end) => onOutcome(begun, end)) : begun,
  );
}

/** @type {(method: string) => (url: Url, body?: unknown, params?: Params) => Response} */
const withBody = (method) => (url, body, params) => request(method, url, body, params);
/** @type {(method: string) => (url: Url, params?: Params) => Response} */
const withoutBody = (method) => (url, params) => request(method, url, undefined, params);

export const get = withoutBody('GET');
export const head = withoutBody('HEAD');
export const post = withBody('POST');
export const put = withBody('PUT');
export const patch = withBody('PATCH');
export const del = withBody('DELETE');
export const options = withBody('OPTIONS');

/** @param {any} requests An array or an object of URLs, arrays of arguments, or objects. */
export function batch(requests) {
  if (typeof requests !== 'object' || !requests)
    throw new TypeError('http.batch needs an array or an object');
  let waiting = Object.entries(requests).map(([key, it]) => {
    const isUrl = typeof it === 'string' || it instanceof NamedUrl;
    const [verb, url, body, params] = isUrl
      ? ['GET', it]
      : Array.isArray(it)
        ? it
        : [it.method, it.url, it.body, it.params];
    if (url === undefined) throw new TypeError(`request ${key} of the batch has no URL`);
    const method = String(verb ?? 'GET').toUpperCase();
    const hasBody = Array.isArray(it) || (method !== 'GET' && method !== 'HEAD');
    return {
      key,
      method,
      url,
      body: hasBody ? body : undefined,
      params,
      host: String(url).split('/')[2],
    };
  });
  /** @type {Record<string, Outcome>} */
  const outcomes = {};
  /** @type {Map<number, (typeof waiting)[0]>} */
  const inFlight = new Map();
  const [all, most, mostPerHost] = [waiting, limits[0] || Infinity, limits[1] || Infinity];
  for (;;) {
    waiting = waiting.filter((it) => {
      if (inFlight.size >= most) return true;
      if ([...inFlight.values()].filter(({ host }) => host === it.host).length >= mostPerHost)
        return true;
      const begun = begin(it.method, it.url, it.body, it.params, false);
      if (typeof begun === 'number') inFlight.set(begun, it);
      else outcomes[it.key] = begun;
      return false;
    });
    if (inFlight.size === 0) break;
    const [id, outcome] = awaitOneOf(inFlight);
    outcomes[inFlight.get(id)?.key ?? ''] = outcome;
    inFlight.delete(id);
  }
  const responses = all.map((it) => respond(it.method, it.url, outcomes[it.key]));
  return Array.isArray(requests)
    ? responses
    : Object.fromEntries(all.map((it, at) => [it.key, responses[at]]));
}

/** @type {(data: Binary, filename?: string, type?: string) => object} */
export const file = (data, filename, type) =>
  new (load('./body.js').FileData)(data, filename, type);

export class CookieJar {
  /** @param {Handle} handle */
  constructor(handle = jar(true)) {
    this.handle = handle;
  }

  /** @param {string} url */
  cookiesForURL(url) {
    /** @type {Record<string, string[]>} */
    const found = {};
    for (const [, name, value] of cookies(this.handle, url, undefined).matchAll(
      /([^=; ]+)="?([^;"]*)/g,
    )) {
      (found[name] ??= []).push(value);
    }
    return found;
  }

  /** @type {(url: string, name: string, value: string, options?: Params) => void} */
  set(url, name, value, options) {
    const { domain, path, expires, max_age: age, secure } = options ?? {};
    const text = String(value ?? '').replace(/[^ -~]|[";\\]/g, '');
    const attributes = [
      domain && `Domain=${domain}`,
      path && `Path=${path}`,
      expires && `Expires=${expires}`,
      age && `Max-Age=${age}`,
      secure && 'Secure',
    ];
    cookies(
      this.handle,
      url,
      [`${name}=${/[ ,]/.test(text) ? `"${text}"` : text}`, ...attributes.filter(Boolean)].join(
        '; ',
      ),
    );
  }

  /** @type {(url: string, name: string) => void} */
  delete(url, name) {
    this.set(url, name, '', { max_age: -1 });
  }

  /** @param {string} url */
  clear(url) {
    Object.keys(this.cookiesForURL(url)).forEach((name) => this.delete(url, name));
  }
}

export const cookieJar = () => new CookieJar(jar(false));

/** @param {(number | { min: number, max: number })[]} ranges */
export function expectedStatuses(...ranges) {
  const ends = ranges.map((it) => (typeof it === 'number' ? [it, it] : [it?.min, it?.max]));
  if (ends.length === 0 || !ends.flat().every(Number.isInteger)) {
    throw new TypeError('expectedStatuses takes whole numbers, and objects with min and max');
  }
  return statuses(ends);
}

/** @param {Handle | null} [callback] */
export const setResponseCallback = (callback) => expect(callback ?? null);

export const [TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3] = ['tls1.0', 'tls1.1', 'tls1.2', 'tls1.3'];
export const OCSP_STATUS_GOOD = 'good';

export default {
  ...{ asyncRequest, batch, del, get, head, options, patch, post, put, request },
  ...{ CookieJar, cookieJar, expectedStatuses, file, setResponseCallback, url },
  ...{ OCSP_STATUS_GOOD, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3 },
};
