// Links to a place in a document. They are addresses, so Back works and a place can be bookmarked.

/** Document, then the unit to go to, then the pair to point out: `#d3-u2-p5.2`. */
function linkTo(name, doc, unit, pair, ...children) {
  const parts = [`#d${doc.n}`, unit && `u${unit.n}`, pair && `p${pairName(pair)}`];
  return el(name, { href: present(parts).join("-") }, children);
}

const pairName = (pair) => `${pair.target.n}.${pair.cause.n}`;

function placeOf(hash) {
  const [, doc, unit, pair] = /^#d(\d+)(?:-u(\d+))?(?:-p(\d+\.\d+))?$/.exec(hash) ?? [];
  return docs[doc - 1] ? { doc: docs[doc - 1], unit: Number(unit) || null, pair } : null;
}
