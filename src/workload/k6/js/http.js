// k6/http. Every user has a copy of this module, so what is used often is in Rust, and the rest is
// loaded on demand.

const { load, responses, timings } = import.meta;

const DETAILS =
  'url status_text proto headers cookies remote_ip remote_port tls_version tls_cipher_suite ocsp request';

for (const name of `${DETAILS} timings`.split(' ')) {
  Object.defineProperty(responses, name, {
    enumerable: true,
    get() {
      return name === 'timings' ? timings(this) : load('./details.js').detailsOf(this)[name];
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, enumerable: true });
    },
  });
}
for (const name of ['html', 'submitForm', 'clickLink', 'toJSON']) {
  Object.defineProperty(responses, name, {
    /** @param {unknown} argument */
    value(argument) {
      return load(name === 'toJSON' ? './details.js' : './forms.js')[name](this, argument);
    },
  });
}

/** @type {(name: string) => (...args: unknown[]) => any} */
const later =
  (name) =>
  (...args) =>
    load('./requests.js')[name](...args);

export const { request, get, head, post, put, patch, del, options, setResponseCallback } =
  import.meta;
export const asyncRequest = later('asyncRequest');
export const batch = later('batch');
export const cookieJar = later('cookieJar');
export const expectedStatuses = later('expectedStatuses');
export const url = later('url');

/** @type {(data: Binary, filename?: string, type?: string) => object} */
export const file = (data, filename, type) =>
  new (load('./body.js').FileData)(data, filename, type);

export function CookieJar() {
  return new (load('./requests.js').CookieJar)();
}

export const [TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3] = ['tls1.0', 'tls1.1', 'tls1.2', 'tls1.3'];
export const OCSP_STATUS_GOOD = 'good';

export default {
  ...{ asyncRequest, batch, del, get, head, options, patch, post, put, request },
  ...{ CookieJar, cookieJar, expectedStatuses, file, setResponseCallback, url },
  ...{ OCSP_STATUS_GOOD, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3 },
};
