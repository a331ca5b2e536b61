// The search over time, the winners along an axis, and the roofline.
function progress(group) {
  if (data.benches || group.eligible < 2) return null;
  const timed = data.elapsed && group.rows.every((row) => data.elapsed[row] !== false);
  const tried = [...group.rows].sort((a, b) => (timed && data.elapsed[a] - data.elapsed[b]) || a - b);
  const all = tried.map((row, i) => ({ x: timed ? data.elapsed[row] : i + 1, y: objective.values[row], row }));
  const points = all.filter((point) => ranks[point.row]);
  const records = [];
  for (const point of points) if (!records.length || isBetter(point.y, records.at(-1).y)) records.push(point);
  records.push({ ...records.at(-1), x: all.at(-1).x });
  const x = { title: timed ? "seconds of sweeping" : "configurations tried", logarithmic: false };
  const pointRadius = ({ dataIndex }) => (dataIndex < records.length - 1 ? 3 : 0);
  const record = series("best so far", records, colour("best"), { showLine: true, stepped: "before", pointRadius });
  const chart = plot("Best so far", [record, cloud("tried", points)], x, { unit: objective.unit });
  return panel("progress", "Best so far", "Every configuration that worked, as it was tried.", chart);
}

const agree = (variables, a, b) => variables.every((variable) => variable.picks[a] === variable.picks[b]);

// The groups on a device that lie along an axis, with the other axes as in `group`, and each parameter's lines there.
function sliceOf(group, along, device = group.device) {
  const others = data.axes.filter((variable) => variable !== along);
  const holds = (first) => first.device === device && agree(others, first.rows[0], group.rows[0]);
  const slice = data.slices[data.axes.indexOf(along)].find(({ groups }) => holds(data.groups[groups[0]]));
  return { lines: slice?.lines, groups: (slice?.groups ?? []).map((index) => data.groups[index]) };
}

function pointsAlong(rows, along, measure) {
  const pointOf = (row) => {
    const [pick, y] = [along.picks[row], measure.values[row]];
    return { x: along.to_scale ? along.numbers[pick] : pick, y, row, note: quantity(y, measure.unit) };
  };
  const shown = rows.filter((row) => ranks[row] && typeof measure.values[row] === "number");
  return shown.map(pointOf).sort((a, b) => a.x - b.x);
}

function plotAlong(name, datasets, along, measure) {
  const x = along.to_scale ? { values: along.numbers, ticked: true } : { labels: along.labels };
  const box = plot(name, datasets, { title: along.name, ...x }, { unit: measure.unit }, datasets.length > 1);
  // The legend gets its own room, at about 50 characters a line.
  const characters = datasets.reduce((sum, dataset) => sum + dataset.label.length + 6, 0);
  box.style.height = `${250 + 24 * Math.ceil(characters / 50)}px`;
  return box;
}

function scalingPlot(group, along, measure) {
  const line = (device, choose) => pointsAlong(sliceOf(group, along, device).groups.map(choose), along, measure);
  const datasets = data.devices.map((device, i) => {
    const label = data.devices.length > 1 ? `best on ${device.name}` : "best at each point";
    const points = line(i, ({ rows }) => rows[0]);
    return series(label, points, i === group.device ? colour("best") : palette(i + 3), { showLine: true });
  });
  const follow = (label, model, shade) => {
    const points = line(group.device, ({ rows }) => rows.find((row) => agree(data.params, row, model)));
    const look = { showLine: true, borderDash: [5, 4], pointRadius: 2.5 };
    if (points.length > 1) datasets.push(series(label, points, colour(shade), look));
  };
  if (data.params.length && group.eligible)
    follow(`the winner of ${describe(group.rows[0], data.axes)}`, group.rows[0], "accent");
  if (group.baseline !== false) follow("baseline", group.baseline, "warm");
  return plotAlong(`Scaling along ${along.name}`, datasets, along, measure);
}

const varies = (variable) => variable.labels.length > 1;
const numericMeasures = data.measures.filter((measure) => measure.values.some((value) => typeof value === "number"));

// A panel whose body is drawn again whenever a menu changes. Each choice is [key, label, items, the first item].
function chosenPanel(id, title, hint, choices, draw) {
  const chosen = Object.fromEntries(choices.map(([key, , items, first]) => [key, first ?? items[0]]));
  const body = make("div", {}, draw(chosen));
  const controls = choices.map(([key, label, items]) => {
    const changed = (index) => {
      chosen[key] = items[index];
      body.replaceChildren(draw(chosen));
      drawPlots();
    };
    const names = items.map((item) => item.name);
    return items.length > 1 && menu(`${id}-${key}`, label, names, items.indexOf(chosen[key]), changed);
  });
  return panel(id, title, hint, body, controls);
}

function scaling(group) {
  const axes = data.axes.filter(varies);
  if (!axes.length || !numericMeasures.length) return null;
  const hint =
    data.axes.length > 1 ? "The other axes stay at the chosen point." : "How the results change with the problem.";
  const choices = [
    ["measure", "show", numericMeasures, numericMeasures.find((measure) => measure.unit.endsWith("/s"))],
    ["axis", "along", axes],
  ];
  return chosenPanel("scaling", "Scaling", hint, choices, (chosen) => scalingPlot(group, chosen.axis, chosen.measure));
}

function roofline(group) {
  const rate = measureCalled("throughput");
  if (!data.intensity || !rate) return null;
  const pointsOf = (rows) =>
    rows
      .filter((row) => data.intensity[row] > 0 && rate.values[row] > 0)
      .map((row) => {
        const [x, y] = [data.intensity[row], rate.values[row]];
        return { x, y, row, note: `${quantity(y, rate.unit)} at ${quantity(x, "")} FLOP/B` };
      });
  const groups = data.groups.filter((other) => other.device === group.device);
  const points = pointsOf(groups.flatMap(eligibleRows));
  if (!points.length) return null;
  const peak = data.devices[group.device].peak || {};
  const known = peak.flops > 0 && peak.bandwidth > 0;
  const flops = known ? peak.flops : extent(points.map((point) => point.y))[1];
  const bandwidth = known ? peak.bandwidth : extent(points.map((point) => point.y / point.x))[1];
  const ridge = flops / bandwidth;
  const [least, most] = extent([ridge, ...extent(points.map((point) => point.x))]);
  const note = `${quantity(bandwidth, "B/s")} and ${quantity(flops, rate.unit)}`;
  const roof = [least / 4, ridge, most * 4].map((x) => ({ x, y: Math.min(flops, x * bandwidth), note }));
  const best = pointsOf(groups.flatMap((other) => eligibleRows(other).slice(0, 1)));
  const datasets = [
    series("best", best, colour("best"), { pointRadius: 4.5 }),
    series("roof", roof, colour("faint"), { showLine: true, pointRadius: 0, borderDash: known ? [] : [5, 4] }),
    cloud("tried", points),
  ];
  const [x, y] = [{ title: "FLOP per byte" }, { unit: rate.unit }].map((axis) => ({ ...axis, logarithmic: true }));
  const hint = known
    ? `The roof is the device's peak: ${note}.`
    : `The device's peak is unknown. Dashed: the most reached, ${note}.`;
  return panel("roofline", "Roofline", hint, plot("Roofline", datasets, x, y));
}
