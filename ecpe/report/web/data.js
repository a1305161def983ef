// The run and its documents, from the JSON that page_data.py wrote into the page.

const run = JSON.parse(byId("run").textContent);
const docs = Array.from(document.querySelectorAll("script.document"), (element, index) =>
  documentOf(JSON.parse(element.textContent), index + 1),
);
const failures = docs.filter((doc) => doc.error);
const isEvaluation = docs.some((doc) => doc.hasGold);
const { isScored } = run;
const ownThreshold = run.threshold ?? 0;
const docNoun = docs.every((doc) => doc.isConversation) ? "conversation" : "document";

function documentOf({ id, error, units, pairs, rejected, gold, events, trace }, n) {
  const doc = { n, id, error, events, trace, hasGold: Boolean(gold) };
  doc.units = units.map(([speaker, text, emotion], k) => ({
    n: k + 1,
    speaker,
    text,
    emotion,
    counted: 0,
  }));
  doc.isConversation = doc.units.some((unit) => unit.speaker);

  const pairOf = ([i, j, emotion, score, start, end], isOwn = false) => {
    // A corpus can name a cause that is not in its text.
    const cause = doc.units[j - 1] ?? { n: j, speaker: null, text: "", isAbsent: true };
    return {
      doc,
      target: doc.units[i - 1],
      cause,
      emotion: emotion || null,
      score,
      start: start ?? 0,
      end: end ?? cause.text.length,
      isOwn,
      gist: null,
      keywords: null,
    };
  };
  doc.pairs = [...pairs.map((row) => pairOf(row, true)), ...rejected.map((row) => pairOf(row))];
  doc.gold = (gold ?? []).map((row) => ({ ...pairOf(row), verdict: "missed", answer: null }));

  if (gold) {
    const keyOf = (pair) => `${pair.target.n} ${pair.cause.n}`;
    const wanted = new Map(doc.gold.map((pair) => [keyOf(pair), pair]));
    for (const pair of doc.pairs) {
      const match = wanted.get(keyOf(pair));
      if (match) match.answer = pair;
      pair.verdict = match ? "right" : "wrong";
    }
  }
  return doc;
}

const wordsOf = (pair) => pair.cause.text.slice(pair.start, pair.end);
