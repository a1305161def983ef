// The list of documents, each with what was found in it.

function documentList({ listed }) {
  if (!listed.length) return el("p.lead", "Nothing matches. Try fewer words, or press Reset.");
  return longList("ul.documents", listed, documentItem, 50, 200);
}

function documentItem(view) {
  const { doc, shown } = view;
  const preview = doc.error ?? (shown.length ? wordsOf(shown[0]) : doc.units[0].text);
  const link = linkTo("a", doc, null, null, said(doc.id, 80));
  link.ariaCurrent = doc === reading.doc ? "true" : null;
  return el("li", link, el("p.found", findingsIn(view)), el("p.note", said(preview, 160)));
}

function findingsIn({ state, shown }) {
  const accepted = shown.filter((pair) => pair.verdict !== "missed");
  const emotions = grouped(accepted, (pair) => pair.emotion);
  const verdicts = isEvaluation ? Object.entries(tally(shown)).filter(([, number]) => number) : [];
  return [
    state === "failed" && el("span.failed", unspoken("span", "⚠ "), "Failed"),
    state === "unpaired" && el("span.note", "No pairs"),
    emotions.slice(0, 4).map(([emotion, same]) => badge(emotion, ` ${figure(timesFelt(same))}`)),
    emotions.length > 4 && el("span.note", `and ${figure(emotions.length - 4)} more`),
    verdicts.map(([verdict, number]) => verdictTag(verdict, `${figure(number)} ${verdict}`)),
  ];
}
