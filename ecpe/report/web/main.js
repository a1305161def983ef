// The entry point. Each change of the view is written to the URL, and redraws the parts it affects.

const TABS = {
  overview,
  breakdown,
  emotions: (chosen) => (chosen.pairs.length ? emotionSections(chosen) : overview(chosen)),
  documents: documentList,
};
const ADDRESS_DELAY = 150; // in milliseconds: a browser refuses an address that changes too often
let selection;
let lastLink = null;
let lastControl = null;
let addressTimer = null;

function tabsOffered() {
  return present(["overview", columns.length > 0 && "breakdown", themes.length > 0 && "emotions", "documents"]);
}

/** Draws the view with `changes`. With no document named, it opens the first that is listed. */
function showView(changes, { mustBeListed = false } = {}) {
  const before = { ...state };
  Object.assign(state, changes);
  const differs = (...names) =>
    !selection || names.some((name) => JSON.stringify(before[name]) !== JSON.stringify(state[name]));
  const isNew = differs(...Object.keys(NO_FILTERS), "order");
  const [hasNewTab, hasNewPlace] = [differs("tab"), differs("unit", "pair", "search")];
  if (isNew) selection = select();
  if (!state.doc || (mustBeListed && !selection.listed.some(({ doc }) => doc.n === state.doc))) {
    Object.assign(state, NOWHERE, { doc: selection.listed[0]?.doc.n ?? null });
  }
  const moves = hasNewPlace || changes.doc !== undefined || before.doc !== state.doc;
  document.body.dataset.pane = state.doc ? state.pane : "findings";
  if (isNew) drawHeader();
  if (isNew || hasNewTab) drawPanel();
  if (hasNewTab) byId("findings").scrollTop = 0;
  if (moves) turnTo(selection);
  drawReader(selection);
  if (moves) scrollReader();
  for (const link of document.querySelectorAll(".documents a")) {
    link.ariaCurrent = Number(link.dataset.doc) === state.doc ? "true" : null;
  }
  tell();
}

function drawHeader() {
  drawControls();
  describeSelection(selection);
}

function drawPanel() {
  for (const tab of byId("tabs").children) tab.ariaPressed = tab.value === state.tab;
  fill(byId("panel"), TABS[state.tab](selection));
}

/** After a correction: the same view, of other pairs. */
function redraw(focused) {
  const inForm = document.activeElement.closest(".editor") && document.activeElement;
  selection = select();
  drawHeader();
  drawPanel();
  drawReader(selection);
  (focused ? byId("reader").querySelector(focused) : inForm)?.focus({ preventScroll: true });
}

/** After another tab's correction. The keys go on working, from the same pair or unit if it is still there. */
function redrawInPlace() {
  const reader = byId("reader");
  const wasInReader = reader.contains(document.activeElement);
  const { pairs, n } = document.activeElement.closest(".causes li, .turn")?.dataset ?? {};
  const row = pairs ? `.causes li[data-pairs="${pairs}"]` : `[data-n="${n}"]`;
  redraw(wasInReader && !document.activeElement.closest(".editor") && row);
  if (wasInReader && !reader.contains(document.activeElement)) reader.focus({ preventScroll: true });
}

function writeAddress(how) {
  clearTimeout(addressTimer);
  addressTimer = null;
  if (addressOf(state) !== location.hash) history[how](null, "", addressOf(state));
}

/** One step, which Back takes back. */
function go(changes, options) {
  if (addressTimer) writeAddress("replaceState");
  lastControl = null;
  showView(changes, options);
  writeAddress("pushState");
}

/** For the search and the slider, which keep the open document while it is listed. */
function adjust(changes, control) {
  const keeping = [{ ...changes, pane: "findings" }, { mustBeListed: true }];
  if (control === lastControl) {
    showView(...keeping);
    addressTimer ??= setTimeout(() => writeAddress("replaceState"), ADDRESS_DELAY);
  } else go(...keeping);
  lastControl = control;
}

function filter(changes) {
  go({ ...changes, ...NOWHERE, pane: "findings" });
  byId("findings").scrollTop = 0;
}

/** For a button that sets a filter. It is drawn anew, so the focus needs another home. */
function narrow(changes) {
  filter(changes);
  byId("findings").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function visit(place, link) {
  if (link?.closest("#panel")) lastLink = link;
  // Next and the like keep the focus, so that they can be pressed again.
  const step = link?.closest("#reader .step")?.classList[1];
  go({ ...place, pane: "text" });
  focusReader(step);
}

function focusReader(step) {
  const reader = byId("reader");
  const target = reader.querySelector(`.step.${step}`) ?? reader.querySelector(".here") ?? reader;
  target.focus({ preventScroll: true });
}

function leaveReader() {
  if (byId("reader").querySelector(".back").offsetParent) go({ pane: "findings" });
  (lastLink?.isConnected ? lastLink : byId("findings")).focus();
}

function arrive() {
  clearTimeout(addressTimer);
  lastControl = addressTimer = null;
  showView(viewAt(location.hash));
  if (state.pane === "text") focusReader();
}

for (const tab of [...byId("tabs").children]) {
  if (tabsOffered().includes(tab.value)) tab.addEventListener("click", () => go({ tab: tab.value }));
  else tab.remove();
}
byId("skip").addEventListener("click", () => visit({}));
byId("download-rows").addEventListener("click", () => downloadRows(selection));
byId("download-labels").addEventListener("click", downloadLabels);
byId("load-labels").addEventListener("click", () => byId("labels-file").click());
byId("labels-file").addEventListener("change", loadLabelsFrom);
byId("download-labels").hidden = byId("load-labels").hidden = isEvaluation;
byId("reader").addEventListener("keydown", (event) => {
  if (event.key === "Escape") leaveReader();
  else if (state.correct) pressKey(event);
});
for (const kind of ["pointerover", "focusin"]) {
  byId("reader").addEventListener(kind, ({ target }) => {
    pointOut(byId("reader"), target.closest("li[data-pairs]")?.dataset.pairs ?? state.pair);
  });
}
addEventListener("hashchange", arrive);
addEventListener("storage", ({ key }) => restoreCorrection(key) && redrawInPlace());
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

describeRun();
setUpControls();
restoreCorrections();
for (const part of document.querySelectorAll("#controls, #files, main")) part.hidden = false;
arrive();
