// Workloads by clusters. This file chooses the rows and columns, and grid.js draws them.
import { h, update } from '../dom.js';
import { fleet, needsAttention, troubled } from '../fleet.js';
import { count, empty, heading, noMatch, number, status } from '../parts.js';
import { link } from '../route.js';
import { search } from '../search.js';
import { drawGrid } from './grid.js';

const legend = [
  { severity: 'OK', state: 'Healthy' },
  { severity: 'Info', state: 'Waiting' },
  { severity: 'Info', state: 'Not known', unknown: true },
  { severity: 'Warning', state: 'Unhealthy, unreachable or drifted' },
  { severity: 'Error', state: 'Failed' },
];

const byName = new Intl.Collator('en', { numeric: true });

const held = new WeakMap();

/** holders returns the clusters that have a workload. A search asks at every key, so the answer is kept. */
function holders(workload) {
  if (!held.has(workload)) held.set(workload, workload.copies?.flatMap((copies) => copies.clusters) ?? []);
  return held.get(workload);
}

export function workloads(main, route) {
  const all = fleet.workloads.rows;
  if (all.length === 0) {
    const where = fleet.source.unread ? ' in what you may read' : fleet.source.namespaces ? ` in ${fleet.source.namespaces.join(', ')}` : ' yet';
    update(main, h('div', { class: 'page' }, empty(`No workloads${where}`,
      'A template appears here once a PropagationPolicy selects it. Apply both to the fleet endpoint.',
      'skein kubeconfig > fleet.kubeconfig\nkubectl --kubeconfig fleet.kubeconfig apply -f app.yaml -f policy.yaml')));
    return;
  }
  const rows = search(route.only ? all.filter(needsAttention) : all, route.q, { text: (w) => [w.policy, w.rollout], clusters: holders });
  const columns = clustersOf(rows, rows !== all);
  const choice = (title, only) => h('a', { href: link({ ...route, only }), 'aria-current': !only === !route.only && 'true' }, title);

  if (!main.querySelector('.sheet')) main.replaceChildren(h('div', { class: 'sheet' }, h('div', {}), h('div', { class: 'frame' })));
  const [top, frame] = main.firstChild.children;
  update(top, heading('Workloads',
    `${rows === all ? number(all.length) : `${number(rows.length)} of ${number(all.length)}`} on ${count(columns.length, 'cluster')}`,
    h('span', { class: 'choices' }, choice('All', ''), choice('Troubles', 'troubles')),
    h('span', { class: 'legend' }, legend.map(status))));
  if (rows.length === 0) frame.replaceChildren(noMatch(route, 'workloads'));
  else drawGrid(frame, rows, columns, link(route));
}

/** clustersOf returns the columns. Those in trouble come first, and the rest keep their places. */
function clustersOf(rows, narrowed) {
  const clusters = fleet.clusters.rows.toSorted((a, b) => troubled(b) - troubled(a) || byName.compare(a.name, b.name));
  if (!narrowed) return clusters;
  const used = new Set();
  for (const row of rows) {
    if (used.size === clusters.length) break;
    for (const name of holders(row)) used.add(name);
  }
  return clusters.filter((cluster) => used.has(cluster.name));
}
