// Which variant wins at which size: the best row for each value of a parameter, along an axis.
const MOST_LINES = 12;
const SHAPES = ["circle", "rect", "triangle", "rectRot", "rectRounded"];

// The values of a parameter that came nearest to the top at any size, in their own order.
function leadingPicks(by, groups) {
  const best = new Map();
  for (const row of groups.flatMap((group) => group.rows)) {
    best.set(by.picks[row], Math.min(best.get(by.picks[row]) ?? Infinity, ranks[row] || Infinity));
  }
  const picks = [...best.keys()].sort((a, b) => best.get(a) - best.get(b) || a - b);
  return picks.slice(0, MOST_LINES).sort((a, b) => a - b);
}

function variantsTable(groups, by, picks, along, measure) {
  const cell = (group, pick) => {
    const row = group.rows.find((row) => by.picks[row] === pick);
    if (row === undefined) return make("td", {}, "-");
    if (!ranks[row]) return make("td", { class: "failed" }, "failed");
    const standing = marks[row].find((mark) => mark !== "baseline");
    return make("td", { class: standing, title: describe(row) }, quantity(measure.values[row], measure.unit));
  };
  const header = [along.name, ...picks.map((pick) => by.labels[pick])].map((title) => make("th", {}, title));
  const lines = groups.map((group) => {
    const cells = picks.map((pick) => cell(group, pick));
    return make("tr", {}, make("th", {}, valueOf(along, group.rows[0])), cells);
  });
  return make("div", { class: "scroll" }, make("table", {}, make("tr", {}, header), lines));
}

function variants(group) {
  const [axes, params] = [data.axes.filter(varies), data.params.filter(varies)];
  if (!axes.length || !params.length || !numericMeasures.length) return null;
  const draw = ({ by, measure, axis: along }) => {
    const others = data.axes.filter((variable) => variable !== along);
    const groups = data.groups
      .filter((other) => other.device === group.device && agree(others, other.rows[0], group.rows[0]))
      .sort((a, b) => along.picks[a.rows[0]] - along.picks[b.rows[0]]);
    const picks = leadingPicks(by, groups);
    const datasets = picks.map((pick, i) => {
      const best = (rows) => rows.find((row) => by.picks[row] === pick);
      const look = { showLine: true, pointStyle: SHAPES[i % SHAPES.length], pointRadius: 4 };
      const points = pointsAlong(group, along, measure, group.device, best);
      return series(`${by.name}=${by.labels[pick]}`, points, palette(i), look);
    });
    const chart = plotAlong(`The best of each ${by.name}`, datasets, along, measure);
    const cut = by.labels.length > MOST_LINES && `The leading ${MOST_LINES} of ${count(by.labels.length)} values.`;
    const table = make("div", {}, variantsTable(groups, by, picks, along, measure), make("p", { class: "hint" }, cut));
    return make("div", { class: "halves" }, chart, table);
  };
  const choices = [
    ["by", "compare", params, params.find((param) => param.name === data.by)],
    ["measure", "show", numericMeasures, numericMeasures.find(({ name }) => name === (data.rate || objective.name))],
    ["axis", "along", axes],
  ];
  const hint = "The best configuration with each value. The winner of each size is bold, and its ties are blue.";
  return chosenPanel("variants", "Which variant wins at which size", hint, choices, draw);
}
