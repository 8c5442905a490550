// Uses a report as a reader would, and leaves what it saw as JSON in the document's title.
// browser.sh appends it to the page, after a list of PATTERNS.

(async () => {
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent.trim());
  const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const opened = (details) => new Promise((resolve) => details.addEventListener("toggle", resolve));
  const set = (selector, value) => {
    one(selector).value = value;
    one(selector).dispatchEvent(new Event("input", { bubbles: true }));
  };
  const listedIds = () => {
    while (one("#cases > button:not([hidden])")) one("#cases > button").click();
    return texts("#cases > details > summary code").sort();
  };

  const seen = {
    title: document.title,
    first: one("body").innerText.trim().split("\n")[0].trim(),
    labels: texts("#backends .label"),
    columns: texts("#grid .backend"),
    operators: texts("#grid tbody th"),
    departures: texts(".departures td"),
    findings: texts("#findings summary .number").map(Number),
    skips: texts("#skips summary .title"),
    firstPage: all("#cases > details").length,
    sideways: document.documentElement.scrollWidth > innerWidth,
  };

  one('#grid [tabindex="0"]').focus();
  seen.start = document.activeElement.dataset.cell;
  press("ArrowDown");
  press("Enter");
  await opened(one("#cases > details"));
  seen.cell = {
    focus: document.activeElement.querySelector("code").textContent,
    count: one("#count").value,
    repeat: one("#cases .repeat pre").textContent,
    map: one("#cases .map").ariaLabel,
    wrong: all("#cases .histogram tr:has(.wrong)").map((row) => row.cells[0].textContent + ": " + row.cells[2].textContent),
  };
  press("Escape");
  seen.back = document.activeElement.dataset.cell;

  await Promise.all(all(".list > details").map((details) => ((details.open = true), opened(details))));
  seen.accounts = texts("#findings .account > pre");
  seen.injected = all("#x").length;

  set("#backend", 1);
  seen.patterns = Object.fromEntries(PATTERNS.map((pattern) => (set("#filter", pattern), [pattern, listedIds()])));
  set("#filter", "REFUSED n=13 -dtype=bf16");
  seen.words = listedIds();
  set("#filter", "</script>");
  set("#status", "skipped");
  seen.markup = listedIds().length;
  document.title = encodeURIComponent(JSON.stringify(seen));
})();
