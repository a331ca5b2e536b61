// Which variant wins at which size: the best row for each value of a parameter, along an axis.
const SHAPES = ["circle", "rect", "triangle", "rectRot", "rectRounded"];

function variantsTable(groups, by, picks, along, measure) {
  const cell = (group, pick) => {
    const row = group.rows.find((row) => by.picks[row] === pick);
    if (row === undefined) return make("td", {}, "-");
    if (!ranks[row]) return make("td", { class: "failed" }, "failed");
    const standing = marks[row].find((mark) => mark !== "baseline");
    return make("td", { class: standing, title: describe(row) }, quantity(measure.values[row], measure.unit));
  };
  const header = cellsOf("th", [along.name, ...picks.map((pick) => by.labels[pick])]);
  const lines = groups.map((group) => {
    const cells = picks.map((pick) => cell(group, pick));
    return make("tr", {}, make("th", {}, valueOf(along, group.rows[0])), cells);
  });
  return scrolling(make("tr", {}, header), lines);
}

function variants(group) {
  const [axes, params] = [data.axes.filter(varies), data.params.filter(varies)];
  if (!axes.length || !params.length || !numericMeasures.length) return null;
  const draw = ({ by, measure, axis: along }) => {
    const slice = sliceOf(group, along);
    const groups = slice.groups.sort((a, b) => along.picks[a.rows[0]] - along.picks[b.rows[0]]);
    const lines = slice.lines[data.params.indexOf(by)];
    const picks = lines.map(([row]) => by.picks[row]);
    const datasets = lines.map((rows, i) => {
      const look = { showLine: true, pointStyle: SHAPES[i % SHAPES.length], pointRadius: 4 };
      return series(describe(rows[0], [by]), pointsAlong(rows, along, measure), palette(i), look);
    });
    const chart = plotAlong(`The best of each ${by.name}`, datasets, along, measure);
    const [most, all] = [data.most_lines, by.labels.length];
    const cut = all > most && `The leading ${most} of ${count(all)} values.`;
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
