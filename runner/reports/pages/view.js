// Draws the sections for what the controls select. Lists grow by pages and open on demand, so the
// document stays small however many cases there are.

const byId = (id) => document.getElementById(id);
const PAGE = { cases: 50, groups: 25, members: 10 }, SHOWN_CELLS = 8;

function fillList(list, items, pageSize, draw, ifEmpty) {
  let shown = 0;
  const more = element("button", { type: "button", click: () => showPage().firstChild.focus() });
  function showPage() {
    const page = items.slice(shown, (shown += pageSize)).map(draw);
    more.before(...page);
    more.hidden = shown >= items.length;
    more.textContent = `Show more of the other ${number(items.length - shown)}`;
    return page[0];
  }
  list.replaceChildren(items.length ? more : element("p", { class: "faint" }, ifEmpty));
  showPage();
  return list;
}

function entry(summary, drawInside) {
  const details = element("details", {}, element("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(element("div", { class: "inside" }, drawInside())), { once: true });
  return details;
}

const title = (...parts) => element("span", { class: "title" }, parts);
const aside = (text) => text && element("span", { class: "faint" }, " " + text);
const onBackend = ({ backend }) => data.backends.length > 1 && element("span", { class: "on" }, backend.label);

// ---- One result ----

function repeatLine(result) {
  const command = element("pre", {}, repeatCommand(result));
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent);
    target.textContent = "Copied";
  };
  return element("div", { class: "repeat" }, command,
    navigator.clipboard && element("button", { type: "button", "aria-label": "Copy the repeat command", click: copy }, "Copy"));
}

function account(result) {
  const { proof, reason, repeat, known, undetermined } = result;
  const text = proof ? proof.text.replace(/^ {2}/gm, "") : reason;
  return element("div", { class: "account" },
    known && element("p", {}, "Known: " + known),
    text ? element("pre", {}, text) : element("p", {}, result.status === "passed" ? "It passed." : "The run stopped before it."),
    repeat && !proof && element("p", { class: "faint" }, "Only the smaller failures have their proof on this page. This command prints it:"),
    repeat && repeatLine(result),
    undetermined && element("p", {}, `${counted(undetermined, "element")} undetermined, so that any result passed there.`),
    element("div", { class: "figures" }, proof?.map && tensorMap(proof.map), histogram("Errors in this case", sumErrors([result]))));
}

const resultEntry = (result, remark) => entry(
  [mark(result.status), title(element("code", {}, result.id), aside(remark)), onBackend(result)],
  () => account(result));

// ---- Groups ----

const memberList = (members) => fillList(element("div", { class: "list" }), members, PAGE.members,
  (result) => resultEntry(result, result.finding && result.reason));

const groupEntry = (members, name, drawInside) => entry(
  [mark(members[0].status), element("span", { class: "number" }, number(members.length)), title(...name), onBackend(members[0])],
  drawInside);

function spread(members) {
  const cells = largestGroups(members.flatMap((result) => result.cells), (cell) => cell);
  const named = cells.slice(0, SHOWN_CELLS).map((same) => `${cellName(same[0])} (${number(same.length)})`);
  return named.join(", ") + (cells.length > SHOWN_CELLS ? ` and ${cells.length - SHOWN_CELLS} more` : "");
}

const findingEntry = (members) => groupEntry(members, [members[0].finding, aside(members[0].known)], () => {
  const rank = (result) => result.proof?.rank ?? results.length;
  const [example, ...others] = members.toSorted((a, b) => rank(a) - rank(b));
  return [
    element("p", { class: "faint" }, spread(members)),
    element("h3", {}, element("code", {}, example.id)), account(example),
    ...(others.length ? [element("h3", {}, counted(others.length, "other case")), memberList(others)] : []),
  ];
});

const skipEntry = (members) => groupEntry(members, [members[0].reason], () =>
  [element("p", { class: "faint" }, spread(members)), memberList(members)]);

// ---- The page ----

let selected = [], chosen = null; // the controls' results, and the grid's { backend, cell }

function drawSections() {
  const found = chosen
    ? selected.filter(({ backend, cells }) => backend === chosen.backend && cells.includes(chosen.cell))
    : selected;
  const groups = (status, ...keys) =>
    largestGroups(found.filter((result) => result.status === status), (result) => result.backend, ...keys);
  const findings = ["failed", "known"].flatMap((status) => groups(status, (result) => result.finding, (result) => result.known));
  fillList(byId("findings"), findings, PAGE.groups, findingEntry, "No failures.");
  fillList(byId("skips"), groups("skipped", (result) => result.reason), PAGE.members, skipEntry, "No skips.");
  fillList(byId("cases"), found, PAGE.cases, (result) => resultEntry(result, result.finding ?? result.reason), "Nothing matches.");
  const figures = data.backends
    .map((backend) => histogram(backend.label, sumErrors(found.filter((result) => result.backend === backend))))
    .filter(Boolean);
  byId("errors").replaceChildren(...(figures.length ? figures : [element("p", { class: "faint" }, "No elements were counted.")]));

  byId("count").value = (found.length < results.length ? number(found.length) + " of " : "") + counted(results.length, "result");
  byId("cell").hidden = !chosen;
  byId("cell").textContent = chosen ? `${cellName(chosen.cell)} on ${chosen.backend.label} ✕` : "";
}

function drawPage() {
  selected = selectResults(byId("filter").value, data.backends[byId("backend").value], byId("status").value);
  chosen = null;
  drawGrid(byId("grid"), selected);
  drawSections();
}

function chooseCell(backend, cell) {
  chosen = { backend, cell };
  drawSections();
  const first = byId("cases").firstChild;
  first.open = Boolean(first.querySelector(".failed, .known"));
  byId("cases-section").scrollIntoView();
  first.firstChild.focus({ preventScroll: true });
}

function leaveCell() {
  chosen = null;
  drawSections();
  byId("grid").querySelector('[tabindex="0"]').focus();
}

for (const node of document.querySelectorAll("data")) node.textContent = number(node.textContent);
byId("legend").append(...Object.entries(LEGEND).map(([status, name]) => element("span", {}, mark(status), " " + name)),
  "Operators that fail come first. A cell leads to its cases.");
byId("backend").append(...data.backends.map(({ label }, i) => new Option(label, i)));
byId("status").append(...STATUSES.map((status) => new Option(LEGEND[status], status)));
byId("controls").addEventListener("input", drawPage);
byId("cell").addEventListener("click", leaveCell);
listenToGrid(byId("grid"), chooseCell);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && chosen) leaveCell();
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").select();
  byId("filter").focus();
});
drawPage();
