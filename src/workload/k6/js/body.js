// Objects as the bodies of requests: forms, and multipart forms.

const { escapeField, concatenate } = import.meta;

export class FileData {
  /**
   * @param {Binary} data
   * @param {string} filename
   * @param {string} type
   */
  constructor(data, filename = String(Date.now() * 1e6), type = 'application/octet-stream') {
    this.data = data;
    this.filename = filename;
    this.content_type = type;
  }
}

/**
 * A value as Go prints it, which is what k6 sends.
 * @param {any} value
 * @returns {string}
 */
function printed(value) {
  if (value == null) return '<nil>';
  if (typeof value !== 'object') return String(value);
  if (Array.isArray(value)) return `[${value.map(printed).join(' ')}]`;
  const keys = Object.keys(value).sort();
  return `map[${keys.map((key) => `${key}:${printed(value[key])}`).join(' ')}]`;
}

/** @param {Record<string, unknown>} fields */
export function form(fields) {
  /** @param {string} name */
  const pairs = (name) =>
    [fields[name]].flat().map((value) => `${escapeField(name)}=${escapeField(printed(value))}`);
  return Object.keys(fields).sort().flatMap(pairs).join('&');
}

export const newBoundary = () => new Uint8Array(30).map(() => Math.random() * 256).toHex();

/**
 * @param {[name: string, value: any][]} fields A value with `data` is a file.
 * @param {string} boundary
 */
export function multipart(fields, boundary) {
  /** @param {string} text */
  const quoted = (text) =>
    `"${String(text)
      .replace(/["\\]/g, '\\$&')
      .replace(/[\r\n]/g, encodeURIComponent)}"`;
  const parts = fields.flatMap(([name, value]) => {
    let head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (value?.data === undefined) return `${head}\r\n\r\n${printed(value)}\r\n`;
    if (value.filename) head += `; filename=${quoted(value.filename)}`;
    return [
      `${head}\r\nContent-Type: ${value.content_type ?? 'application/octet-stream'}\r\n\r\n`,
      value.data,
      '\r\n',
    ];
  });
  return concatenate([...parts, `--${boundary}--\r\n`]);
}

/**
 * The body and its type, unless it is a value that cannot be sent.
 * @param {any} fields
 */
export function encode(fields) {
  if (fields instanceof ArrayBuffer) return [fields, undefined];
  if (fields instanceof Uint8Array) return [fields.slice().buffer, undefined];
  if (typeof fields !== 'object' || Array.isArray(fields) || ArrayBuffer.isView(fields)) return;
  if (!Object.values(fields).some((value) => value instanceof FileData)) {
    return [form(fields), 'application/x-www-form-urlencoded'];
  }
  const boundary = newBoundary();
  return [multipart(Object.entries(fields), boundary), `multipart/form-data; boundary=${boundary}`];
}
