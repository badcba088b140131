// The end-of-test summary: the data of `handleSummary`, the text, and `--summary-export`.

import { md5 } from './crypto.js';
import { checkLines, figure, mark, metricLines, sorted } from './figures.js';
import { textSummary } from './k6-summary.js';

/** @import { Check, Group, Metric, Style } from './figures.js' */
/**
 * @typedef {{ mode: string, colors: boolean, stdoutIsTerminal: boolean, stderrIsTerminal: boolean }} Settings
 *
 * @typedef {object} Input
 * @property {Record<string, Metric>} metrics
 * @property {(Check & { group: string })[]} checks
 * @property {{ series: string, source: string, figure: number, ok: boolean }[]} thresholds
 * @property {[written: string, series: string][]} maskedNames
 * @property {string[]} trendStats
 * @property {string} timeUnit
 * @property {number} durationMs
 * @property {Settings} settings
 */

/** The first section that a metric fits is its own. */
const SECTIONS = {
  HTTP: /^http_req(s|_(duration|failed|blocked|connecting|tls_handshaking|sending|waiting|receiving))(\{|$)/,
  EXECUTION: /^(vus|vus_max|iterations|iteration_duration|dropped_iterations)(\{|$)/,
  NETWORK: /^data_(sent|received)$/,
  CUSTOM: /^(?!(checks|group_duration)(\{|$))/,
};
const ONLY_IN_FULL =
  /^http_req_(blocked|connecting|tls_handshaking|sending|waiting|receiving)(\{|$)/;

/** @param {Input['checks']} checks */
function groupTree(checks) {
  /** @type {(name: string, path: string) => Group} */
  const newGroup = (name, path) => ({
    name,
    path,
    id: String(md5(path, 'hex')),
    groups: [],
    checks: [],
  });
  const root = newGroup('', '');
  for (const { group, ...check } of checks) {
    let owner = root;
    for (const name of group.split('::').slice(1)) {
      const known = owner.groups.find((it) => it.name === name);
      owner =
        known ?? owner.groups[owner.groups.push(newGroup(name, `${owner.path}::${name}`)) - 1];
    }
    const path = `${group}::${check.name}`;
    owner.checks.push(Object.assign(check, { path, id: md5(path, 'hex') }));
  }
  return root;
}

/** @type {(input: Input, style: Style) => string[]} */
function thresholdLines({ thresholds, metrics }, style) {
  return [...Map.groupBy(thresholds, ({ series }) => series)].flatMap(([series, all]) => {
    const lines = all.map((it) => {
      const name = it.source.split(/[<>=!]/)[0].trim();
      return `${mark(it.ok, style)} '${it.source}' ${name}=${figure(it.figure, metrics[series], style)}`;
    });
    return [series, ...lines, ''];
  });
}

/** @type {(input: Input, style: Style) => string[]} */
function checkSection({ checks, metrics, durationMs }, style) {
  if (checks.length === 0) return [];
  const { passes, fails } = metrics.checks.values;
  const count = passes + fails;
  /** @param {number} part */
  const share = (part) => ({
    type: 'rate',
    contains: 'default',
    values: { rate: part / count, passes: part, fails: count - part },
  });
  const total = {
    type: 'counter',
    contains: 'default',
    values: { count, rate: (1e3 * count) / durationMs },
  };
  const sums = metricLines(
    { checks_total: total, checks_succeeded: share(passes), checks_failed: share(fails) },
    style,
  );
  return [...sums.values(), '', ...checks.flatMap((check) => checkLines(check, style)), ''];
}

/** @type {(input: Input, style: Style) => string} */
function defaultText(input, style) {
  const shown = Object.entries(sorted(input.metrics)).filter(
    ([name]) => input.settings.mode === 'full' || !ONLY_IN_FULL.test(name),
  );
  /** @param {string} name */
  const sectionOf = (name) =>
    Object.entries(SECTIONS).find(([, pattern]) => pattern.test(name))?.[0];
  const lines = [
    ...metricLines(Object.fromEntries(shown.filter(([name]) => sectionOf(name))), style),
  ];
  const sections = ['CUSTOM', 'HTTP', 'EXECUTION', 'NETWORK'].flatMap((title) => {
    const own = lines.filter(([name]) => sectionOf(name) === title).map(([, line]) => line);
    return own.length > 0 ? [title, ...own, ''] : [];
  });
  /** @type {(title: string, body: string[]) => string[]} */
  const block = (title, body) =>
    body.length > 0 ? [`  █ ${title}`, '', ...body.map((line) => line && `    ${line}`), ''] : [];
  const results = [...checkSection(input, style), ...sections];
  return [
    '',
    ...block('THRESHOLDS', thresholdLines(input, style)),
    ...block('TOTAL RESULTS', results),
  ].join('\n');
}

/**
 * In this older shape, `true` marks a threshold that was crossed.
 * @type {(metrics: Record<string, Metric>, root: Group) => object}
 */
function exported(metrics, root) {
  /** @type {<T extends { name: string }>(items: T[], convert?: (item: T) => object) => object} */
  const byName = (items, convert) =>
    Object.fromEntries(items.map((it) => [it.name, convert?.(it) ?? it]));
  /** @type {(group: Group) => object} */
  const group = (it) => ({ ...it, groups: byName(it.groups, group), checks: byName(it.checks) });
  const entries = Object.entries(metrics).map(([name, { type, values, thresholds }]) => {
    const { rate, ...counts } = values;
    const crossed =
      thresholds &&
      Object.fromEntries(Object.entries(thresholds).map(([source, { ok }]) => [source, !ok]));
    return [
      name,
      { ...(type === 'rate' ? { ...counts, value: rate } : values), thresholds: crossed },
    ];
  });
  return { root_group: group(root), metrics: Object.fromEntries(entries) };
}

/**
 * The texts to write: those of `handleSummary` by their places if there are any, and k6's own.
 * @type {(script: Record<string, any>, setupData: unknown, input: Input) => Promise<object>}
 */
export async function summary(script, setupData, input) {
  const { metrics, trendStats, timeUnit, settings } = input;
  for (const { series, source, ok } of input.thresholds)
    (metrics[series].thresholds ??= {})[source] = { ok };
  // A script finds a series by the name that it wrote, which no list of the metrics shows.
  for (const [written, series] of input.maskedNames)
    Object.defineProperty(metrics, written, { value: metrics[series] });
  const data = {
    root_group: groupTree(input.checks),
    options: {
      summaryTrendStats: trendStats,
      summaryTimeUnit: timeUnit,
      noColor: !settings.colors,
    },
    state: {
      isStdOutTTY: settings.stdoutIsTerminal,
      isStdErrTTY: settings.stderrIsTerminal,
      testRunDurationMs: input.durationMs,
    },
    metrics,
  };
  // It may hold secrets, so a script that saves all of `data` does not save this.
  Object.defineProperty(data, 'setup_data', {
    value: setupData,
    writable: true,
    configurable: true,
  });
  return {
    text:
      settings.mode === 'legacy'
        ? `\n${textSummary(data)}\n\n`
        : defaultText(input, { trendStats, timeUnit, colors: settings.colors }),
    export: JSON.stringify(exported(metrics, data.root_group), null, 4),
    custom: (await script.handleSummary?.(data)) || undefined,
  };
}
