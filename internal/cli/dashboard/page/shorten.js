// Fits long names into the grid. Cutting their ends off would give names that differ only there the same text.

const ruler = new OffscreenCanvas(1, 1).getContext('2d');

const pieces = (name) => name.match(/[^-./]{1,10}[-./]?|[-./]/g) ?? [];

/** tree returns nested maps, in which each name is a path of its pieces. */
function tree(names) {
  const root = new Map();
  for (const name of names) {
    let node = root;
    for (const piece of [...pieces(name), '']) node = node.get(piece) ?? node.set(piece, new Map()).get(piece);
  }
  return root;
}

/**
 * shortener returns a function that fits one of the names which `all` returns into a width. It keeps the pieces at which the name
 * parts from others, the last of them first, and then as many as fit from its end and its start.
 */
export function shortener(all) {
  let root;
  ruler.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  return (name, width) => {
    const fits = (text) => ruler.measureText(text).width <= width;
    if (fits(name)) return name;
    const parts = pieces(name);
    const forks = [];
    let node = (root ??= tree(all()));
    parts.forEach((piece, i) => {
      if (node.size > 1) forks.unshift(i);
      node = node.get(piece);
    });
    const kept = new Set();
    const text = () => parts.map((piece, i) => (kept.has(i) ? piece : i === 0 || kept.has(i - 1) ? '…' : '')).join('');
    const keep = (i) => {
      if (kept.has(i)) return true;
      kept.add(i);
      return kept.size === 1 || fits(text()) || !kept.delete(i);
    };
    forks.forEach(keep);
    keep(parts.length - 1);
    parts.every((_, i) => keep(i));
    parts.every((_, i) => keep(parts.length - 1 - i));
    return text();
  };
}
