// On paper: the overview, then as many of the listed documents as make a handout.

const PRINTED_UNITS = 500;

function printedDocuments(selection) {
  const parts = [];
  let room = PRINTED_UNITS;
  for (const view of selection.listed) {
    const { doc } = view;
    if (parts.length && doc.units.length > room) break;
    const isLong = doc.units.length > room;
    const first = isLong && doc === reading.doc ? reading.page * PAGE + 1 : 1;
    const last = Math.min(doc.units.length, first + room - 1);
    const part = `Only ${unitNoun(doc)}s ${figure(first)} to ${figure(last)} are printed.`;
    const text = turns(view, first, last, selection);
    parts.push([documentHeading(view), documentNotes(view), isLong && el("p.note", part), text]);
    room -= doc.units.length;
  }
  const left = selection.listed.length - parts.length;
  const advice = `Not printed: ${count(left, `more ${docNoun}`)}. Search or filter to choose which.`;
  return [parts.map((part) => el("article", part)), left > 0 && el("p.note", advice)];
}
