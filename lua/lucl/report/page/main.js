// Lays out the panels for one device and axis point.
let shownGroup = data.first;

function show() {
  const group = data.groups[shownGroup];
  if (!group) return;
  const effects = data.benches || !group.eligible ? [] : effectsOf(group);
  const charts = [heatMap(group, effects), progress(group), scaling(group), front(group)];
  charts.push(...histograms(), trace(), roofline(group));
  const fill = (id, ...parts) => document.getElementById(id).replaceChildren(...parts.filter(Boolean));
  const warnings = group.warnings.map((warning) => make("p", { class: "caution" }, warning));
  fill("top", ...warnings, cards(group), ranking(group));
  fill("panels", variants(group), make("div", { class: "beside" }, charts), effectsPanel(effects), tablePanel(group));
  drawPlots();
}

if (data.groups.length > 1) {
  const choose = (index) => {
    shownGroup = index;
    show();
  };
  const labels = data.groups.map((group) => group.label);
  document.getElementById("chooser").append(menu("group", "Showing", labels, shownGroup, choose));
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
show();
