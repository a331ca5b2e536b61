// Chart.js, set up for quantities with units.
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = (index) =>
  [colour("accent"), colour("warm"), colour("best"), "#a05fd1", "#d4508b", "#2aa5b8"][index % 6];

function roundTicks(low, high) {
  const decades = Math.log10(high / low);
  const [, steps] = data.logarithmic.steps.find(([least]) => decades > least);
  const ticks = [];
  const stride = Math.ceil(decades / data.logarithmic.decades);
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += stride) {
    ticks.push(...steps.map((step) => step * 10 ** power));
  }
  return ticks.filter((value) => value >= low && value <= high);
}

const shortened = (label) => (label.length > 16 ? `${label.slice(0, 15)}…` : label);

// An axis has a `title` and a `unit`. Its own `values`, or else the points', decide whether it is logarithmic, unless
// `logarithmic` does. It may have ticks at just its `values`, or `labels` at 0, 1, 2 and so on: Chart.js's own
// categories would move a series' points up where it lacks one.
function scaleOf({ title, unit, values, logarithmic, labels, ticked, mostTicks = 7, grid = true, ...more }, drawn) {
  const [low, high] = extent(values ?? drawn);
  const scale = {
    type: "linear",
    beginAtZero: false,
    title: { display: Boolean(title), text: title },
    grid: { drawBorder: false, tickLength: 4, offset: false, display: grid },
    ticks: { maxTicksLimit: mostTicks, maxRotation: 0, callback: (value) => quantity(value, unit, TICK) },
    ...more,
  };
  const tickAt = (places) => (scale.afterBuildTicks = (s) => (s.ticks = places(s).map((value) => ({ value }))));
  if (labels) {
    Object.assign(scale, { min: -0.5, max: labels.length - 0.5, offset: false });
    scale.ticks = { maxRotation: 0, autoSkipPadding: 8, callback: (value) => shortened(labels[value]) };
    tickAt(() => [...labels.keys()]);
  } else if (low > 0 && (logarithmic ?? high / low > data.logarithmic.ratio)) {
    Object.assign(scale, { type: "logarithmic", min: low / 1.2, max: high * 1.2 });
    scale.ticks.autoSkip = false;
    tickAt((built) => roundTicks(built.min, built.max));
  }
  if (ticked) {
    Object.assign(scale.ticks, { autoSkip: true, autoSkipPadding: 12, maxTicksLimit: 12 });
    tickAt(() => values);
  }
  return scale;
}

function series(label, points, shade, more) {
  const look = { borderColor: shade, backgroundColor: shade, borderWidth: 2, pointRadius: 3, pointBorderWidth: 0 };
  return { type: "scatter", label, data: points, ...look, ...more };
}

const cloud = (label, points) => series(label, points, colour("wash"), { pointRadius: 2.5, backdrop: true });

// The points of a cloud, less those that would be drawn over an earlier one.
function thinned(points, scales) {
  const cell = (side, cells) => {
    const place = scales[side].type === "logarithmic" ? Math.log : (value) => value;
    const [low, high] = extent(points.map((point) => place(point[side])));
    return (point) => Math.round(((place(point[side]) - low) / (high - low || 1)) * cells);
  };
  const [column, line, seen] = [cell("x", 120), cell("y", 60), new Set()];
  return points.filter((point) => seen.size < seen.add(column(point) * 1000 + line(point)).size);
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
  const drawn = (side) => datasets.flatMap((dataset) => dataset.data.map((point) => point[side]));
  const scales = { x: scaleOf(x, drawn("x")), y: scaleOf(y, drawn("y")) };
  for (const dataset of datasets) if (dataset.backdrop) dataset.data = thinned(dataset.data, scales);
  const options = {
    animation: false,
    maintainAspectRatio: false,
    scales,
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
