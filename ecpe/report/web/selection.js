// Which pairs and documents the threshold, the search and the filters leave.

/**
 * Not every method decides by its scores alone, so the run's own pairs are the starting point:
 * a higher threshold only takes from them, and a lower one only adds. A run of both embedded
 * models has no one threshold, so its own pairs stand at 0 and every other stop decides afresh.
 */
function isAccepted(pair, threshold) {
  if (pair.isOwn) return threshold <= ownThreshold || pair.score === null || pair.score > threshold;
  const adds = run.isMixed ? threshold > 0 : threshold < ownThreshold;
  return adds && pair.score > threshold;
}

let lastSearch = { query: "", terms: [], found: null };

/** `found` has each unit that holds all the words, and each document whose id or error does. */
function search(query) {
  if (query === lastSearch.query) return lastSearch;
  const patternOf = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/['’]/g, "['’]");
  const words = query.split(/[\s"“”]+/).filter(Boolean);
  const terms = words.map((word) => new RegExp(patternOf(word), "iu"));
  const holds = (text, name) => terms.every((term) => term.test(text) || term.test(name ?? ""));
  const found = terms.length ? new Set() : null;
  for (const doc of found ? docs : []) {
    if (holds(doc.id, doc.error)) found.add(doc);
    for (const unit of doc.units) if (holds(unit.text, unit.speaker)) found.add(unit);
  }
  return (lastSearch = { query, terms, found });
}

/** `emotion` and `speaker` are undefined for any. An emotion that has no name is null. */
function select({ query, emotion, speaker, show, threshold }) {
  const { terms, found } = search(query);
  const verdict = ["right", "wrong", "missed"].includes(show) ? show : undefined;
  const needsPair = emotion !== undefined || speaker !== undefined || verdict || show === "paired";
  const passes = (pair) =>
    (emotion === undefined || pair.emotion === emotion) &&
    (speaker === undefined || pair.target.speaker === speaker) &&
    (!verdict || pair.verdict === verdict) &&
    (!found || found.has(pair.doc) || found.has(pair.target) || found.has(pair.cause));

  /** A document's pairs at the threshold, missed ones too, and those of them to show. */
  function viewOf(doc) {
    const accepted = doc.pairs.filter((pair) => isAccepted(pair, threshold));
    const missed = doc.gold.filter(({ answer }) => !answer || !isAccepted(answer, threshold));
    const all = missed.length ? accepted.concat(missed) : accepted;
    const state = doc.error ? "failed" : accepted.length ? "paired" : "unpaired";
    return { doc, state, all, shown: all.filter(passes) };
  }

  const isListed = ({ doc, state, shown }) =>
    (!show || verdict || show === state) &&
    (!needsPair || shown.length) &&
    (!found || found.has(doc) || doc.units.some((unit) => found.has(unit)));

  const views = docs.map(viewOf);
  const listed = views.filter(isListed);
  const pairs = [];
  for (const { shown } of listed) {
    for (const pair of shown) if (verdict || pair.verdict !== "missed") pairs.push(pair);
  }
  const isFiltered = Boolean(found || needsPair || show);
  return { views, listed, pairs, terms, found, verdict, isFiltered };
}
