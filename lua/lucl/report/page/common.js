// The page's data (see page_data.lua), and what every panel needs to show it. Users' text enters only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const objective = data.objective;

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const cellsOf = (tag, contents) => contents.map((content) => make(tag, {}, content));
// A long name may break after an underscore or a dot, so that it does not widen its column.
const breakable = (name) => name.split(/(?<=[_.])(?=[^_])/).flatMap((part) => [part, make("wbr", {})]);
const scrolling = (...rows) => make("div", { class: "scroll" }, make("table", {}, ...rows));

function panel(id, title, hint, body, controls = []) {
  const heading = make("div", { class: "title" }, make("h2", {}, title), make("div", { class: "controls" }, controls));
  return make("section", { id }, heading, make("p", { class: "hint" }, hint), body);
}

function menu(id, label, choices, chosen, changed) {
  const select = make("select", { id, change: () => changed(select.selectedIndex) });
  for (const choice of choices) select.append(make("option", {}, choice));
  select.selectedIndex = chosen;
  return make("label", {}, label, " ", select);
}

const count = (number) => number.toLocaleString("en-US");

// Ticks are round numbers, and keep just the digits that they need.
const TICK = 6;

function quantity(value, unit, precision = 3) {
  const tick = precision === TICK;
  if (typeof value !== "number") return value || "";
  if (unit === "B") return `${count(value)} B`;
  if (!unit && value && Math.abs(value) < 1e-4) return (+value.toPrecision(Math.max(precision, 4))).toExponential();
  if (!unit) return String(Number.isInteger(value) ? value : +value.toPrecision(Math.max(precision, 4)));
  if (value === 0) return tick ? "0" : `0 ${unit}`;
  const small = unit === "s" || unit === "J";
  const prefixes = small ? ["n", "µ", "m", ""] : ["", "k", "M", "G", "T", "P"];
  let scaled = small ? value * 1e9 : value;
  while (Math.abs(scaled) >= 999.5 && prefixes.length > 1) {
    scaled /= 1000;
    prefixes.shift();
  }
  const digits = Math.abs(scaled) >= 999.5 && !tick ? scaled.toFixed(0) : scaled.toPrecision(precision);
  return `${tick ? +digits : digits} ${prefixes[0]}${unit}`;
}

const valueOf = (variable, row) => variable.labels[variable.picks[row]];
const measureCalled = (name) => data.measures.find((measure) => measure.name === name);
const scoreText = (row) => quantity(objective.values[row], objective.unit);
const eligibleRows = (group) => group.rows.slice(0, group.eligible);
const isBetter = (a, b) => (objective.maximize ? a > b : a < b);

function describe(row, variables = [...data.axes, ...data.params]) {
  return variables.map((variable) => `${variable.name}=${valueOf(variable, row)}`).join(" ");
}

function intervalText(row) {
  if (!objective.low || objective.low[row] === false) return "";
  const [low, high] = [objective.low[row], objective.high[row]];
  const digits = low < high && high < 1.01 * low ? 4 : 3;
  return `${quantity(low, objective.unit, digits)} to ${quantity(high, objective.unit, digits)}`;
}

// Spreading a long list into Math.min would overflow the stack.
function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (typeof value !== "number") continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

// Each row's rank, and the words that mark it.
const ranks = [];
const marks = [];
for (const group of data.groups) {
  group.rows.forEach((row, place) => {
    const ranked = place < group.eligible;
    ranks[row] = ranked && place + 1;
    marks[row] = !ranked || place > group.ties ? [] : [place ? "tie" : "best"];
    if (row === group.baseline) marks[row].push("baseline");
  });
}

const badges = (row) => marks[row].map((mark) => make("span", { class: `mark ${mark}` }, mark));
