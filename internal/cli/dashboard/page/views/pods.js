// The pods of the workload whose page is open. They are asked for again and again while it is open and not hidden.
import { h } from '../dom.js';
import { listPods } from '../fleet.js';
import { heading, number, status, table } from '../parts.js';
import { clusterLink, route } from '../route.js';

/** The pause after an answer is this many times as long as the answer took, within these bounds in milliseconds. */
const [restFactor, shortestRest, longestRest] = [5, 2000, 10_000];

/** visit is the present stay on one workload's page, with its last answer. An answer that comes after its visit is dropped. */
let visit = {};

const isOpen = (id) => route().view === 'workload' && route().id === id;

addEventListener('hashchange', () => {
  if (!isOpen(visit.id)) visit = {};
});

async function poll(mine, redraw) {
  while (mine === visit && isOpen(mine.id) && !mine.answer?.podless) {
    const began = performance.now();
    if (!document.hidden) mine.answer = await listPods(mine.id);
    const rest = Math.min(longestRest, Math.max(shortestRest, restFactor * (performance.now() - began)));
    if (mine === visit && !document.hidden) redraw();
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
  if (mine === visit && !isOpen(mine.id)) visit = {}; // A search leaves the page with no hashchange.
}

/** pods returns the section's content. A Pod template is shown with its copies' clusters, and its status counts no restarts. */
export function pods(id, clusters, redraw) {
  if (visit.id !== id) poll(visit = { id }, redraw);
  const { list, error, forbidden } = visit.answer ?? {};
  if (error) return [heading('Pods'), note(forbidden ? 'You may not read the pods' : 'The pods could not be read', [error])];
  if (!list) return null;
  const { rows, total, warnings } = list;
  const counted = rows.length < total ? `${number(rows.length)} of ${number(total)}, troubles first` : total > 0 && number(total);
  return [
    heading('Pods', counted),
    warnings && note('Pods may be missing or out of date', warnings),
    total === 0 && !warnings && h('div', { class: 'card note muted' }, 'No pods'),
    total > 0 && table('pods', { pod: 'Name', where: 'Cluster', phase: 'Status', ready: 'Ready', restarts: 'Restarts', age: 'Age' },
      rows.map((pod) => row(pod, pod.cluster ? [pod.cluster] : clusters))),
  ];
}

const note = (title, lines) => h('div', { class: 'card note' }, h('h3', {}, title), h('ul', {}, lines.map((line) => h('li', {}, line))));

const row = (pod, clusters) =>
  h('tr', { 'data-key': pod.name },
    h('th', { scope: 'row' }, pod.name),
    h('td', {}, clusters.map((cluster, i) => [i > 0 && ', ', h('a', { href: clusterLink(cluster) }, cluster)])),
    h('td', { class: 'state' }, status(pod)),
    h('td', { 'data-title': 'Ready' }, pod.ready),
    h('td', { 'data-title': 'Restarts' }, pod.cluster ? pod.restarts : 'Not known'),
    h('td', { 'data-title': 'Age' }, pod.age));
