// Draws each figure from the JSON beside its canvas. src/render/chart/mod.rs defines that JSON, and
// words every figure, so this file formats nothing but the ticks of axes.
"use strict";

const SHAPES = ["circle", "rect", "triangle", "rectRot"];
const DASHES = [[], [7, 4], [2, 3], [9, 3, 2, 3]];
const MOST_MARKERS = 40;
const MOST_IN_LEGEND = 16;
const LONGEST_NAME = 44;
const DRAWN_AT_ONCE = 40;
// A tick every so many seconds reads well on a clock.
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400];

const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;
const shortened = (name, most) => (name.length > most ? `${name.slice(0, most / 2 - 1)}…${name.slice(-most / 2)}` : name);

function theme() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(name).trim();
  return { ink: read("--ink"), faint: read("--faint"), rule: read("--rule"), series: read("--series").split(" ") };
}

function ticksAt(valuesOf) {
  return (scale) => {
    scale.ticks = valuesOf(scale).map((value) => ({ value }));
  };
}

// 1, 2 and 5 times the powers of ten, or over a wide range the powers alone.
function logTicks({ min, max }) {
  const values = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; power++) {
    values.push(...(max / min > 150 ? [1] : [1, 2, 5]).map((step) => step * 10 ** power));
  }
  return values.filter((value) => value >= min && value <= max);
}

// Whether levels go more like 100, 200, 300 than like 10, 100, 1000.
function isNearerEven(levels) {
  const [first, middle, last] = [levels[0], levels[levels.length >> 1], levels.at(-1)];
  const share = (levels.length >> 1) / (levels.length - 1);
  const offBy = (scaled) => Math.abs((scaled(middle) - scaled(first)) / (scaled(last) - scaled(first)) - share);
  return levels.length > 2 && offBy(Number) < offBy(Math.log);
}

// Those whose labels have room on a log axis.
function spacedOut(levels) {
  const gap = (levels.at(-1) / levels[0]) ** (1 / 9);
  return levels.reduce((kept, level) => (level < kept.at(-1) * gap ? kept : [...kept, level]), []);
}

function scaleOf(axis, values, colours) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const scale = {
    type: "linear",
    title: { display: true, text: axis.title },
    grid: { color: colours.rule },
    border: { display: false },
    ticks: { callback: (value) => number(value), maxRotation: 0, autoSkipPadding: 12 },
  };
  const logarithmic = (valuesOf) => ({ ...scale, type: "logarithmic", afterBuildTicks: ticksAt(valuesOf) });
  switch (axis.scale) {
    case "log":
      scale.title.text += ", log scale";
      return { ...logarithmic(logTicks), min: least / 1.3, max: most * 1.3 };
    case "levels": {
      const levels = [...new Set(values)].sort((a, b) => a - b);
      if (isNearerEven(levels)) return { ...scale, min: 0, max: most * 1.03, ticks: { ...scale.ticks, includeBounds: false } };
      return { ...logarithmic(() => spacedOut(levels)), min: least / 1.1, max: most * 1.1 };
    }
    case "percentile":
      scale.ticks.callback = (value) => `${+(100 - 100 / value).toFixed(8)}%`;
      return { ...logarithmic(() => [1, 2, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].filter((x) => x <= most)), min: 1, max: Math.max(most, 2) };
    case "time": {
      const step = most < 2 ? undefined : TIME_STEPS.find((step) => most / step <= 8);
      const [unit, name] = most > 8 * 1800 ? [3600, "h"] : most > 8 * 30 ? [60, "min"] : [1, "s"];
      scale.title.text += ` (${name})`;
      Object.assign(scale.ticks, { stepSize: step, includeBounds: false, callback: (value) => number(value / unit) });
      return { ...scale, min: 0, max: most };
    }
    default:
      scale.ticks.maxTicksLimit = 7;
      return { ...scale, min: 0, suggestedMax: most * 1.05 || 1 };
  }
}

// Whiskers for intervals, rings for marked points, and the figure at the end of each bar.
function annotations(isBars, colours) {
  function whisker(pen, scale, element, { low, high }) {
    const place = (along, across) => (isBars ? [along, element.y + across] : [element.x + across, along]);
    const within = (value) => Math.min(Math.max(value, scale.min), scale.max);
    const ends = [low, high].map((value) => scale.getPixelForValue(within(value)));
    pen.moveTo(...place(ends[0], 0));
    pen.lineTo(...place(ends[1], 0));
    // A cap where the axis cuts a whisker off would claim a narrower interval.
    for (const end of ends.filter((_, side) => within([low, high][side]) === [low, high][side])) {
      pen.moveTo(...place(end, -4));
      pen.lineTo(...place(end, 4));
    }
    return ends[1];
  }
  function annotate({ ctx: pen, scales }, dataset, element, dot) {
    pen.strokeStyle = isBars ? colours.ink : dataset.borderColor;
    pen.beginPath();
    const end = dot.high === undefined ? element.x : whisker(pen, isBars ? scales.x : scales.y, element, dot);
    if (dot.marked) {
      pen.moveTo(element.x + 9, element.y);
      pen.arc(element.x, element.y, 9, 0, 2 * Math.PI);
    }
    pen.stroke();
    if (isBars) pen.fillText(dot.text, (dot.y === null ? scales.x.left : end) + 6, element.y);
  }
  return {
    id: "annotations",
    afterDatasetDraw(chart, { index, meta }) {
      const dataset = chart.data.datasets[index];
      chart.ctx.save();
      Object.assign(chart.ctx, { lineWidth: 1.5, fillStyle: colours.ink, textBaseline: "middle", font: `12px ${Chart.defaults.font.family}` });
      dataset.dots.forEach((dot, at) => (isBars || dot.y !== null) && annotate(chart, dataset, meta.data[at], dot));
      chart.ctx.restore();
    },
  };
}

const colourOf = (series, colours) => colours.series[series.colour % colours.series.length];
const heights = (dots) => dots.filter((dot) => dot.y !== null).map((dot) => dot.y);
// A wide interval may stretch the axis, but not flatten the curves.
const reach = (dots) => heights(dots).concat(dots.filter((dot) => dot.high).map((dot) => Math.min(dot.high, dot.y * 1.5)));

function lines(spec, colours) {
  const dots = spec.series.flatMap((series) => series.dots);
  const datasets = spec.series.map((series) => {
    const isAlone = (at) => [at - 1, at + 1].every((near) => (series.dots[near]?.y ?? null) === null);
    const hasMarkers = series.dots.length <= MOST_MARKERS && spec.x.scale !== "percentile";
    return {
      label: shortened(series.name, LONGEST_NAME),
      dots: series.dots,
      data: series.dots.map(({ x, y }) => ({ x, y })),
      borderColor: colourOf(series, colours),
      backgroundColor: colourOf(series, colours),
      borderWidth: series.dots.length > 200 ? 1.25 : 2,
      borderDash: DASHES[series.dash % DASHES.length],
      pointStyle: SHAPES[series.colour % SHAPES.length],
      pointRadius: hasMarkers ? 3.5 : ({ dataIndex }) => (isAlone(dataIndex) ? 2 : 0),
      pointHoverRadius: 6,
      clip: false,
    };
  });
  const legend = {
    display: datasets.length <= MOST_IN_LEGEND,
    position: "bottom",
    labels: { usePointStyle: !spec.series.some((series) => series.dash), boxHeight: 7, boxWidth: 24 },
  };
  if (!legend.labels.usePointStyle) legend.labels.boxHeight = 0;
  const scales = { x: scaleOf(spec.x, dots.map((dot) => dot.x), colours), y: scaleOf(spec.y, reach(dots), colours) };
  const options = { scales, layout: { padding: { top: 10, right: 10 } }, interaction: { mode: "nearest", intersect: false } };
  return { type: "line", data: { datasets }, options, legend };
}

function bars(spec, colours) {
  const dots = spec.series.map((series) => series.dots[0]);
  const backgroundColor = spec.series.map((series) => colourOf(series, colours));
  const data = {
    labels: spec.series.map((series) => series.name),
    datasets: [{ dots, data: dots.map((dot) => dot.y), backgroundColor, maxBarThickness: 22 }],
  };
  // Chart.js gives the names at most half of the width, and cuts off the rest.
  function callback(index) {
    return shortened(data.labels[index], this.chart.width / 18);
  }
  const options = {
    indexAxis: "y",
    scales: { x: scaleOf(spec.y, reach(dots), colours), y: { grid: { display: false }, ticks: { autoSkip: false, callback } } },
    layout: { padding: { right: 6.5 * Math.max(...dots.map((dot) => dot.text.length)) } },
    interaction: { mode: "nearest", axis: "y", intersect: false },
  };
  return { type: "bar", data, options, legend: { display: false } };
}

function draw(canvas) {
  const spec = JSON.parse(canvas.closest("figure").querySelector("script").textContent);
  const [colours, isBars] = [theme(), spec.x === null];
  const { legend, options, ...config } = (isBars ? bars : lines)(spec, colours);
  const dotOf = (item) => item.dataset.dots[item.dataIndex];
  const callbacks = {
    title: ([item]) => dotOf(item).place,
    label: (item) => `${spec.series[isBars ? item.dataIndex : item.datasetIndex].name}: ${dotOf(item).text}`,
  };
  if (isBars) canvas.parentNode.style.height = `${60 + 30 * spec.series.length}px`;
  Chart.getChart(canvas)?.destroy();
  Chart.defaults.color = colours.faint;
  new Chart(canvas, {
    ...config,
    options: { ...options, animation: false, maintainAspectRatio: false, plugins: { legend, tooltip: { callbacks, boxPadding: 4 } } },
    plugins: [annotations(isBars, colours)],
  });
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
const canvases = [...document.querySelectorAll("canvas")];
const drawOnce = (canvas) => Chart.getChart(canvas) || draw(canvas);
const redraw = () => canvases.filter((canvas) => Chart.getChart(canvas)).forEach(draw);

// A study of many cases has hundreds of charts. Those far down wait until they are near.
const nearby = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawOnce(entry.target)),
  { rootMargin: "1000px" },
);
canvases.forEach((canvas, index) => (index < DRAWN_AT_ONCE ? draw(canvas) : nearby.observe(canvas)));

// A canvas keeps the colours that it was drawn in, and paper is always light.
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  canvases.forEach(drawOnce);
});
