// The search box, the filters and the slider.

const choices = { emotion: [], speaker: [] };
// The slider moves in hundredths, and also stops at the run's own threshold.
const hundredths = Array.from({ length: 100 }, (_, k) => (k + 1) / 100);
const thresholds = [...new Set([...hundredths, ownThreshold])].sort((a, b) => a - b);

function setUpControls() {
  const [emotions, speakers] = [new Set(), new Set()];
  for (const doc of docs) {
    for (const { emotion, target } of doc.pairs.concat(doc.gold)) {
      emotions.add(emotion);
      if (target.speaker) speakers.add(target.speaker);
    }
  }
  offer("emotion", emotions, emotionName);
  offer("speaker", speakers, String);
  for (const verdict of isEvaluation ? Object.keys(VERDICTS) : []) {
    byId("show").add(new Option(`Pairs: ${verdict}`, verdict));
  }
  const slider = byId("threshold");
  slider.max = thresholds.length - 1;
  slider.defaultValue = thresholds.indexOf(ownThreshold);
  slider.disabled = !isScored;
}

function offer(name, values, nameOf) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  choices[name] = [...values].sort((a, b) => compare(nameOf(a), nameOf(b)));
  choices[name].forEach((value, k) => byId(name).append(new Option(clipped(nameOf(value), 60), k)));
  byId(name).parentElement.hidden = !values.size;
}

function filters() {
  return {
    query: byId("search").value.trim(),
    emotion: choices.emotion[byId("emotion").value],
    speaker: choices.speaker[byId("speaker").value],
    show: byId("show").value,
    threshold: thresholds[byId("threshold").value],
  };
}

function setFilters(changes) {
  if ("query" in changes) byId("search").value = changes.query;
  if ("show" in changes) byId("show").value = changes.show;
  for (const name of Object.keys(choices)) {
    if (name in changes) byId(name).value = choices[name].indexOf(changes[name]);
  }
}

function describeThreshold(threshold) {
  const isOwn = threshold === ownThreshold;
  const value = isScored ? threshold.toFixed(hundredths.includes(threshold) ? 2 : 3) : "none";
  const zero = run.isMixed ? "own" : "0";
  byId("threshold-value").textContent = isScored && !threshold ? zero : value;
  byId("threshold").ariaValueText = isOwn ? `${value}, the run's own pairs` : value;
  byId("threshold-note").textContent = thresholdNote(threshold, value);
}

function thresholdNote(threshold, value) {
  if (!isScored) return "This run has no scores, so there is no threshold to move.";
  if (run.isMixed) {
    return threshold
      ? `Every pair that scored above ${value}.`
      : "These are the run's own pairs. Conversations and prose each had their own threshold.";
  }
  if (threshold === ownThreshold) {
    const rest = " A file of results keeps no others, so the threshold can only go up.";
    return `These are the run's own pairs.${run.threshold === null ? rest : ""}`;
  }
  const change =
    threshold > ownThreshold
      ? `without those that scored ${value} or less`
      : `and others that scored above ${value}`;
  const asked = run.asksByThreshold && (threshold < ownThreshold || run.method !== "cascade");
  return `The run's pairs, ${change}.${asked ? " A new run at this threshold would ask other questions, and could find more." : ""}`;
}

function describeSelection({ pairs, listed, verdict, isFiltered }, { query, emotion, speaker }) {
  const among = isFiltered ? `${figure(listed.length)} of ` : "";
  const conditions = [
    query && quotation(query, 60),
    emotion !== undefined && said(emotionName(emotion), 40),
    speaker !== undefined && el("span", "felt by ", said(speaker)),
  ];
  const failed = listed.filter((view) => view.doc.error).length;
  const found = count(pairs.length, verdict ? `${verdict} pair` : "pair");
  const where = `${among}${count(docs.length, docNoun)}`;
  const summary =
    failed && failed === listed.length && !pairs.length
      ? `${where} failed`
      : `${found} in ${where}${failed ? `, of which ${figure(failed)} failed` : ""}`;
  fill(byId("status"), joined([el("b", summary), conditions], " · "));
}
