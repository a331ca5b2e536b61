// The winner: its figures, and its nearest rivals with their intervals.
const RIVALS = { least: 6, most: 12 };

function cards(group) {
  if (!group?.eligible) return null;
  const best = group.rows[0];
  const card = (title, figure, remark) =>
    make("div", { class: "card" }, make("span", {}, title), make("b", {}, figure), make("span", {}, remark));
  const interval = intervalText(best);
  const title = data.benches && group.rows.length === 1 ? "Median" : `Best ${objective.name}`;
  const list = [card(title, scoreText(best), interval && `95% interval ${interval}`)];
  const peak = data.devices[group.device].peak || {};
  for (const measure of data.measures) {
    const value = measure.values[best];
    if (measure.name === objective.name || !measure.unit || !measure.shown || value === false) continue;
    const limit = { throughput: peak.flops, bandwidth: peak.bandwidth }[measure.name];
    const share = limit && `${Math.round((100 * value) / limit)}% of the peak`;
    const title = measure.name[0].toUpperCase() + measure.name.slice(1).replace("_", " ");
    list.push(card(title, quantity(value, measure.unit), share));
  }
  if (group.gain) {
    const bounds = group.gain_ci && `interval ${group.gain_ci.map((bound) => bound.toFixed(2)).join(" to ")}`;
    const remark = group.baseline === best ? "the baseline won" : bounds;
    list.push(card("Gain over the baseline", `${group.gain.toFixed(2)}×`, remark));
  }
  if (!data.benches && data.params.length && interval) {
    list.push(card("Tied with it", count(group.ties), `of ${count(group.eligible - 1)} others that worked`));
  }
  return make("div", { class: "cards" }, list);
}

function ranking(group) {
  if (!(group?.eligible && data.params.length) || (data.benches && group.eligible < 2)) return null;
  const rows = eligibleRows(group).slice(0, Math.min(RIVALS.most, Math.max(RIVALS.least, group.ties + 2)));
  const bounds = (row) => (intervalText(row) ? [objective.low[row], objective.high[row]] : [objective.values[row]]);
  const [low, high] = extent(rows.flatMap(bounds));
  const place = (value) => (high > low ? (100 * (value - low)) / (high - low) : 50);
  const bar = (row) => {
    const [from, to = from] = bounds(row).map(place);
    const line = make("i", { style: `left: ${from}%; width: ${to - from}%` });
    return make("div", { class: "interval" }, line, make("b", { style: `left: ${place(objective.values[row])}%` }));
  };
  const titles = ["rank", ...data.params.map(({ name }) => name), objective.name, objective.low && "95% interval"];
  const lines = rows.map((row) => {
    const cells = [ranks[row], ...data.params.map((param) => valueOf(param, row)), scoreText(row), intervalText(row)];
    const drawn = [make("td", { style: "width: 25%" }, bar(row)), make("td", { class: "words" }, badges(row))];
    return make("tr", { class: marks[row][0] }, cellsOf("td", cells), drawn);
  });
  const table = scrolling(make("tr", {}, cellsOf("th", [...titles, "", ""].map((title) => breakable(title || "")))), lines);
  const unseen = group.ties + 1 - rows.length;
  const more = unseen > 0 ? ` The table below has ${count(unseen)} more.` : "";
  const hint = objective.low ? `A tie cannot be told from the best.${more}` : `These results have no intervals.${more}`;
  return panel("ranking", "Winner and ties", hint, table);
}
