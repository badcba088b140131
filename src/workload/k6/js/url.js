// jslib's url: `URL` and `URLSearchParams`, by the WHATWG's standard.

const { join, part, withPart, parseQuery, escape } = import.meta;

export class URLSearchParams {
  /** @type {string[][]} */
  #pairs;
  #changed;

  /**
   * @param {any} given A query, pairs, or an object.
   * @param {(query: string) => void} [changed]
   */
  constructor(given = '', changed = undefined) {
    const isText = typeof given !== 'object' || given === null;
    const pairs = isText
      ? parseQuery(String(given ?? '').replace(/^\?/, ''))
      : given[Symbol.iterator]
        ? [...given]
        : Object.entries(given);
    this.#pairs = pairs.map(([name, value]) => [String(name), String(value)]);
    this.#changed = changed;
  }

  /** @param {string[][]} pairs */
  #replace(pairs) {
    this.#pairs = pairs;
    this.#changed?.(this.toString());
  }

  /** @type {(name: string, value: unknown) => void} */
  append(name, value) {
    this.#replace([...this.#pairs, [String(name), String(value)]]);
  }

  /** @param {string} name */
  delete(name) {
    this.#replace(this.#pairs.filter(([key]) => key !== name));
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    const first = this.#pairs.findIndex(([key]) => key === name);
    const others = this.#pairs.filter(([key]) => key !== name);
    this.#replace(
      others.toSpliced(first < 0 ? others.length : first, 0, [String(name), String(value)]),
    );
  }

  sort() {
    this.#replace(this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b)));
  }

  /** @param {string} name */
  getAll(name) {
    return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.get(name) !== null;
  }

  /** @param {(value: string, name: string, all: this) => void} visit */
  forEach(visit) {
    this.#pairs.forEach(([name, value]) => visit(value, name, this));
  }

  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  entries() {
    return this.#pairs.values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get size() {
    return this.#pairs.length;
  }

  toString() {
    return this.#pairs.map((pair) => pair.map((text) => escape(text)).join('=')).join('&');
  }
}

export class URL {
  /**
   * @param {unknown} url
   * @param {unknown} [base]
   */
  constructor(url, base) {
    const href = join(String(url), base === undefined ? undefined : String(base));
    if (href === undefined) throw new TypeError('Invalid URL');
    this.href = href;
  }

  static {
    for (const name of 'origin protocol username password host hostname port pathname search hash'.split(
      ' ',
    )) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return part(this.href, name);
        },
        set(value) {
          this.href = withPart(this.href, name, value) ?? this.href;
        },
      });
    }
  }

  get searchParams() {
    return new URLSearchParams(part(this.href, 'search'), (query) =>
      Reflect.set(this, 'search', query),
    );
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}
