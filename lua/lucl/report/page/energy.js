// Time against energy, with the configurations that no other beats on both.
function energy(group) {
  const [joules, seconds] = [measureCalled("energy"), measureCalled("median")];
  if (!group.front.length || group.eligible < 2) return null;
  const pointOf = (row) => {
    const [x, y] = [seconds.values[row], joules.values[row]];
    return { x, y, row, note: `${quantity(x, "s")}, ${quantity(y, "J")}` };
  };
  const draw = (name, rows) => {
    const front = series("unbeaten", group.front.map(pointOf), colour("best"), { showLine: true, pointRadius: 4.5 });
    const axes = [{ unit: "s", title: "median time" }, { unit: "J", title: "energy a run" }];
    return make("div", {}, plot(name, [front, cloud(name, rows.map(pointOf))], ...axes, true));
  };
  const all = eligibleRows(group).filter((row) => joules.values[row] !== false);
  const plots = [draw("all that were measured", all)];
  if (group.near.length < all.length) plots.push(draw("near the front", group.near));
  const hint = "No configuration beats a marked one on both: they are the Pareto front.";
  return panel("energy", "Time against energy", hint, make("div", { class: "halves" }, plots));
}
