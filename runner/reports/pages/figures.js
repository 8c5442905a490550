// Makes elements, histograms and maps. A run's texts only ever become text nodes.

function fillElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const element = (tag, attributes, ...children) =>
  fillElement(document.createElement(tag), attributes, children);
const drawing = (tag, attributes, ...children) =>
  fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = new Intl.NumberFormat("en").format;
const briefly = new Intl.NumberFormat("en", { notation: "compact" }).format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const markClass = (status) => "mark " + status.replace(" ", "-");
const mark = (status) => element("span", { class: markClass(status), role: "img", "aria-label": status, title: status });

// ---- Histograms ----

function binName(bin) {
  const limits = data.binLimits, least = (limits[bin - 1] ?? -1) + 1;
  if (bin >= limits.length) return bin > limits.length ? "NaN or ∞" : `> ${limits.at(-1)}`;
  return least === limits[bin] ? String(least) : `${least}–${limits[bin]}`;
}

// Returns nothing if no element was counted.
function histogram(caption, counts) {
  const most = Math.max(...counts);
  if (!most) return null;
  const bar = (count, kind) => element("td", { title: `${number(count)} ${kind}` }, count > 0 && [
    element("span", { class: "bar " + kind, style: `--share: ${Math.log1p(count) / Math.log1p(most)}` }),
    count < 10000 ? number(count) : briefly(count)]);
  const bins = [...Array(BIN_COUNT).keys()], isUsed = (bin) => counts[bin] + counts[BIN_COUNT + bin] > 0;
  const lastFinite = bins.slice(0, -1).findLastIndex(isUsed);
  const rows = bins.filter((bin) => bin <= lastFinite || isUsed(bin)).map((bin) =>
    element("tr", {}, element("th", { scope: "row" }, binName(bin)),
      bar(counts[bin], "allowed"), bar(counts[BIN_COUNT + bin], "wrong")));
  const head = element("tr", {}, ["ulps", "allowed", "wrong"].map((name) => element("th", { scope: "col" }, name)));
  return element("figure", {}, element("figcaption", {}, caption),
    element("table", { class: "histogram" }, element("thead", {}, head), element("tbody", {}, rows)));
}

// ---- Maps ----

// By a cell's digit, from 1: how many of its elements are wrong, and the side of its square.
const SHARES = [["up to 1/8", 0.48], ["up to half", 0.66], ["most", 0.83], ["all", 1]];
const MAP_PIXELS = { width: 400, height: 256, cell: 22 };

function square(digit, x, y) {
  const side = SHARES[digit - 1][1], margin = (1 - side) / 2;
  return `M${x + margin} ${y + margin}h${side}v${side}h${-side}z`;
}

function mapKey(digits) {
  const swatch = (digit) => drawing("svg", { class: "swatch", viewBox: "0 0 1 1" }, drawing("path", { d: square(digit, 0, 0) }));
  return element("p", { class: "key faint" }, "Wrong in a cell: ",
    SHARES.map(([name], i) => digits.includes(i + 1) && element("span", {}, swatch(i + 1), " " + name)));
}

function tensorMap(map) {
  const height = map.cells.length, width = map.cells[0].length;
  const squares = [], rows = [], columns = [];
  map.cells.forEach((row, y) => [...row].forEach((digit, x) => {
    if (digit === "0") return;
    squares.push(square(digit, x, y));
    rows.push(y);
    columns.push(x);
  }));
  const range = (noun, cells, span, length) => {
    const first = Math.min(...cells) * span, last = Math.min((Math.max(...cells) + 1) * span, length) - 1;
    return first === last ? `${noun} ${first}` : `${noun}s ${first}–${last}`;
  };
  const isVector = map.rows === 1, isCoarse = map.row_span * map.column_span > 1;
  const extent = "All lie in " + (isVector ? "" : range("row", rows, map.row_span, map.rows) + " and ") +
    range(isVector ? "element" : "column", columns, map.column_span, map.columns) + ".";
  const folding = !isVector && map.shape !== `${map.rows}x${map.columns}` &&
    ` It is drawn as ${map.rows} rows of ${map.columns}.`;
  const scale = isCoarse && ` A cell is ${isVector ? "" : map.row_span + " × "}${map.column_span} elements.`;

  const pixels = Math.floor(Math.min(MAP_PIXELS.width / width, MAP_PIXELS.height / height, MAP_PIXELS.cell));
  const lines = [...map.cells.keys()].map((y) => `M0 ${y}h${width}`).join("") +
    [...Array(width).keys()].map((x) => `M${x} 0v${height}`).join("");
  return element("figure", {}, element("figcaption", {}, `Wrong elements in the result, of shape ${map.shape}`),
    drawing("svg", {
      class: "map", role: "img", "aria-label": extent, viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none",
      width: width * pixels, height: Math.max(height * pixels, MAP_PIXELS.cell),
    }, drawing("path", { d: squares.join("") }), drawing("path", { class: "lines", d: lines })),
    element("p", {}, extent, folding, scale), isCoarse && mapKey(map.cells.join("")));
}
