// Opens each page that is given in the Chromium on PATH, saves screenshots beside it, and prints
// [{charts, height, faults}] as JSON.
const { execSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const VIEWS = {
  light: { colorScheme: "light", width: 1200 },
  "dark-phone": { colorScheme: "dark", width: 390 },
};

// Runs in the page. Axes and text are grey, so a coloured pixel in the plot area is data.
function inspect() {
  const faults = [];
  for (const canvas of document.querySelectorAll("canvas")) {
    const chart = Chart.getChart(canvas);
    const { left, top, width, height } = chart.chartArea;
    const pixels = canvas.getContext("2d").getImageData(left, top, width + 2, height + 2).data;
    const isDrawn = pixels.some((red, at) => at % 4 === 0 && pixels[at + 3] > 200 && Math.abs(red - pixels[at + 2]) > 30);
    if (!isDrawn) faults.push(`${canvas.ariaLabel} is blank`);
    if (width < 100) faults.push(`${canvas.ariaLabel} is only ${width}px wide`);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("img")) faults.push("a name became an element");
  return faults;
}

// Runs in the page. A whisker that is stretched past its axis must lose one stroke: its cap.
function keepsCapPastAxis() {
  const chart = Chart.getChart(document.querySelector("canvas"));
  const dot = chart.data.datasets[0].dots.find((dot) => dot.whisker);
  if (!dot) return false;
  const strokesWith = (high) => {
    let strokes = 0;
    chart.ctx.lineTo = () => strokes++;
    dot.whisker[1] = high;
    chart.draw();
    return strokes;
  };
  return strokesWith(dot.y) - strokesWith(1e15) !== 1;
}

async function visit(browser, file) {
  const [page, url, faults] = [await browser.newPage(), pathToFileURL(file).href, []];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url() !== url && faults.push(`asked for ${request.url()}`));
  await page.goto(url);
  const height = await page.evaluate(() => document.documentElement.scrollHeight);
  // As for printing, everything is unfolded and drawn.
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  // The image and the JUnit file beside the page must be well-formed XML.
  for (const extension of ["svg", "xml"]) {
    const isBroken = (xml) => new DOMParser().parseFromString(xml, "application/xml").querySelector("parsererror, img, script") !== null;
    if (await page.evaluate(isBroken, readFileSync(file.replace(/html$/, extension), "utf8"))) faults.push(`bad ${extension}`);
  }
  for (const [name, { colorScheme, width }] of Object.entries(VIEWS)) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    await page.waitForFunction(() =>
      Object.values(Chart.instances).every((chart) => Math.abs(chart.width - chart.canvas.parentNode.clientWidth) < 2),
    );
    await page.screenshot({ path: file.replace(/html$/, `${name}.png`), fullPage: true });
    faults.push(...(await page.evaluate(inspect)).map((fault) => `${name}: ${fault}`));
  }
  await page.locator("canvas").first().hover();
  await page.waitForFunction(() => /\d/.test(Chart.getChart(document.querySelector("canvas")).tooltip.body?.[0].lines[0] ?? ""));
  if (await page.evaluate(keepsCapPastAxis)) faults.push("a whisker that is cut off has a cap");
  const charts = await page.locator("canvas").count();
  await page.close();
  return { charts, height, faults };
}

(async () => {
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  try {
    const results = [];
    for (const file of process.argv.slice(2)) results.push(await visit(browser, file));
    console.log(JSON.stringify(results));
  } finally {
    await browser.close();
  }
})();
