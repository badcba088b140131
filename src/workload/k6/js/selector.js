// The paths of `response.json`, as in GJSON: `a.1.id`, `a.#`, `a.#.id`, `a.#(id>1).name`, `a*`.

/** @type {Record<string, (a: any, b: any) => boolean>} */
const COMPARISONS = {
  '=': (a, b) => String(a) === String(b),
  '==': (a, b) => String(a) === String(b),
  '!=': (a, b) => String(a) !== String(b),
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '%': (a, b) => pattern(b).test(a),
  '!%': (a, b) => !pattern(b).test(a),
};

/** @param {string} text Only `*` and `?` are special in it. */
function pattern(text) {
  const source = text
    .replace(/[^\w*?]/g, '\\$&')
    .replaceAll('?', '.')
    .replaceAll('*', '.*');
  return new RegExp(`^${source}$`);
}

/** @type {(query: string) => (item: unknown) => boolean} */
function condition(query) {
  const [, path, sign, text] = query.match(/^\s*(.*?)\s*(==|!=|<=|>=|!%|[=<>%])\s*(.*?)\s*$/) ?? [
    query,
    query,
  ];
  return (item) => {
    const value = path ? select(item, path) : item;
    return (
      value !== undefined && (!sign || COMPARISONS[sign](value, text.replace(/^"(.*)"$/, '$1')))
    );
  };
}

/** @type {(value: any, parts: string[]) => unknown} */
function follow(value, parts) {
  if (parts.length === 0) return value;
  const [part, ...rest] = parts;
  if (part === '@this') return follow(value, rest);
  if (typeof value !== 'object' || value === null) return undefined;
  if (Array.isArray(value) && part.startsWith('#')) {
    if (part === '#' && rest.length === 0) return value.length;
    const [, query, all] = part.match(/^#[([](.*)[)\]](#?)$/) ?? [];
    if (query && !all) return follow(value.find(condition(query)), rest);
    const items = query ? value.filter(condition(query)) : value;
    return items.map((item) => follow(item, rest)).filter((item) => item !== undefined);
  }
  const isPattern = /(?<!\\)[*?]/.test(part);
  const key = isPattern
    ? Object.keys(value).find((it) => pattern(part).test(it))
    : part.replace(/\\(.)/g, '$1');
  return key !== undefined && Object.prototype.propertyIsEnumerable.call(value, key)
    ? follow(value[key], rest)
    : undefined;
}

/** @type {(value: any, path: string) => unknown} */
export function select(value, path) {
  return follow(value, path.match(/#\(.*?\)#?(?=[.|]|$)|(?:\\.|[^.|])+/g) ?? ['']);
}
