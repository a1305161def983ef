// The open document. A long one is shown a page at a time.

const PAGE = 100;
const reading = { doc: null, page: 0, unit: null, pair: null, trace: null };
const pageOf = (n) => Math.floor((n - 1) / PAGE);

/** The numbers of the units that the search found, or else of those with a pair to show. */
function stopsIn({ doc, shown }, { found }) {
  const hits = found ? doc.units.filter((unit) => found.has(unit)) : [];
  const units = hits.length ? hits : shown.map((pair) => pair.target);
  return [...new Set(units.map((unit) => unit.n))].sort((a, b) => a - b);
}

function turnTo({ doc, unit, pair }, selection) {
  const match = selection.isFiltered ? stopsIn(selection.views[doc.n - 1], selection)[0] : null;
  const n = Math.min(unit ?? match ?? 1, doc.units.length);
  const trace = doc === reading.doc ? reading.trace : traceOf(doc);
  Object.assign(reading, { doc, page: pageOf(n), unit: unit || match ? n : null, pair, trace });
}

function drawReader(selection) {
  const { doc, page } = reading;
  if (!doc) return fill(byId("reader"));
  const view = selection.views[doc.n - 1];
  const [first, last] = [page * PAGE + 1, Math.min((page + 1) * PAGE, doc.units.length)];
  const pager = doc.units.length > PAGE && pages(view, first, last, selection);
  fill(
    byId("reader"),
    el("div.top", el("div.heading", documentHeading(view), neighbours(selection)), pager),
    documentNotes(view),
    turns(view, first, last, selection),
    pager && last < doc.units.length && el("p.onward", pageLink("a", doc, last + 1, "Read on")),
    reading.trace,
  );
  pointOut(byId("reader"), reading.pair);
}

function documentHeading({ doc, all }) {
  const pairs = all.filter((pair) => pair.verdict !== "missed").length;
  const outcome = doc.error ? "failed" : pairs ? count(pairs, "pair") : "no pairs";
  const size = count(doc.units.length, unitNoun(doc));
  return el("div", el("h2", said(doc.id, 200)), el("p.note", `${size} · ${outcome}`));
}

function documentNotes({ doc, all, shown }) {
  const hidden = all.length - shown.length;
  const failure = el("b", "This document failed, so its emotions are not known. ");
  return [
    doc.error && el("p.notice", failure, said(doc.error, 2000)),
    hidden > 0 && el("p.note.hiding", `The search and filters hide ${count(hidden, "pair")} here.`),
  ];
}

function neighbours({ listed }) {
  const at = listed.findIndex((view) => view.doc === reading.doc);
  if (at < 0 || listed.length < 2) return null;
  const step = (view, name) =>
    view && linkTo(`a.step.${name.toLowerCase()}`, view.doc, null, null, name);
  return el(
    "nav",
    { "aria-label": "Documents" },
    el("span.note", `${figure(at + 1)} of ${figure(listed.length)}`),
    step(listed[at - 1], "Previous"),
    step(listed[at + 1], "Next"),
  );
}

const pageLink = (name, doc, n, text) => linkTo(name, doc, doc.units[n - 1], null, text);

function pages(view, first, last, selection) {
  const { doc } = view;
  const stops = stopsIn(view, selection);
  const next = stops.find((n) => n > (reading.unit ?? first - 1)) ?? stops[0];
  const number = el("input", { type: "number", min: 1, max: doc.units.length, required: "" });
  function submit(event) {
    event.preventDefault();
    visit(pageLink("a", doc, number.valueAsNumber).hash);
  }
  return el(
    "nav.pages",
    { "aria-label": "Pages" },
    el("span.note", `${figure(first)} to ${figure(last)}`),
    first > 1 && pageLink("a.step.earlier", doc, first - PAGE, "Earlier"),
    last < doc.units.length && pageLink("a.step.later", doc, last + 1, "Later"),
    next &&
      pageLink("a.step.match", doc, next, selection.isFiltered ? "Next match" : "Next emotion"),
    el("form", { submit }, el("label", `Go to ${unitNoun(doc)} `, number)),
  );
}

/** Scrolls to the unit that is being read, and returns it, or else the reader. */
function scrollReader() {
  const reader = byId("reader");
  const turn = reader.querySelector(`[data-n="${reading.unit}"]`);
  turn?.classList.add("here");
  const middle = turn && turn.offsetTop - reader.clientHeight / 3;
  const top = reader.querySelector(".top")?.offsetHeight ?? 0;
  const offset = turn && turn.offsetTop - reader.scrollTop;
  const isInSight = turn && offset >= top && offset + turn.offsetHeight <= reader.clientHeight;
  if (!isInSight) reader.scrollTop = middle ?? 0;
  return turn ?? reader;
}
