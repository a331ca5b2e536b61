// Every configuration: sortable, filtered, and a page at a time so that its size does not matter.
const PAGE_ROWS = 50;
const view = { column: 0, descending: false, filter: "", page: 0, everything: !data.params.length };
let refreshTable = () => {};

// A column has a title, a row's text, and a row's place in the order, which is false where it has no value.
function tableColumns() {
  const choice = (variable) => ({
    title: variable.name,
    text: (row) => valueOf(variable, row),
    key: (row) => (variable.numbers ? variable.picks[row] : valueOf(variable, row) || false),
    words: !variable.numbers,
  });
  const measured = ({ name, unit, values }) => ({
    title: name,
    text: (row) => quantity(values[row], unit),
    key: (row) => values[row],
  });
  const deviceOf = [];
  for (const group of data.groups) for (const row of group.rows) deviceOf[row] = group.device;
  const devices = { name: "device", labels: data.devices.map((device) => device.name), picks: deviceOf };
  const variables = [...(data.devices.length > 1 ? [devices] : []), ...data.axes, ...data.params];
  const spread = (row) => intervalText(row) !== "" && objective.high[row] - objective.low[row];
  return [
    measured({ name: "rank", values: ranks }),
    { title: "tried", text: (row) => row + 1, key: (row) => row },
    ...variables.map(choice),
    ...data.measures.filter((measure) => measure.shown || view.everyMeasure).flatMap((measure) => [
      measured(measure),
      measure.name === objective.name && objective.low && { title: "95% interval", text: intervalText, key: spread },
    ]),
    data.samples && measured({ name: "samples", values: data.samples }),
    { ...choice(data.status), badged: true },
    data.remarks.labels.length > 1 && choice(data.remarks),
  ].filter(Boolean);
}

// Each word must hold. NAME=value is exact; any other word is looked for in the values, status, marks and remarks.
function filtered(rows) {
  const variables = [...data.axes, ...data.params, data.status, data.remarks];
  const tests = view.filter.split(/\s+(?=\S+=)/).flatMap((phrase) => {
    const variable = variables.find(({ name }) => phrase.trim().startsWith(`${name}=`));
    const rest = phrase.trim().slice(variable ? variable.name.length + 1 : 0);
    const words = variable?.labels.includes(rest) ? [rest] : rest.split(/\s+/);
    const exact = variable && words.shift();
    return [
      ...(variable ? [(row) => valueOf(variable, row) === exact] : []),
      ...words.filter(Boolean).map((word) => {
        const found = variables.map(({ labels }) =>
          labels.map((label) => label.toLowerCase().includes(word.toLowerCase())),
        );
        return (row) => marks[row].includes(word) || variables.some(({ picks }, i) => found[i][picks[row]]);
      }),
    ];
  });
  return rows.filter((row) => tests.every((test) => test(row)));
}

// Rows with no value come last either way.
function sorted(rows, column) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) =>
    typeof a === "number" && typeof b === "number" ? a - b : a === b ? 0 : collator.compare(a, b);
  const known = rows.filter((row) => column.key(row) !== false);
  known.sort((a, b) => compare(column.key(a), column.key(b)) * (view.descending ? -1 : 1));
  return known.concat(rows.filter((row) => column.key(row) === false));
}

function showInTable(filter) {
  document.getElementById("filter").value = filter;
  refreshTable({ filter });
  document.getElementById("table").scrollIntoView();
}

function tablePanel(group) {
  if (data.benches) return null;
  const columns = tableColumns();
  const headings = columns.map(({ title, words }, column) => {
    const click = () => refreshTable({ column, descending: view.column === column && !view.descending });
    return make("th", { class: words && "words" }, make("button", { click }, breakable(title)));
  });
  const cell = (row, { text, words, badged }) => {
    const title = words && text(row).length > 40 && text(row);
    if (!badged || !marks[row].length) return make("td", { class: words && "words", title }, text(row));
    return make("td", { class: "words" }, text(row), " ", badges(row));
  };
  const [body, position] = [make("tbody", {}), make("span", { id: "position" })];
  const turn = (id, step) => make("button", { id, click: () => refreshTable({ page: view.page + step }) }, id);
  const [previous, next] = [turn("previous", -1), turn("next", 1)];
  refreshTable = (change) => {
    Object.assign(view, { page: 0 }, change);
    const chosen = view.everything ? data.groups.flatMap((each) => each.rows) : group.rows;
    const rows = sorted(filtered(chosen), columns[view.column]);
    const [from, to] = [view.page * PAGE_ROWS, Math.min(rows.length, (view.page + 1) * PAGE_ROWS)];
    const line = (row) => make("tr", {}, columns.map((column) => cell(row, column)));
    body.replaceChildren(...rows.slice(from, to).map(line));
    position.textContent = rows.length ? `${count(from + 1)} to ${count(to)} of ${count(rows.length)}` : "none";
    [previous.disabled, next.disabled] = [from === 0, to === rows.length];
    const order = view.descending ? "descending" : "ascending";
    headings.forEach((heading, column) => heading.setAttribute("aria-sort", column === view.column ? order : "none"));
  };
  refreshTable();
  const input = ({ target }) => refreshTable({ filter: target.value });
  const prompt = { placeholder: "Filter", "aria-label": "Filter" };
  const filter = make("input", { id: "filter", type: "search", ...prompt, value: view.filter, input });
  const change = ({ target }) => refreshTable({ everything: target.checked });
  const everything = make("input", { id: "everything", type: "checkbox", checked: view.everything, change });
  const scope = data.groups.length > 1 && make("label", {}, everything, " every point and device");
  const widen = ({ target }) => {
    Object.assign(view, { everyMeasure: target.checked, column: 0, descending: false });
    document.getElementById("table").replaceWith(tablePanel(group));
  };
  const box = make("input", { id: "every-measure", type: "checkbox", checked: view.everyMeasure, change: widen });
  const more = data.measures.some(({ shown }) => !shown) && make("label", {}, box, " every measure");
  const table = scrolling(make("thead", {}, make("tr", {}, headings)), body);
  const hint = "Click a heading to sort. Filter by NAME=value, or by any word.";
  return panel("table", "All configurations", hint, table, [more, scope, filter, position, previous, next]);
}
