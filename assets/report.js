// Draws each figure from the JSON beside its canvas. src/render/chart works out every range, tick,
// colour and word, for this file and for SVG alike.
"use strict";

const DRAWN_AT_ONCE = 40;
const dark = matchMedia("screen and (prefers-color-scheme: dark)");
const colourOf = (series) => (dark.matches ? series.look.dark : series.look.light);

function theme() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(name).trim();
  return { ink: read("--ink"), faint: read("--faint"), rule: read("--rule") };
}

function scaleOf({ title, is_log, min, max, ticks }, colours) {
  const labels = new Map(ticks);
  return {
    type: is_log ? "logarithmic" : "linear",
    min,
    max,
    title: { display: true, text: title },
    grid: { color: colours.rule },
    border: { display: false },
    afterBuildTicks: (scale) => (scale.ticks = ticks.map(([value]) => ({ value }))),
    ticks: { callback: (value) => labels.get(value), maxRotation: 0, autoSkipPadding: 6 },
  };
}

// Whiskers for intervals, rings for marked points, and the figure at the end of each bar.
function annotations(spec, colours) {
  const isBars = spec.x === null;
  function whisker({ ctx: pen, scales }, element, ends) {
    const [scale, cap] = isBars ? [scales.x, 4] : [scales.y, spec.cap * scales.x.width];
    const place = (along, across) => (isBars ? [along, element.y + across] : [element.x + across, along]);
    const [low, high] = ends.map((end) => scale.getPixelForValue(Math.min(end, scale.max)));
    pen.moveTo(...place(low, 0));
    pen.lineTo(...place(high, 0));
    for (const end of ends[1] > scale.max ? [low] : [low, high]) {
      pen.moveTo(...place(end, -cap));
      pen.lineTo(...place(end, cap));
    }
    return high;
  }
  function annotate(chart, dataset, element, dot) {
    const pen = chart.ctx;
    pen.strokeStyle = isBars ? colours.ink : dataset.borderColor;
    pen.beginPath();
    const end = dot.whisker ? whisker(chart, element, dot.whisker) : element.x;
    if (dot.marked) {
      pen.moveTo(element.x + 9, element.y);
      pen.arc(element.x, element.y, 9, 0, 2 * Math.PI);
    }
    pen.stroke();
    if (isBars) pen.fillText(dot.text, (dot.y === null ? chart.scales.x.left : end) + 6, element.y);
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

function lines(spec, colours) {
  const datasets = spec.series.map((series) => {
    const isAlone = (at) => [at - 1, at + 1].every((near) => (series.dots[near]?.y ?? null) === null);
    return {
      label: series.label,
      dots: series.dots,
      data: series.dots.map(({ x, y }) => ({ x, y })),
      borderColor: colourOf(series),
      backgroundColor: colourOf(series),
      borderWidth: series.dots.length > 200 ? 1.25 : 2,
      borderDash: series.look.dashes,
      pointStyle: series.look.marker,
      pointRadius: ({ dataIndex }) => (series.has_markers || isAlone(dataIndex) ? 3.5 : 0),
      pointHoverRadius: 6,
      clip: false,
    };
  });
  const usePointStyle = spec.series.every((series) => series.look.dashes.length === 0);
  const labels = { usePointStyle, boxHeight: usePointStyle ? 7 : 0, boxWidth: usePointStyle ? 7 : 24 };
  const scales = { x: scaleOf(spec.x, colours), y: scaleOf(spec.y, colours) };
  const options = { scales, layout: { padding: { top: 10, right: 10 } }, interaction: { mode: "nearest", intersect: false } };
  return { type: "line", data: { datasets }, options, legend: { display: spec.has_legend, position: "bottom", labels } };
}

function bars(spec, colours) {
  const dots = spec.series.map((series) => series.dots[0]);
  const data = {
    labels: spec.series.map((series) => series.label),
    datasets: [{ dots, data: dots.map((dot) => dot.y), backgroundColor: spec.series.map(colourOf), maxBarThickness: 18 }],
  };
  const options = {
    indexAxis: "y",
    scales: { x: scaleOf(spec.y, colours), y: { grid: { display: false }, ticks: { autoSkip: false, color: colours.ink } } },
    layout: { padding: { right: 7 * Math.max(...dots.map((dot) => dot.text.length)) } },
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
  // Past the first few series, a legend takes a line for about every two.
  const legendLines = spec.has_legend ? Math.max(0, spec.series.length / 2 - 3) : 0;
  canvas.parentNode.style.height = `${isBars ? 56 + 25 * spec.series.length : 280 + 20 * legendLines}px`;
  Chart.getChart(canvas)?.destroy();
  Chart.defaults.color = colours.faint;
  new Chart(canvas, {
    ...config,
    options: { ...options, animation: false, maintainAspectRatio: false, plugins: { legend, tooltip: { callbacks, boxPadding: 4 } } },
    plugins: [annotations(spec, colours)],
  });
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
const canvases = [...document.querySelectorAll("canvas")];
const drawOnce = (canvas) => Chart.getChart(canvas) || draw(canvas);
const redraw = () => canvases.filter((canvas) => Chart.getChart(canvas)).forEach(draw);

// A study of many cases has hundreds of charts. Those that are folded or far down wait until they are near.
const nearby = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawOnce(entry.target)),
  { rootMargin: "1000px" },
);
canvases.forEach((canvas) => nearby.observe(canvas));
canvases.filter((canvas) => !canvas.closest("details")).slice(0, DRAWN_AT_ONCE).forEach(draw);

// A canvas keeps the colours that it was drawn in, and paper is always light.
dark.addEventListener("change", redraw);
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  canvases.forEach(drawOnce);
});
