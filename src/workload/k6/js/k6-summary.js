// jslib's k6-summary

import { checkLines, mark, metricLines, sorted } from './figures.js';

/** @import { Group, Metric, Style } from './figures.js' */
/** @typedef {{ metrics: Record<string, Metric>, root_group: Group, options: Record<string, any> }} Data */

/** @type {(group: Group, style: Style) => string[]} */
function groupLines(group, style) {
  const checks = group.checks.flatMap((check) => checkLines(check, style));
  const inner = group.groups.flatMap((it) => [
    `█ ${it.name}`,
    '',
    ...groupLines(it, style).map((line) => `  ${line}`),
  ]);
  return [...checks, ...(checks.length > 0 ? [''] : []), ...inner];
}

/** @type {(data: Data, options?: Record<string, any>) => string} */
export function textSummary(data, options) {
  const {
    indent = ' ',
    enableColors = true,
    summaryTimeUnit,
    summaryTrendStats,
  } = { ...data.options, ...options };
  const style = {
    trendStats: summaryTrendStats,
    timeUnit: summaryTimeUnit,
    colors: enableColors && !data.options.noColor,
  };
  const metrics = [...metricLines(sorted(data.metrics), style)].map(([name, line]) => {
    const verdicts = Object.values(data.metrics[name].thresholds ?? {});
    return `  ${
      verdicts.length > 0
        ? mark(
            verdicts.every(({ ok }) => ok),
            style,
          )
        : ' '
    } ${line}`;
  });
  const lines = [...groupLines(data.root_group, style).map((line) => `    ${line}`), ...metrics];
  return lines.map((line) => (indent + line).trimEnd()).join('\n');
}

/**
 * A test case for each threshold.
 * @type {(data: Data, options?: { name?: string, classname?: string }) => string}
 */
export function jUnit(data, { name = 'k6 thresholds', classname = 'Unnamed folder' } = {}) {
  /** @param {string} text */
  const escaped = (text) => text.replace(/[<>&"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const cases = Object.entries(data.metrics).flatMap(([metric, { thresholds }]) =>
    Object.entries(thresholds ?? {}).map(([source, { ok }]) => ({
      title: escaped(`${metric} - ${source}`),
      ok,
    })),
  );
  const counts = `tests="${cases.length}" failures="${cases.filter(({ ok }) => !ok).length}"`;
  const body = cases.map(({ title, ok }) => {
    return `<testcase name="${title}" classname="${escaped(classname)}">${ok ? '' : '<failure message="failed" />'}</testcase>\n`;
  });
  return `<?xml version="1.0"?>\n<testsuites ${counts}>\n<testsuite name="${escaped(name)}" ${counts}>\n${body.join('')}</testsuite>\n</testsuites>\n`;
}
