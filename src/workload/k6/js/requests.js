// The parts of k6/http that many scripts never use.

import { awaitOneOf, onReply } from './events.js';

const { start, jar, cookies, statuses, limits, throws } = import.meta;

/** @typedef {Record<string, any> | null | undefined} Params */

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

/** @param {Reply} reply */
function checked(reply) {
  if (throws && reply.error) throw new Error(`a request failed: ${reply.error}`);
  return reply;
}

/** @type {(method: string, url: unknown, body?: unknown, params?: Params) => Promise<Reply>} */
export async function asyncRequest(method, url, body, params) {
  const begun = start(method, url, body, params);
  return checked(
    typeof begun === 'number' ? await new Promise((end) => onReply(begun, end)) : begun,
  );
}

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
  /** @type {Record<string, Reply>} */
  const replies = {};
  /** @type {Map<number, (typeof waiting)[0]>} */
  const inFlight = new Map();
  const [all, most, mostPerHost] = [waiting, limits[0] || Infinity, limits[1] || Infinity];
  for (;;) {
    waiting = waiting.filter((it) => {
      if (inFlight.size >= most) return true;
      if ([...inFlight.values()].filter(({ host }) => host === it.host).length >= mostPerHost)
        return true;
      const begun = start(it.method, it.url, it.body, it.params);
      if (typeof begun === 'number') inFlight.set(begun, it);
      else replies[it.key] = begun;
      return false;
    });
    if (inFlight.size === 0) break;
    const [id, reply] = awaitOneOf(inFlight);
    replies[inFlight.get(id)?.key ?? ''] = reply;
    inFlight.delete(id);
  }
  const responses = all.map((it) => checked(replies[it.key]));
  return Array.isArray(requests)
    ? responses
    : Object.fromEntries(all.map((it, at) => [it.key, responses[at]]));
}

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
