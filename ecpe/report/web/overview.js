// The overview: what upset or pleased people and why, and who felt it.

const SPEAKER_COLUMNS = 6;

function overview(selection) {
  const { pairs, listed } = selection;
  const emotions = grouped(pairs, (pair) => pair.emotion)
    .map(([emotion, same]) => ({ emotion, pairs: same, felt: timesFelt(same) }))
    .sort((a, b) => b.felt - a.felt);
  const failed = listed.filter((view) => view.doc.error);
  return [
    isEvaluation && evaluation(selection),
    el("p.lead", lead(selection, emotions)),
    Object.keys(TONES).map((tone) => toneSection(tone, emotions)),
    speakerTable(pairs, emotions),
    failed.length > 0 && [el("h2", "Failed"), longList("ul.documents", failed, documentItem, 5)],
  ];
}

function lead({ pairs, listed, verdict, isFiltered }, emotions) {
  const read = listed.filter((view) => !view.doc.error).length;
  if (!listed.length) return "Nothing matches. Try fewer words, or press Reset.";
  if (!pairs.length && !read) return "Nothing is known of these, because they failed.";
  const among = `${count(read, docNoun)}${read < listed.length ? " that did not fail" : ""}`;
  if (!pairs.length) return `No pairs${isFiltered ? " match" : " were found"} in ${among}.`;
  if (verdict)
    return `${count(pairs.length, `${verdict} pair`)}, in ${count(listed.length, docNoun)}.`;
  const tally = ["upset", "pleased"].flatMap((tone) => {
    const felt = timesFelt(pairs.filter((pair) => toneOf(pair.emotion) === tone));
    return felt ? [el(`strong.${tone}`, `${tone} ${times(felt)}`)] : [];
  });
  const [first, second] = emotions;
  return [
    `In ${among}, people `,
    tally.length
      ? ["were ", joined(tally, " and ")]
      : el("strong", `showed an emotion ${times(timesFelt(pairs))}`),
    ". ",
    first.emotion !== null &&
      first.felt > second?.felt && ["The commonest emotion was ", said(first.emotion, 40), "."],
  ];
}

function toneSection(tone, emotions) {
  const own = emotions.filter(({ emotion }) => toneOf(emotion) === tone);
  const heading = own.length < emotions.length || tone !== "other" ? TONES[tone].heading : "Why";
  const card = (each) => emotionCard(each, emotions[0].felt);
  return own.length > 0 && [el("h2", heading), longList("ul.cards", own, card, 4, 10)];
}

function emotionCard({ emotion, pairs, felt }, most) {
  const words = recurringWords(pairs, 6);
  const searchFor = (word) =>
    button("button.word", () => narrow({ emotion, query: word }), said(word));
  return el(
    `li.card.${toneOf(emotion)}`,
    el(
      "h3",
      button("button.plain", () => narrow({ emotion }), badge(emotion)),
      unspoken("span.bar", el("span", { "--share": felt / most })),
      el("span.felt", times(felt)),
    ),
    longList("ol.reasons", reasonsFor(pairs), reasonItem, 3, 10),
    words.length > 0 && el("p.words", "Recurring words", words.map(searchFor)),
  );
}

function reasonItem({ pair, felt, causes }) {
  const { doc, target, cause } = pair;
  const who = target.speaker && el("b", said(target.speaker));
  const reaction =
    cause === target
      ? [who ? [who, ", in the same turn"] : `In the same ${unitNoun(doc)}`]
      : [who && [who, ": "], said(target.text, 110)];
  const place = docs.length > 1 ? said(doc.id, 40) : `${unitNoun(doc)} ${figure(target.n)}`;

  const everyOne = () =>
    narrow({ emotion: pair.emotion, query: searchable(pair), tab: "documents" });
  return el(
    "li",
    reasonLink("a.reason", pair, 200),
    causes > 1 && [" ", button("button.word", everyOne, times(felt))],
    el("p.reaction", reaction, " ", el("span.place", "· ", place)),
  );
}

function reasonLink(name, pair, most) {
  const { doc, target, cause } = pair;
  if (cause.isAbsent) return linkTo(name, doc, target, pair, "a cause outside the text");
  return linkTo(name, doc, cause, pair, quotation(wordsOf(pair), most));
}

const searchable = (pair) =>
  wordsOf(pair)
    .split(/[^\p{L}\p{M}\p{N}]+/u, 12)
    .join(" ")
    .trim() || wordsOf(pair);

function speakerTable(pairs, emotions) {
  const speakers = grouped(pairs, (pair) => pair.target.speaker)
    .filter(([speaker]) => speaker)
    .map(([speaker, own]) => ({ speaker, own, felt: timesFelt(own) }))
    .sort((a, b) => b.felt - a.felt);
  if (!speakers.length) return [];
  const columns = emotions.slice(0, SPEAKER_COLUMNS).map(({ emotion }) => emotion);

  function cell({ speaker, own }, emotion) {
    const felt = timesFelt(own.filter((pair) => pair.emotion === emotion));
    if (!felt) return el("td.none", "0");
    const filter = button("button.plain", () => narrow({ speaker, emotion }), figure(felt));
    filter.ariaLabel = `${figure(felt)}: ${clipped(speaker, 60)}, ${clipped(emotionName(emotion), 40)}`;
    return el(`td.some.${toneOf(emotion)}`, { "--share": felt / speakers[0].felt }, filter);
  }
  function row(each) {
    const name = button(
      "button.plain",
      () => narrow({ speaker: each.speaker }),
      said(each.speaker),
    );
    const cells = columns.map((emotion) => cell(each, emotion));
    const [[, commonest]] = grouped(each.own, (pair) => pair.emotion);
    const [{ pair }] = reasonsFor(commonest);
    const why = [said(emotionName(pair.emotion), 40), " because of ", reasonLink("a", pair, 90)];
    return el(
      "tbody",
      el("tr", el("th", { scope: "row" }, name), cells, el("td", figure(each.felt))),
      el("tr", el("td.why", { colspan: columns.length + 2 }, why)),
    );
  }

  const headings = ["Speaker", ...columns.map((emotion) => badge(emotion)), "All"];
  const head = el(
    "thead",
    el(
      "tr",
      headings.map((name) => el("th", { scope: "col" }, name)),
    ),
  );
  const table = el("table", head);
  const more = moreOf(table, speakers, row, 8);
  return [el("h2", "Who felt it"), el("div.scrolls", table), more];
}
