// Reads the run that page_data.c laid out, and finds the results that a filter wants.

const data = JSON.parse(document.getElementById("data").textContent);
const pool = data.pool;

// From the worst to the best.
const STATUSES = ["failed", "known", "not run", "skipped", "passed"];

const cases = data.cases.test.map((test, i) => {
  const shown = pool[data.cases.shown[i]];
  return { id: pool[test] + (shown && ":" + shown), shown, hidden: pool[data.cases.hidden[i]] };
});

// Each key is a list's place in the pool, and each cell is OPERATOR/FORMAT. More than a few formats
// of a user's own share a column, since each would be nearly empty.
const cellLists = (() => {
  const MOST_OWN_FORMATS = 4;
  const places = [...new Set(data.backends.flatMap((backend) => [...new Set(backend.cells)]))];
  const formatOf = (cell) => cell.split("/")[1];
  const own = new Set(places.flatMap((place) => Object.keys(pool[place]).map(formatOf)));
  for (const format of data.formats) own.delete(format);
  const folded = (cell) => (own.size > MOST_OWN_FORMATS && own.has(formatOf(cell)) ? cell.replace(/\/.*/, "/others") : cell);
  return new Map(places.map((place) => [place, [...new Set(Object.keys(pool[place]).map(folded))]]));
})();

// A result is one case on one back end. They are in the order of STATUSES.
const results = (() => {
  const byStatus = new Map(STATUSES.map((status) => [status, []]));
  for (const backend of data.backends) {
    const proofs = new Map(backend.proofs.map((proof, rank) => [proof.case, { ...proof, rank }]));
    backend.status.forEach((status, index) => {
      const note = pool[backend.note[index]];
      byStatus.get(pool[status]).push({
        backend, index, id: cases[index].id, status: pool[status],
        cells: cellLists.get(backend.cells[index]),
        reason: pool[note?.reason ?? 0], finding: pool[note?.finding ?? 0],
        known: pool[note?.known ?? 0], repeat: pool[note?.repeat ?? 0],
        errors: pool[backend.errors[index]], undetermined: pool[backend.undetermined[index]],
        proof: proofs.get(index),
      });
    });
  }
  return [].concat(...byStatus.values());
})();

const repeatCommand = (result) => result.repeat.replace("\n", () => result.id);

// ---- The filter ----

const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

const CHARACTER_CLASSES = {
  alpha: "A-Za-z", digit: "0-9", alnum: "A-Za-z0-9", lower: "a-z", upper: "A-Z", xdigit: "0-9A-Fa-f",
  punct: "!-/:-@[-`{-~", graph: "!-~", print: " -~",
};

function bracketsToRegExp(negation, members) {
  const translate = (all, name, escaped) => (name ? CHARACTER_CLASSES[name] ?? "" : literally(escaped ?? all));
  return `[${negation ? "^" : ""}${members.replace(/\[:(\w+):\]|\\(.)|[\]^]/g, translate)}]`;
}

// As fnmatch reads a pattern. The text between two stars keeps to the first place where it fits,
// so that many stars cost no more than a few.
function globToRegExp(glob) {
  const pieces = [""];
  const tokens = /\[([!^]?)(\]?(?:\[:\w+:\]|[^\]])+|\])\]|\\(.)|./g;
  for (const [token, negation, members, escaped] of glob.matchAll(tokens)) {
    if (token === "*") pieces.push("");
    else if (members) pieces[pieces.length - 1] += bracketsToRegExp(negation, members);
    else pieces[pieces.length - 1] += token === "?" ? "." : literally(escaped ?? token);
  }
  const middle = pieces.slice(1, -1).map((piece, i) => `(?=(.*?${piece}))(?:\\${i + 1})`).join("");
  try {
    return new RegExp(`^${pieces[0]}${middle}${pieces.length > 1 ? ".*" + pieces.at(-1) : ""}$`);
  } catch {
    return /(?!)/; // a range that runs backwards matches nothing
  }
}

function caseTest(test) {
  const answers = cases.map(test);
  return (result) => answers[result.index];
}

function axesTest(term) {
  const wanted = term.split(",").map((axis) => [axis, new RegExp(`(^|,)${literally(axis)}(,|$)`)]);
  return caseTest(({ shown, hidden }) =>
    wanted.every(([axis, inId]) => hidden.includes(axis) || inId.test(shown)));
}

function wordTest(term) {
  const word = new RegExp(literally(term), "i"), answers = new Map([[null, false]]);
  const has = (text) => answers.get(text) ?? answers.set(text, word.test(text)).get(text);
  const inId = caseTest(({ id }) => word.test(id));
  return (result) => inId(result) || has(result.finding) || has(result.reason) || has(result.known) ||
    result.cells.some(has);
}

// Whatever --filter takes means the same here. What it would find nothing for is a word.
function termTest(term) {
  if (/[*?[]/.test(term)) {
    const glob = globToRegExp(term);
    return caseTest(({ id }) => glob.test(id));
  }
  if (term.includes("=") && !term.includes(":")) return axesTest(term);
  return cases.some(({ id }) => id === term) ? (result) => result.id === term : wordTest(term);
}

function selectResults(text, backend, status) {
  let found = results.filter(
    (result) => (!backend || result.backend === backend) && (!status || result.status === status));
  for (const typed of text.match(/\S+/g) ?? []) {
    const isExcluded = /^-./.test(typed);
    const test = termTest(typed.slice(isExcluded ? 1 : 0).replace(/^(["'])(.+)\1$/, "$2"));
    found = found.filter((result) => test(result) !== isExcluded);
  }
  return found;
}

// ---- Summaries ----

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return [...groups.values()];
}

// Splits by each key in turn. The largest group comes first.
const largestGroups = (items, ...keys) =>
  keys.reduce((groups, key) => groups.flatMap((group) => groupBy(group, key)), [items])
    .sort((a, b) => b.length - a.length);

const BIN_COUNT = data.binLimits.length + 2;

// The allowed elements' bins, and then the wrong ones'.
function sumErrors(found) {
  const sums = new Float64Array(2 * BIN_COUNT);
  for (const { errors } of found)
    for (let bin = 0; bin < errors.length; bin++) sums[bin] += errors[bin];
  return sums;
}
