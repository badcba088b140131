// The Rust functions of `../api`. Each module finds its own in `import.meta`.

type Binary = string | ArrayBuffer;
type Tags = Record<string, unknown> | null | undefined;
/** A Rust value that JavaScript cannot look into. */
type Handle = { readonly handle: unique symbol };

/** A response. Rust makes it, and `http.js` gives it most of its properties. */
type Reply = {
  status: number;
  body: Binary | null;
  error: string;
  timings: object;
  __details?: any;
};
type Send = (url: unknown, bodyOrParams?: unknown, params?: unknown) => Reply;

interface ImportMeta {
  /** Imports one of these modules when it is first needed, so that other users do not hold it. */
  load(name: string): any;

  // globals.js and crypto.js
  log(level: string, text: string): void;
  random(): number;
  randomBytes(count: number): ArrayBuffer;
  digest(algorithm: string, key: Binary | undefined, parts: Binary[]): ArrayBuffer;

  // events.js
  now(): number;
  /** Waits for a request in the background to end, at most until this reading of `now`. */
  finished(until: number): [id: number, reply: Reply] | undefined;

  // k6.js
  sleep(seconds: number): void;
  randomSeed(seed: number): void;
  check(value: unknown, conditions: Record<string, unknown>, tags?: Tags): boolean;
  inGroup<T>(name: string, body: () => T): T;

  // http.js
  /** The prototype of every response. */
  responses: object;
  timings(reply: Reply): object;
  request(method: string, url: unknown, body?: unknown, params?: unknown): Reply;
  get: Send;
  head: Send;
  post: Send;
  put: Send;
  patch: Send;
  del: Send;
  options: Send;
  setResponseCallback(statuses?: Handle | null): void;

  // requests.js
  limits: [batch: number, batchPerHost: number];
  throws: boolean;
  /** Gives the id of a request in the background, or the response if it cannot be made. */
  start(method: string, url: unknown, body: unknown, params: unknown): Reply | number;
  jar(isNew: boolean): Handle;
  cookies(jar: Handle, url: string, setCookie: string | undefined): string;
  statuses(ranges: number[][]): Handle;

  // body.js
  escapeField(text: string): string;
  concatenate(parts: Binary[]): ArrayBuffer;

  // details.js
  reason(status: number): string | undefined;
  details(reply: Reply): string;

  // metrics.js
  declare(name: string, kind: string, isTime: boolean): number;
  add(metric: number, value: number, tags: Tags): void;
  reject(name: string): void;

  // execution.js
  abort(message: string): never;
  markFailed(message: string): void;
  testOptions(): string;
  tags(): string;
  setTag(name: string, value: unknown): void;
  figure(name: string): unknown;

  // data.js and encoding.js
  share(name: string, make: () => unknown[]): [length: number, element: (at: number) => unknown];
  encode(bytes: Binary, variant: string): string;
  decode(text: string, variant: string, asText: boolean): Binary;

  // k6-utils.js
  milliseconds(duration: unknown): number;

  // html.js
  parse(html: Binary): Handle;
  ask(page: Handle, node: number, question: string, selector: string): any;

  // url.js
  join(url: string, base: string | undefined): string | undefined;
  part(href: string, name: string): string;
  withPart(href: string, name: string, value: unknown): string | undefined;
  parseQuery(query: string): string[][];
  escape(text: string): string;
}
