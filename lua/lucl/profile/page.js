// Draws a profile's timeline: a row for each track, and a bar for each slice. Times are in nanoseconds.
const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.querySelector("canvas");
const pointed = document.getElementById("pointed");
const MARGIN = 100;
const ROW = 28;
const AXIS = 22;
const COLOURS = { build: "--best", failure: "--failed", wait: "--faint", driver: "--faint", kernel: "--accent" };
const view = { from: 0, length: data.wall };

function showTime(nanoseconds, digits = 3) {
  const units = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
  ];
  const [size, unit] = units.find(([least]) => nanoseconds >= least) ?? [1, "ns"];
  return `${Number((nanoseconds / size).toPrecision(digits))} ${unit}`;
}

const scale = () => (canvas.clientWidth - MARGIN) / view.length;
const xOf = (time) => MARGIN + (time - view.from) * scale();
const timeAt = (x) => view.from + (x - MARGIN) / scale();

function drawAxis(pen, colour) {
  const rough = 110 / scale();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  for (let tick = Math.ceil(view.from / step); tick * step < view.from + view.length; tick++) {
    pen.fillStyle = colour("--rule");
    pen.fillRect(xOf(tick * step), 0, 1, canvas.clientHeight);
    pen.fillStyle = colour("--faint");
    const label = tick ? showTime(tick * step, 12) : "0";
    const left = xOf(tick * step) + 4;
    if (left + pen.measureText(label).width < canvas.clientWidth) pen.fillText(label, left, AXIS / 2);
  }
}

function drawTrack(pen, colour, track, top) {
  const fills = data.labels.map((label) => colour(COLOURS[label.kind] ?? "--warm"));
  const { slices } = track;
  const pixels = scale();
  const right = canvas.clientWidth;
  let painted = -1;
  for (let i = 0; i < slices.length; i += 4) {
    const start = MARGIN + (slices[i] - view.from) * pixels;
    const left = Math.max(start, MARGIN);
    const width = Math.min(start + slices[i + 1] * pixels, right) - left;
    if (width < 0 || (width < 1 && Math.floor(left) === painted)) continue;
    painted = Math.floor(left);
    pen.fillStyle = fills[slices[i + 2]];
    pen.fillRect(left, top + 3, Math.max(width - 0.5, 1.5), ROW - 6);
    const { name } = data.labels[slices[i + 2]];
    if (width > 24 && pen.measureText(name).width < width - 8) {
      pen.fillStyle = colour("--panel");
      pen.fillText(name, left + 4, top + ROW / 2);
    }
  }
  pen.fillStyle = colour("--ink");
  pen.fillText(track.name, 0, top + ROW / 2);
}

function draw() {
  const height = AXIS + ROW * data.tracks.length;
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(name);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawAxis(pen, colour);
  data.tracks.forEach((track, row) => drawTrack(pen, colour, track, AXIS + ROW * row));
}

function show(from, length) {
  view.length = length;
  view.from = Math.min(Math.max(from, 0), data.wall - length);
  draw();
}

function zoom(factor, centre = view.from + view.length / 2) {
  const length = Math.min(Math.max(view.length * factor, 1000), data.wall);
  show(centre - ((centre - view.from) * length) / view.length, length);
}

function describe(x, y) {
  const slices = data.tracks[Math.floor((y - AXIS) / ROW)]?.slices ?? [];
  const time = timeAt(x);
  let nearest = -1;
  let least = 3 / scale();
  for (let i = 0; i < slices.length; i += 4) {
    const distance = Math.max(slices[i] - time, time - slices[i] - slices[i + 1], 0);
    if (distance < least) [nearest, least] = [i, distance];
  }
  if (nearest < 0) return;
  const [start, duration, label, count] = slices.slice(nearest, nearest + 4);
  const more = count > 1 ? ` and ${count - 1} more` : "";
  const { name, where } = data.labels[label];
  const from = where ? `, from ${where}` : "";
  pointed.textContent = `${name}${more}: ${showTime(duration)}, at ${showTime(start, 6)}${from}`;
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 400), timeAt(event.offsetX));
});
canvas.addEventListener("pointermove", (event) => {
  if (event.buttons) show(view.from - event.movementX / scale(), view.length);
  else describe(event.offsetX, event.offsetY);
});
document.getElementById("in").addEventListener("click", () => zoom(0.5));
document.getElementById("out").addEventListener("click", () => zoom(2));
document.getElementById("all").addEventListener("click", () => show(0, data.wall));
addEventListener("resize", draw);
draw();
