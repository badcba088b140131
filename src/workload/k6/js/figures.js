// A metric's figures as k6's summaries write them.

/**
 * @typedef {object} Metric
 * @property {string} type
 * @property {string} contains
 * @property {Record<string, number>} values
 * @property {Record<string, { ok: boolean }>} [thresholds]
 *
 * @typedef {{ name: string, passes: number, fails: number }} Check
 * @typedef {{ name: string, path: string, id: string, groups: Group[], checks: Check[] }} Group
 * @typedef {{ trendStats: string[], timeUnit: string, colors: boolean }} Style
 */

/** @type {Record<string, [suffix: string, perMillisecond: number]>} */
const UNITS = { s: ['s', 1e-3], ms: ['ms', 1], us: ['µs', 1e3] };

/** @param {number} value */
const twoPlaces = (value) => Math.trunc(value * 100 + 1e-7) / 100;

/** @type {(ms: number, unit: string) => string} */
function time(ms, unit) {
  if (UNITS[unit]) return (ms * UNITS[unit][1]).toFixed(2) + UNITS[unit][0];
  if (ms <= 0) return ms < 0 ? `-${time(-ms, unit)}` : '0s';
  if (ms < 1e-3) return `${Math.trunc(ms * 1e6)}ns`;
  if (ms < 1) return `${twoPlaces(ms * 1e3)}µs`;
  if (ms < 1e3) return `${twoPlaces(ms)}ms`;
  if (ms < 60e3) return `${twoPlaces(ms / 1e3)}s`;
  const [hours, minutes, seconds] = [ms / 3600e3, (ms / 60e3) % 60, (ms / 1e3) % 60].map(
    Math.trunc,
  );
  return `${hours ? `${hours}h` : ''}${minutes}m${seconds}s`;
}

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 10) return `${Math.round(bytes)} B`;
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), 4);
  const scaled = bytes / 1000 ** power;
  return `${scaled.toFixed(scaled < 9.95 ? 1 : 0)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

/** @type {(value: number, metric: Metric, style: Style) => string} */
export function figure(value, metric, style) {
  if (metric.type === 'rate') return `${twoPlaces(value * 100).toFixed(2)}%`;
  if (metric.contains === 'time') return time(value, style.timeUnit);
  return metric.contains === 'data' ? size(value) : String(Number(value.toFixed(6)));
}

/** @type {(text: string, ok: boolean, style: Style) => string} */
export const coloured = (text, ok, style) =>
  style.colors ? `\x1b[${ok ? 32 : 31}m${text}\x1b[0m` : text;

/** @type {(ok: boolean, style: Style) => string} */
export const mark = (ok, style) => coloured(ok ? '✓' : '✗', ok, style);

/** @type {(metric: Metric, style: Style) => string[]} */
function cells(metric, style) {
  const { type, values } = metric;
  /** @param {string} name */
  const shown = (name) => figure(values[name] ?? 0, metric, style);
  if (type === 'trend')
    return style.trendStats.map((it) => `${it}=${it === 'count' ? values.count : shown(it)}`);
  if (type === 'counter') return [shown('count'), `${shown('rate')}/s`];
  if (type === 'gauge') return [shown('value'), `min=${shown('min')}`, `max=${shown('max')}`];
  return [shown('rate'), `${values.passes} out of ${values.passes + values.fails}`];
}

/**
 * A line for each metric, by its name, with their columns aligned. A part follows its whole.
 * @type {(metrics: Record<string, Metric>, style: Style) => Map<string, string>}
 */
export function metricLines(metrics, style) {
  const rows = Object.entries(metrics).map(([name, metric]) => ({
    name,
    label: name.replace(/^[^{]*\{(.*)\}$/, '  { $1 }'),
    isTrend: metric.type === 'trend',
    cells: cells(metric, style),
  }));
  const labelWidth = Math.max(...rows.map(({ label }) => label.length)) + 3;
  /** @type {number[][]} */
  const widths = [[], []];
  for (const { isTrend, cells } of rows) {
    cells.forEach(
      (cell, at) => (widths[+isTrend][at] = Math.max(widths[+isTrend][at] ?? 0, cell.length)),
    );
  }
  return new Map(
    rows.map(({ name, label, isTrend, cells }) => {
      const padded = cells.map((cell, at) => cell.padEnd(widths[+isTrend][at]));
      return [name, `${label.padEnd(labelWidth, '.')}: ${padded.join(' ').trimEnd()}`];
    }),
  );
}

/** @param {Record<string, Metric>} metrics */
export function sorted(metrics) {
  /** @param {string} name */
  const key = (name) => name.replace('{', '\0');
  return Object.fromEntries(Object.entries(metrics).sort(([a], [b]) => (key(a) < key(b) ? -1 : 1)));
}

/** @type {(check: Check, style: Style) => string[]} */
export function checkLines({ name, passes, fails }, style) {
  if (fails === 0) return [coloured(`✓ ${name}`, true, style)];
  const share = Math.floor((100 * passes) / (passes + fails));
  return [`✗ ${name}`, `  ↳  ${share}% — ✓ ${passes} / ✗ ${fails}`].map((line) =>
    coloured(line, false, style),
  );
}
