// Joins the parts: each change of the controls or of the address draws what it touches.

const tabs = document.querySelectorAll(".tabs button");
let tab = "overview";
let selection;
let lastLink = null;
let isWaiting = false;

function refresh({ keepsPlace = false } = {}) {
  const chosen = filters();
  selection = select(chosen);
  describeThreshold(chosen.threshold);
  describeSelection(selection, chosen);
  const isListed = selection.listed.some((view) => view.doc === reading.doc);
  const doc = isListed ? reading.doc : selection.listed[0]?.doc;
  const moves = !isListed || (!keepsPlace && selection.isFiltered);
  if (!doc) reading.doc = null;
  else if (moves) turnTo({ doc }, selection);
  drawPanel();
  drawReader(selection);
  if (moves) scrollReader();
}

function drawPanel() {
  for (const each of tabs) each.ariaPressed = each.value === tab;
  fill(byId("panel"), tab === "overview" ? overview(selection) : documentList(selection));
}

/** For a button that sets a filter. It is drawn anew, so the focus needs another home. */
function narrow(changes) {
  setFilters(changes);
  tab = changes.tab ?? tab;
  refresh();
  byId("findings").scrollTop = 0;
  byId("findings").focus();
}

function visit(hash) {
  if (hash === location.hash) arrive();
  else location.hash = hash;
}

function arrive() {
  const place = placeOf(location.hash);
  if (!place) return;
  // Next and the like keep the focus, so that they can be pressed again.
  const step = document.activeElement.closest("#reader .step")?.classList[1];
  turnTo(place, selection);
  drawReader(selection);
  const target = scrollReader();
  (byId("reader").querySelector(`.step.${step}`) ?? target).focus();
  for (const link of document.querySelectorAll(".documents a")) {
    link.ariaCurrent = placeOf(link.hash).doc === reading.doc ? "true" : null;
  }
}

function describeRun() {
  const method = run.method && `method ${run.method}`;
  const facts = [run.source, method, run.model && `model ${run.model}`, `ecpe ${run.version}`];
  fill(
    byId("about"),
    joined(
      present(facts).map((fact) => said(fact, 120)),
      " · ",
    ),
  );
  const seeThem = () => {
    byId("controls").reset();
    narrow({ show: "failed", tab: "documents" });
  };
  const failed = `${figure(failures.length)} of ${count(docs.length, docNoun)} failed.`;
  const unknown = " What people felt there is not known, and is not counted. ";
  fill(
    byId("notices"),
    run.stopped &&
      el(
        "p.notice",
        el("b", "This run stopped early."),
        " Only the documents that it finished are here.",
      ),
    run.unreadFiles.length > 0 &&
      el(
        "details.notice",
        el("summary", el("b", `${count(run.unreadFiles.length, "file")} could not be read.`)),
        longList("ul", run.unreadFiles, (reason) => el("li", said(reason, 2000)), 5),
      ),
    failures.length > 0 &&
      el("p.notice", el("b", failed), unknown, button("button.plain", seeThem, "See why")),
  );
}

byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").addEventListener("input", ({ target }) => {
  if (isWaiting) return; // a dragged slider outruns the drawing
  isWaiting = true;
  requestAnimationFrame(() => {
    isWaiting = false;
    refresh({ keepsPlace: target.id === "threshold" });
  });
});
byId("clear").addEventListener("click", () => {
  byId("controls").reset();
  refresh();
});
for (const each of tabs) {
  each.addEventListener("click", () => {
    tab = each.value;
    drawPanel();
    byId("findings").scrollTop = 0;
  });
}

addEventListener("hashchange", arrive);
addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (link?.closest("#panel")) lastLink = link;
  if (link?.hash === location.hash) arrive();
});
byId("reader").addEventListener("keydown", ({ key }) => {
  if (key === "Escape") (lastLink?.isConnected ? lastLink : byId("findings")).focus();
});
for (const kind of ["pointerover", "focusin"]) {
  byId("reader").addEventListener(kind, ({ target }) => {
    pointOut(byId("reader"), target.closest("li[data-pairs]")?.dataset.pairs ?? reading.pair);
  });
}
addEventListener("beforeprint", () => {
  if (tab !== "overview") fill(byId("panel"), overview(selection));
  fill(byId("printed"), printedDocuments(selection));
});
addEventListener("afterprint", () => {
  if (tab !== "overview") drawPanel();
  fill(byId("printed"));
});

describeRun();
setUpControls();
byId("controls").hidden = document.querySelector("main").hidden = false;
refresh();
arrive();
