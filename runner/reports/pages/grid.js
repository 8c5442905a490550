// The operator × format grid, with the back ends side by side. Arrow keys move within it.

const LEGEND = {
  failed: "failed", known: "known failure", passed: "passed", partial: "passed, with skips",
  skipped: "skipped", "not run": "not run",
};

// By back end and then by cell, the count of each status.
function tallyCells(found) {
  const tallies = new Map();
  for (const group of groupBy(found, (result) => result.backend)) {
    const byCell = new Map();
    for (const { cells, status } of group)
      for (const cell of cells) {
        const counts = byCell.get(cell) ?? byCell.set(cell, new Map()).get(cell);
        counts.set(status, (counts.get(status) ?? 0) + 1);
      }
    tallies.set(group[0].backend, byCell);
  }
  return tallies;
}

function cellMark(counts) {
  const worst = STATUSES.find((status) => counts.has(status));
  return worst === "skipped" && counts.has("passed") ? "partial" : worst;
}

const cellName = (cell) => cell.replace("/", " in ");

function gridCell(backend, cell, counts) {
  if (!counts) return element("td", { class: "none" });
  const summary = [...counts].map(([status, count]) => `${number(count)} ${status}`).join(", ");
  const label = `${cellName(cell)} on ${backend.label}: ${summary}`;
  return element("td", {
    class: markClass(cellMark(counts)), tabindex: -1, title: label, "aria-label": label,
    "data-backend": data.backends.indexOf(backend), "data-cell": cell,
  });
}

function drawGrid(table, found) {
  const tallies = tallyCells(found);
  const backends = data.backends.filter((backend) => tallies.get(backend)?.size);
  const cells = backends.flatMap((backend) => [...tallies.get(backend).keys()]);
  const distinct = (part) => [...new Set(cells.map((cell) => cell.split("/")[part]))].sort();
  const place = (format) => data.formats.indexOf(format) >>> 0; // a user's own come last
  const formats = distinct(1).sort((a, b) => place(a) - place(b));
  const failing = new Set(found.filter((result) => result.finding)
    .flatMap((result) => result.cells).map((cell) => cell.split("/")[0]));
  const operators = distinct(0).sort((a, b) => failing.has(b) - failing.has(a));
  const row = (header, cellsOf) => element("tr", {}, header,
    backends.flatMap((backend, i) => [i > 0 && element("td", { class: "gap" }), cellsOf(backend)].flat()));
  const corner = () => element("td", { class: "operator" });
  table.replaceChildren(
    element("thead", {},
      row(corner(), ({ label }) =>
        element("th", { class: "backend", scope: "colgroup", colspan: formats.length, title: label }, label)),
      row(corner(), () => formats.map((format) =>
        element("th", { class: "format", scope: "col" }, element("span", {}, format))))),
    element("tbody", {}, operators.map((operator) =>
      row(element("th", { class: "operator", scope: "row" }, operator), (backend) =>
        formats.map((format) => {
          const cell = `${operator}/${format}`;
          return gridCell(backend, cell, tallies.get(backend).get(cell));
        })))));
  table.classList.toggle("slim", formats.length < 8);
  (table.querySelector(".failed") ?? table.querySelector(".mark"))?.setAttribute("tabindex", 0);
}

const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

// The next cell with cases in that direction, or nothing.
function neighbour(cell, [down, right]) {
  const rows = cell.closest("tbody").rows;
  let row = cell.parentNode.sectionRowIndex, column = cell.cellIndex;
  do cell = rows[(row += down)]?.cells[(column += right)];
  while (cell && !cell.dataset.cell);
  return cell;
}

// `choose` gets a back end and a cell.
function listenToGrid(table, choose) {
  const pick = ({ dataset }) => dataset.cell && choose(data.backends[dataset.backend], dataset.cell);
  table.addEventListener("click", (event) => pick(event.target));
  table.addEventListener("focusin", ({ target }) => {
    table.querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey) return; // with an arrow, that is the browser's Back or Forward
    if (event.key in ARROWS) neighbour(event.target, ARROWS[event.key])?.focus();
    else if (event.key === "Enter" || event.key === " ") pick(event.target);
    else return;
    event.preventDefault();
  });
}
