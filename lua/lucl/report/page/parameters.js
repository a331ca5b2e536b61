// How the parameters bear on the objective: each alone, and any two together.
const MOST_LEVELS = 24;
const HEAT = [
  [253, 231, 37],
  [94, 201, 98],
  [33, 145, 140],
  [59, 82, 139],
  [68, 1, 84],
]; // viridis, best first

// The values that these rows have of a parameter, with neighbours joined where there are too many to show.
function levelsOf(param, rows) {
  const picks = [...new Set(rows.map((row) => param.picks[row]))].sort((a, b) => a - b);
  const width = Math.ceil(picks.length / MOST_LEVELS);
  const levelOfPick = new Map(picks.map((pick, i) => [pick, Math.floor(i / width)]));
  const labels = [];
  for (let i = 0; i < picks.length; i += width) {
    const [first, last] = [picks[i], picks[Math.min(i + width, picks.length) - 1]];
    labels.push(first === last ? param.labels[first] : `${param.labels[first]}–${param.labels[last]}`);
  }
  return { param, labels, joined: width > 1, of: (row) => levelOfPick.get(param.picks[row]) };
}

// The share of the scores' variance that lies between the parts (eta squared).
function explained(parts) {
  const all = parts.flat();
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const squares = (values) => {
    const centre = mean(values);
    return values.reduce((sum, value) => sum + (value - centre) ** 2, 0);
  };
  const share = 1 - parts.reduce((sum, part) => sum + squares(part), 0) / squares(all);
  return Number.isFinite(share) && all.length > parts.length ? Math.max(0, share) : null;
}

// For each parameter that varies, its working rows by level, best first. The strongest parameter comes first.
function effectsOf(group) {
  const rows = eligibleRows(group);
  const scale = rows.every((row) => objective.values[row] > 0) ? Math.log : (value) => value;
  const ordered = rows.sort((a, b) => (objective.values[a] - objective.values[b]) * (objective.maximize ? -1 : 1));
  const effects = data.params.map((param) => {
    const levels = levelsOf(param, group.rows);
    const parts = levels.labels.map(() => []);
    for (const row of ordered) parts[levels.of(row)].push(row);
    const scores = parts.filter((part) => part.length).map((part) => part.map((row) => scale(objective.values[row])));
    return { ...levels, parts, share: explained(scores) };
  });
  return effects.filter((effect) => effect.labels.length > 1).sort((a, b) => b.share - a.share);
}

function effectsPanel(effects) {
  if (!effects.length) return null;
  const at = (part, fraction) => objective.values[part[Math.round(fraction * (part.length - 1))]];
  const filled = effects.flatMap((effect) => effect.parts.filter((part) => part.length));
  const shown = filled.flatMap((part) => [at(part, 0), at(part, 0.75)]);
  const [low, high] = extent(shown);
  const range = { values: shown, suggestedMin: low, suggestedMax: high };
  const y = { ...range, unit: objective.unit, logarithmic: high > 4 * low, mostTicks: 5 };
  const multiples = effects.map((effect) => {
    const statistic = (name, shade, look, value) => {
      const points = effect.parts.flatMap((part, x) => {
        if (!part.length) return [];
        const said = [value(part)].flat().map((score) => quantity(score, objective.unit)).join(" to ");
        return { x, y: value(part), note: `${effect.labels[x]}: ${name} of ${count(part.length)}, ${said}` };
      });
      return series(name, points, colour(shade), look);
    };
    const quartiles = (part) => [at(part, 0.25), at(part, 0.75)].sort((a, b) => a - b);
    const datasets = [
      statistic("best", "best", { showLine: true }, (part) => at(part, 0)),
      statistic("median", "accent", {}, (part) => at(part, 0.5)),
      statistic("middle half", "wash", { type: "bar", borderWidth: 0, maxBarThickness: 22 }, quartiles),
    ];
    const share =
      effect.share !== null && make("span", { class: "hint" }, ` explains ${Math.round(100 * effect.share)}%`);
    const chart = plot(`The effect of ${effect.param.name}`, datasets, { labels: effect.labels, grid: false }, y);
    return make("div", {}, make("h3", {}, effect.param.name, share), chart);
  });
  const hint =
    "At each value: the best (green), the median (blue) and the middle half of the configurations that worked.";
  return panel("effects", "Each parameter's effect", hint, make("div", { class: "multiples" }, multiples));
}

function heatStyle(fraction) {
  const position = fraction * (HEAT.length - 1);
  const stop = Math.min(HEAT.length - 2, Math.floor(position));
  const mixed = HEAT[stop].map((channel, i) => Math.round(channel + (HEAT[stop + 1][i] - channel) * (position - stop)));
  return `background: rgb(${mixed}); color: ${fraction < 0.45 ? "#10161e" : "#fff"}`;
}

function heatTable(group, across, down) {
  // The group's rows are ranked, so the first to reach a cell is its best.
  const cells = down.labels.map(() => across.labels.map(() => null));
  for (const row of group.rows) cells[down.of(row)][across.of(row)] ??= row;
  const [low, high] = extent(cells.flat().map((row) => ranks[row] && objective.values[row]));
  const place = low > 0 ? Math.log : (value) => value;
  const dense = across.labels.length > 9 || down.labels.length > 14;
  const cell = (row) => {
    if (row === null) return make("td", { title: "not tried" });
    const exact = !across.joined && !down.joined;
    const link = exact && { class: "link", click: () => showInTable(describe(row, [across.param, down.param])) };
    if (!ranks[row])
      return make("td", { ...link, class: exact ? "failed link" : "failed", title: "nothing worked" }, "×");
    const fraction = (place(objective.values[row]) - place(low)) / (place(high) - place(low) || 1);
    const style = heatStyle(objective.maximize ? 1 - fraction : fraction);
    const title = `${scoreText(row)}\n${describe(row)}`;
    const element = make("td", { ...link, style, title }, !dense && scoreText(row));
    element.classList.toggle("best", ranks[row] === 1);
    return element;
  };
  const heading = (label) => make("th", { title: label }, label);
  const lines = cells.map((line, i) => make("tr", {}, heading(down.labels[i]), line.map(cell)));
  const headings = make("tr", {}, ["", ...across.labels].map(heading));
  const [best, worst] = (objective.maximize ? [high, low] : [low, high]).map((end) => quantity(end, objective.unit));
  const key = make("i", { style: `background: linear-gradient(to right, ${HEAT.map((stop) => `rgb(${stop})`)})` });
  const table = make("table", { class: dense ? "heat dense" : "heat" }, headings, lines);
  return make("div", {}, table, make("div", { class: "key" }, best, key, worst));
}

function heatMap(group, effects) {
  if (effects.length < 2) return null;
  // It opens with the two strongest parameters, those of more than two values first.
  const isSwitch = (index) => effects[index].labels.length === 2;
  const chosen = [...effects.keys()].sort((a, b) => isSwitch(a) - isSwitch(b));
  const body = make("div", {});
  const draw = () => body.replaceChildren(heatTable(group, effects[chosen[0]], effects[chosen[1]]));
  const names = effects.map((effect) => effect.param.name);
  const menus = ["across", "down"].map((label, side) =>
    menu(`heat-${label}`, label, names, chosen[side], (index) => {
      if (index === chosen[1 - side]) menus[1 - side].lastChild.selectedIndex = chosen[1 - side] = chosen[side];
      chosen[side] = index;
      draw();
    }),
  );
  draw();
  const hint = "The best at each pair of values. Click a cell to list its configurations.";
  return panel("heat", "Heat map", hint, body, menus);
}
