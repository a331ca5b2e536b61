// The samples of a bench, or of each bench of a comparison.
const sampled = (data.benches || []).flatMap((bench, row) =>
  bench ? [{ ...bench, row, name: valueOf(data.params[0], row) }] : [],
);

function histograms() {
  return sampled.map(({ counts, low, high, name }, i) => {
    const edge = (bin) => low + ((high - low) * bin) / counts.length;
    const steps = counts.map((y, bin) => ({ x: edge(bin), y, note: `${count(y)} from ${quantity(edge(bin), "s")}` }));
    const corners = [{ ...steps[0], y: 0 }, ...steps, { ...steps.at(-1), x: high, y: 0 }];
    const look = { type: "line", stepped: "before", fill: true, pointRadius: 0, backgroundColor: `${palette(i)}38` };
    const title = sampled.length > 1 ? `Distribution of ${name}` : "Distribution";
    const axes = [{ unit: "s" }, { title: "samples" }].map((axis) => ({ ...axis, logarithmic: false }));
    const chart = plot(title, [series(name, corners, palette(i), look)], ...axes);
    return panel(`histogram-${i + 1}`, title, "The last bin also holds the slowest 2%.", chart);
  });
}

function trace() {
  if (!sampled.length) return null;
  const datasets = sampled.map((bench, i) => {
    const noted = ({ x, y }) => ({ x, y, note: `${bench.name}, sample ${count(x)}: ${quantity(y, "s")}` });
    return series(bench.name, bench.trace.map(noted), palette(i), { pointRadius: 2 });
  });
  const x = { title: "sample", logarithmic: false };
  const chart = plot("Samples in order", datasets, x, { unit: "s" }, sampled.length > 1);
  return panel("trace", "Samples in order", "A slope is drift, and a step is a change in the machine's state.", chart);
}
