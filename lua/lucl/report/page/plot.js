// Chart.js, set up for quantities with units.
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = (index) =>
  [colour("accent"), colour("warm"), colour("best"), "#a05fd1", "#d4508b", "#2aa5b8"][index % 6];

function roundTicks(low, high) {
  const decades = Math.log10(high / low);
  const steps = decades > 2.4 ? [1] : decades > 1.1 ? [1, 2, 5] : [1, 2, 3, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += Math.ceil(decades / 8)) {
    ticks.push(...steps.map((step) => step * 10 ** power));
  }
  return ticks.filter((value) => value >= low && value <= high);
}

// Logarithmic where the values are positive and far apart.
function axis(values, unit, title, logarithmic) {
  const [low, high] = extent(values);
  const scale = {
    type: "linear",
    beginAtZero: false,
    title: { display: Boolean(title), text: title },
    grid: { drawBorder: false, tickLength: 4 },
    ticks: { maxTicksLimit: 7, maxRotation: 0, callback: (value) => quantity(value, unit, TICK) },
  };
  if (low > 0 && (logarithmic || high / low > 8)) {
    Object.assign(scale, { type: "logarithmic", min: low / 1.2, max: high * 1.2 });
    scale.ticks.autoSkip = false;
    scale.afterBuildTicks = (built) => (built.ticks = roundTicks(built.min, built.max).map((value) => ({ value })));
  }
  return scale;
}

const shortened = (label) => (label.length > 16 ? `${label.slice(0, 15)}…` : label);

// Labels at 0, 1, 2 and so on. Chart.js's own categories would move a series' points up where it lacks one.
function evenly(labels, title) {
  const scale = { ...axis([], "", title), min: -0.5, max: labels.length - 0.5, offset: false };
  scale.grid.offset = false;
  scale.afterBuildTicks = (built) => (built.ticks = labels.map((_, value) => ({ value })));
  scale.ticks = { maxRotation: 0, autoSkipPadding: 8, callback: (value) => shortened(labels[value]) };
  return scale;
}

function series(label, points, shade, more) {
  const look = { borderColor: shade, backgroundColor: shade, borderWidth: 2, pointRadius: 3, pointBorderWidth: 0 };
  return { type: "scatter", label, data: points, ...look, ...more };
}

// A cloud of points, less those that would be drawn over an earlier one.
function cloud(label, points, x, y) {
  const cell = (name, scale, cells) => {
    const place = scale.type === "logarithmic" ? Math.log : (value) => value;
    const [low, high] = extent(points.map((point) => place(point[name])));
    return (point) => Math.round(((place(point[name]) - low) / (high - low || 1)) * cells);
  };
  const [column, line, seen] = [cell("x", x, 120), cell("y", y, 60), new Set()];
  const visible = points.filter((point) => seen.size < seen.add(column(point) * 1000 + line(point)).size);
  return series(label, visible, colour("wash"), { pointRadius: 2.5 });
}

// Four values to a line keep a tooltip inside its chart.
function tooltipOf(item) {
  const { row, note } = item.raw;
  const variables = [...data.axes, ...data.params];
  const lines = [note ?? `${item.dataset.label}: ${scoreText(row)}`];
  for (let i = 0; row !== undefined && i < variables.length; i += 4)
    lines.push(describe(row, variables.slice(i, i + 4)));
  return lines;
}

// A chart needs its size, so it is drawn by drawPlots once its box is in the page.
const undrawn = [];
function plot(name, datasets, x, y, legend) {
  const canvas = make("canvas", { role: "img", "aria-label": name });
  const options = {
    animation: false,
    maintainAspectRatio: false,
    scales: { x, y },
    interaction: { mode: "nearest", intersect: false },
    plugins: {
      legend: { display: Boolean(legend), position: "bottom", labels: { usePointStyle: true, boxHeight: 6 } },
      tooltip: { displayColors: false, filter: (_, i) => i === 0, callbacks: { title: () => "", label: tooltipOf } },
    },
  };
  undrawn.push(() => new Chart(canvas, { type: "scatter", data: { datasets }, options }));
  return make("div", { class: "plot" }, canvas);
}

function drawPlots() {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
  Object.assign(Chart.defaults, { color: colour("faint"), borderColor: colour("rule") });
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11 });
  for (const draw of undrawn.splice(0)) draw();
}
