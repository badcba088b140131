// `response.html`, `response.submitForm` and `response.clickLink`.

import { form as encodeForm } from './body.js';
import { parseHTML } from './html.js';
import { get, request } from './http.js';
import { URL } from './url.js';

/** @type {(response: Reply, selector?: string) => unknown} */
export function html({ body }, selector) {
  if (body === null) throw new Error('the body is null, so it has no HTML');
  return selector === undefined ? parseHTML(body) : parseHTML(body).find(selector);
}

/** @type {(response: any, options?: Record<string, any>) => unknown} */
export function submitForm(
  response,
  { formSelector = 'form', submitSelector = '[type="submit"]', fields, params } = {},
) {
  const form = response.html(formSelector).first();
  if (form.size() === 0) throw new Error(`no form found for selector '${formSelector}'`);
  const values = form.serializeObject();
  const button = form.find(submitSelector);
  if (button.attr('name') && button.val()) values[button.attr('name')] = button.val();
  Object.assign(values, fields);
  const url = new URL(form.attr('action') ?? '', response.url);
  const method = (form.attr('method') ?? 'GET').toUpperCase();
  if (method !== 'GET') return request(method, url.href, values, params);
  Object.assign(url, { search: encodeForm(values) });
  return get(url.href, params);
}

/** @type {(response: any, options?: Record<string, any>) => unknown} */
export function clickLink(response, { selector = 'a[href]', params } = {}) {
  const href = response.html(selector).attr('href');
  if (href === undefined) throw new Error(`no link found for selector '${selector}'`);
  return get(new URL(href, response.url).href, params);
}
