// An evaluation's scores at the threshold. They are of the whole run, whatever the filters.

const VERDICTS = { right: "✓", wrong: "✗", missed: "○" };

function verdictTag(verdict, text = verdict) {
  return el(`span.verdict.${verdict}`, unspoken("span", `${VERDICTS[verdict]} `), text);
}

function tally(pairs, counts = { right: 0, wrong: 0, missed: 0 }) {
  for (const pair of pairs) counts[pair.verdict] += 1;
  return counts;
}

function evaluation({ views }) {
  const counts = tally([]);
  for (const view of views) tally(view.all, counts);
  const { right, wrong, missed } = counts;
  const percent = (part, whole) => (whole ? (100 * part) / whole : 0).toFixed(2);
  const scores = {
    Precision: percent(right, right + wrong),
    Recall: percent(right, right + missed),
    F1: percent(2 * right, 2 * right + wrong + missed),
  };
  const filter = (verdict) =>
    button("button.plain", () => narrow({ show: verdict }), figure(counts[verdict]));
  const tile = (name, value) => el("div", el("dt", name), el("dd", value));
  return [
    el("h2", "Against the gold labels"),
    el(
      "dl.scores",
      Object.entries(scores).map(([name, value]) => tile(name, value)),
      Object.keys(VERDICTS).map((verdict) => tile(verdictTag(verdict), filter(verdict))),
    ),
    el(
      "p.note",
      "Of the whole run. A pair is right if both its units are; its emotion's name is not scored.",
      failures.length > 0 && " The gold pairs of a failed document are missed.",
    ),
  ];
}
