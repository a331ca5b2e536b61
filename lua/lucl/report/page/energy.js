// Time against energy, with the configurations that no other beats on both.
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
  const [x, y] = [
    ["x", "s", "median time"],
    ["y", "J", "energy a run"],
  ].map(([name, unit, title]) =>
    axis(
      points.map((point) => point[name]),
      unit,
      title,
    ),
  );
  const datasets = [
    series("unbeaten", group.front.map(pointOf), colour("best"), { showLine: true, pointRadius: 4.5 }),
    cloud("tried", points, x, y),
  ];
  const hint = "No configuration beats a marked one on both: they are the Pareto front.";
  return panel("energy", "Time against energy", hint, plot("Time against energy", datasets, x, y, true));
}
