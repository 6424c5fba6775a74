/**
 * search returns the rows that match every word of the query. A word is looked for in a row's kind, name and states, in what
 * `text` returns, and in the names that `clusters` returns; cluster:NAME must be one of those.
 */
export function search(rows, query, { text, clusters }) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return rows;
  return rows.filter((row) => {
    const all = [row.kind, `${row.namespace ?? ''}/${row.name}`, row.state, row.also, ...text(row)].join(' ').toLowerCase();
    return words.every((word) => {
      if (word.startsWith('cluster:')) return word === 'cluster:' || clusters(row).includes(word.slice('cluster:'.length));
      return all.includes(word) || clusters(row).some((name) => name.includes(word));
    });
  });
}
