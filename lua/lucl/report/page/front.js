// Time against any other measure, with the configurations that no other beats on both. figures.lua has the same rules.
const TIME = measureCalled(objective.name === "wall" ? "wall" : "median") ?? measureCalled("mean");
const DIRECTIONS = [{ name: "as usual" }, { name: "less", sign: 1 }, { name: "more", sign: -1 }];

function frontPlots(group, measure, sign) {
  const pointOf = (row) => {
    const [x, value] = [TIME.values[row], measure.values[row]];
    return { x, y: value, value, cost: sign * value, row, note: `${quantity(x, "s")}, ${quantity(value, measure.unit)}` };
  };
  const all = eligibleRows(group).map(pointOf).filter(({ value }) => typeof value === "number");
  if (!all.length) return make("p", { class: "hint" }, "No configuration here has this measure.");
  const front = [];
  for (const point of all.sort((a, b) => a.x - b.x || a.cost - b.cost)) {
    const last = front.at(-1);
    if (!last || point.cost < last.cost || (point.cost === last.cost && point.x === last.x)) front.push(point);
  }
  // A logarithmic scale has no zero, so that is drawn a decade below the rest.
  const [least, most] = extent(all.map(({ value }) => Math.abs(value) || null));
  const zero = most > 100 * least && all.some(({ value }) => value === 0) && 10 ** Math.floor(Math.log10(least) - 1);
  for (const point of all) point.y ||= zero || 0;
  const draw = (name, points) => {
    const line = series("unbeaten", front, colour("best"), { showLine: true, pointRadius: 4.5 });
    const title = zero ? `${measure.name} (0 is drawn at ${quantity(zero, measure.unit, TICK)})` : measure.name;
    const axes = [{ unit: "s", title: `${TIME.name} time` }, { unit: measure.unit, title }];
    return make("div", {}, plot(name, [line, cloud(name, points)], ...axes, true));
  };
  const near = all.filter(({ x, cost }) => x <= 2 * front.at(-1).x && cost <= front[0].cost + Math.abs(front[0].cost));
  const plots = [draw("all that were measured", all), near.length < all.length && draw("near the front", near)];
  return make("div", { class: "halves" }, plots);
}

function front(group) {
  const differs = ({ values }) => {
    const [low, high] = extent(eligibleRows(group).map((row) => values[row]));
    return low < high;
  };
  const measures = numericMeasures.filter((measure) => measure !== TIME && differs(measure));
  const first = measures.find(({ name }) => name === data.traded) ?? measures.find(({ unit }) => !/s$/.test(unit));
  if (!TIME || data.benches || !first) return null; // other times and rates only repeat the time
  const choices = [
    ["measure", "against", measures, first],
    ["better", "better is", DIRECTIONS],
  ];
  const hint = "No configuration beats a marked one on both: they are the Pareto front.";
  const draw = ({ measure, better }) => frontPlots(group, measure, better.sign ?? (measure.higher ? -1 : 1));
  return chosenPanel("front", "Time against a measure", hint, choices, draw);
}
