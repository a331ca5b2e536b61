// Time against energy, with the configurations that no other beats on both.
const NEAR_FRONT = 2;

function energy(group) {
  const [joules, seconds] = [measureCalled("energy"), measureCalled("median")];
  if (!group.front.length || group.eligible < 2) return null;
  const pointOf = (row) => {
    const [x, y] = [seconds.values[row], joules.values[row]];
    return { x, y, row, note: `${quantity(x, "s")}, ${quantity(y, "J")}` };
  };
  const points = eligibleRows(group)
    .filter((row) => joules.values[row] !== false)
    .map(pointOf);
  const front = group.front.map(pointOf);
  const draw = (name, shown) => {
    const values = (side) => shown.map((point) => point[side]);
    const [x, y] = [axis(values("x"), "s", "median time"), axis(values("y"), "J", "energy a run")];
    const unbeaten = series("unbeaten", front, colour("best"), { showLine: true, pointRadius: 4.5 });
    return make("div", {}, plot(name, [unbeaten, cloud(name, shown, x, y)], x, y, true));
  };
  const near = points.filter((point) => point.x <= NEAR_FRONT * front.at(-1).x && point.y <= NEAR_FRONT * front[0].y);
  const plots = [draw("all that were measured", points), near.length < points.length && draw("near the front", near)];
  const hint = "No configuration beats a marked one on both: they are the Pareto front.";
  return panel("energy", "Time against energy", hint, make("div", { class: "halves" }, plots));
}
