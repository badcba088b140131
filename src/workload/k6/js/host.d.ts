// The Rust functions of `../api`. Each module finds its own in `import.meta`.

type Binary = string | ArrayBuffer;
type Tags = Record<string, unknown> | null | undefined;
/** A Rust value that JavaScript cannot look into. */
type Handle = { readonly handle: unique symbol };

/** How a request ended. The times are in milliseconds. */
type Outcome = [
  status: number,
  body: Binary | null,
  details: Handle | undefined,
  waiting: number,
  receiving: number,
  blocked: number,
  connecting: number,
  handshaking: number,
  errorCode: number | undefined,
  error: string | undefined,
];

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
  finished(until: number): [id: number, outcome: Outcome] | undefined;

  // k6.js
  pause(seconds: number): void;
  seed(seed: number): void;
  checked(name: string, passed: boolean, tags: Tags): void;
  inGroup<T>(name: string, body: () => T): T;

  // http.js
  limits: [batch: number, batchPerHost: number];
  throws: boolean;
  /** Gives the outcome if it waits, or else an id. Text says why the request cannot be made. */
  send(
    method: string,
    url: string,
    body: Binary | undefined,
    contentType: string | undefined,
    params: unknown,
    waits: boolean,
  ): Outcome | number | string;
  warn(method: string, url: string, why: string): void;
  jar(isNew: boolean): Handle;
  cookies(jar: Handle, url: string, setCookie: string | undefined): string;
  statuses(ranges: number[][]): Handle;
  expect(statuses: Handle | null): void;

  // body.js
  escapeField(text: string): string;
  concatenate(parts: Binary[]): ArrayBuffer;

  // response.js and details.js
  reason(status: number): string | undefined;
  details(details: Handle): string;
  text(bytes: Binary): string;

  // metrics.js
  declare(name: string, kind: string, isTime: boolean): number;
  add(metric: number, value: number, tags: Tags): void;
  reject(name: string): void;

  // execution.js
  abort(message: string): never;
  markFailed(message: string): void;
  options(): string;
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
  parse(html: string): Handle;
  ask(page: Handle, node: number, question: string, selector: string): any;

  // url.js
  join(url: string, base: string | undefined): string | undefined;
  part(href: string, name: string): string;
  withPart(href: string, name: string, value: unknown): string | undefined;
  parseQuery(query: string): string[][];
  escape(text: string): string;
}
