// The response to a request. What few scripts read is made on demand, by modules of its own.

const { load, text } = import.meta;

const LAZY =
  'url status_text proto headers cookies remote_ip remote_port tls_version tls_cipher_suite ocsp request';

/** @type {((value: unknown, path: string) => unknown) | undefined} */
let select;

export class Response {
  #method;
  #url;
  #outcome;
  /** @type {Record<string, unknown> | undefined} */
  #details;
  /** @type {Record<string, number> | undefined} */
  #timings;
  /** @type {unknown} */
  #json;

  /**
   * @param {string} method
   * @param {unknown} url
   * @param {Outcome} outcome
   */
  constructor(method, url, outcome) {
    this.#method = method;
    this.#url = url;
    this.#outcome = outcome;
    this.status = outcome[0];
    this.body = outcome[1];
    this.error = outcome[9] ?? '';
    this.error_code = outcome[8] ?? 0;
  }

  static {
    for (const name of LAZY.split(' ')) {
      Object.defineProperty(this.prototype, name, {
        enumerable: true,
        /** @this {Response} */
        get() {
          this.#details ??= load('./details.js').detailsOf(
            this.#method,
            String(this.#url),
            this.#outcome,
          );
          return this.#details?.[name];
        },
        /** @param {unknown} value */
        set(value) {
          Object.defineProperty(this, name, { value, writable: true, enumerable: true });
        },
      });
    }
  }

  get timings() {
    const it = this.#outcome;
    return (this.#timings ??= {
      duration: it[3] + it[4],
      blocked: it[5],
      looking_up: 0,
      connecting: it[6],
      tls_handshaking: it[7],
      sending: 0,
      waiting: it[3],
      receiving: it[4],
    });
  }

  #text() {
    const { body } = this;
    if (body === null)
      throw new Error('the body is null: the request failed, or its body was discarded');
    return typeof body === 'string' ? body : text(body);
  }

  /** @param {string} [selector] */
  json(selector) {
    if (this.#json === undefined) {
      const source = this.#text();
      try {
        this.#json = JSON.parse(source);
      } catch {
        if (selector !== undefined) return undefined;
        // QuickJS's own message would quote the body.
        throw new SyntaxError(
          `cannot parse json: the body of a reply with status ${this.status} is not JSON`,
        );
      }
    }
    return selector === undefined
      ? this.#json
      : (select ??= load('./selector.js').select)(this.#json, String(selector));
  }

  /** @param {string} [selector] */
  html(selector) {
    const page = load('./html.js').parseHTML(this.#text());
    return selector === undefined ? page : page.find(selector);
  }

  /** @param {object} [options] */
  submitForm(options) {
    return load('./forms.js').submitForm(this, options ?? {});
  }

  /** @param {object} [options] */
  clickLink(options) {
    return load('./forms.js').clickLink(this, options ?? {});
  }

  toJSON() {
    const lazy = [...LAZY.split(' '), 'timings'].map((name) => [name, Reflect.get(this, name)]);
    return { ...Object.fromEntries(lazy), ...this };
  }
}
