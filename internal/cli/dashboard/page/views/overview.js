// The first page: totals, troubles, and the clusters with their health and capacity.
import { h, update } from '../dom.js';
import { fleet } from '../fleet.js';
import { empty, heading, name, next, noMatch, number, page, status, table, unread } from '../parts.js';
import { clusterLink, link, rolloutLink, workloadLink } from '../route.js';
import { search } from '../search.js';
import { stageNames } from './rollouts.js';

export function overview(main, route) {
  update(main, h('div', { class: 'page' },
    h('h1', { class: 'headline' }, status({ severity: fleet.summary.severity, state: fleet.summary.headline })),
    h('div', { class: 'totals' },
      total('Clusters', fleet.clusters.rows, 'overview'),
      total('Workloads', fleet.workloads.rows, 'workloads'),
      total('Rollouts', fleet.rollouts.rows, 'rollouts'),
      total('Drift', fleet.drift.rows, 'drift')),
    h('section', {}, fleet.summary.severity === 'OK' && fleet.workloads.rows.length > 0 && calm()),
    reasons('Needs attention', 'troubles', fleet.troubles.rows.filter((t) => !t.waits), route),
    reasons('Waits for a person', 'waiting', fleet.troubles.rows.filter((t) => t.waits), route),
    reasons('Not known', 'unknown', [fleet.clusters, fleet.workloads, fleet.rollouts].flatMap(({ rows }) => rows.filter((row) => row.unknown)), route),
    h('section', {}, clusters(route)),
    unread(fleet.source)));
}

/** What rows of one severity are called when their states differ. */
const mixed = { Error: 'failing', Warning: 'unwell', Info: 'other', OK: 'well' };

function total(title, rows, view) {
  const part = ([severity, alike]) => {
    const word = alike.every((row) => row.state === alike[0].state) ? alike[0].state.toLowerCase() : mixed[severity];
    return status({ severity, state: `${number(alike.length)} ${word}` });
  };
  return h('a', { class: 'card total', href: link({ view }) },
    h('span', { class: 'muted' }, title),
    h('strong', {}, number(rows.length)),
    h('span', { class: 'breakdown' }, [...Map.groupBy(rows, (row) => row.severity)].map(part)));
}

function calm() {
  const scope = fleet.source.namespaces ? ` in ${fleet.source.namespaces.join(', ')}` : '';
  return h('p', { class: 'card calm' }, status({ severity: 'OK', state: `Nothing needs attention${scope}` }));
}

const clustersOf = (row) => row.clusters ?? row.copies?.flatMap((copies) => copies.clusters) ?? [];

/** reasons lists rows with their messages and commands. `kind` is the table's class, and the route's parameter for its length. */
function reasons(title, kind, all, route) {
  if (all.length === 0) return h('section', {});
  const found = search(all, route.q, {
    text: (row) => [row.message, ...stageNames(fleet.rollouts.byID.get(row.id))],
    clusters: (row) => (fleet.clusters.byID.has(row.id) ? [row.name] : clustersOf(row)),
  });
  const [shown, more] = page(found, route, kind, 8);
  return h('section', {},
    heading(title, number(found.length)),
    found.length === 0 ? h('p', { class: 'muted' }, 'None matches the search') : table(kind, { state: 'State', subject: 'Subject', why: 'Why' }, shown.map(reason)),
    more);
}

const reason = (row) =>
  h('tr', { 'data-key': row.id },
    h('td', { class: 'state' }, status(row)),
    h('th', { scope: 'row' }, h('a', { href: subjectLink(row) }, name(row)), ' ', h('span', { class: 'kind' }, row.kind)),
    h('td', { class: 'why' }, h('span', { class: 'clamp', title: row.message }, row.message), next(row.next)));

function subjectLink({ id, name: subject }) {
  if (fleet.rollouts.byID.has(id)) return rolloutLink(id);
  if (fleet.clusters.byID.has(id)) return clusterLink(subject);
  return id.startsWith('Fleet.fleet.skein.dev/') ? false : workloadLink(id);
}

function clusters(route) {
  if (fleet.clusters.rows.length === 0) {
    return fleet.source.unread
      ? empty('No clusters to show', 'None has joined, or you may not read them.')
      : empty('No clusters yet', 'Join one, and it appears here.', 'skein join NAME --cluster-kubeconfig FILE');
  }
  const found = search(fleet.clusters.rows, route.q, { text: (c) => [...facts(c), ...(c.labels ?? []), ...(c.taints ?? [])], clusters: (c) => [c.name] });
  const [shown, more] = page(found, route, 'clusters', 100);
  const columns = { state: 'State', subject: 'Cluster', nodes: 'Nodes', held: 'Workloads', cpu: 'CPU requested', memory: 'Memory requested', pods: 'Pods' };
  return [
    heading('Clusters', number(found.length)),
    found.length === 0 ? noMatch(route, 'clusters') : table('clusters', columns, shown.map(cluster)),
    more,
    fleet.workloads.rows.length === 0 && h('a', { class: 'more', href: link({ view: 'workloads' }) }, 'Next: place a workload'),
  ];
}

const facts = (c) => [c.mode, c.version, c.provider, c.region].filter(Boolean);

const cluster = (c) =>
  h('tr', { 'data-key': c.id },
    h('td', { class: 'state' }, status(c)),
    h('th', { scope: 'row' },
      h('a', { href: clusterLink(c.name) }, c.name),
      h('div', { class: 'detail', title: c.labels?.join('\n') }, [...facts(c), ...(c.taints ?? [])].join(' · ')),
      c.severity === 'Info' && c.next && h('div', { class: 'detail' }, c.message, next(c.next))),
    h('td', { class: 'nodes', 'data-title': 'Nodes' }, c.nodes ? `${number(c.readyNodes)} / ${number(c.nodes)}` : '–'),
    h('td', { class: 'held', 'data-title': 'Workloads' }, number(c.workloads)),
    capacity('CPU', c.cpu, 1000, 'cores'),
    capacity('Memory', c.memory, 2 ** 30, 'GiB'),
    capacity('Pods', c.pods, 1, ''));

function capacity(title, usage, unit, unitName) {
  if (!usage) return h('td', { class: 'usage muted', 'data-title': title }, '–');
  const amount = (n) => (n / unit).toLocaleString('en', { maximumFractionDigits: n / unit < 100 ? 1 : 0 });
  const text = `${amount(usage.used)} / ${amount(usage.total)} ${unitName}`;
  const percent = Math.floor((100 * usage.used) / usage.total);
  const filled = Math.min(percent, 100);
  return h('td', { class: 'usage', 'data-title': title }, h('div',
    { class: percent >= 90 ? 'meter full' : 'meter', role: 'meter', 'aria-label': title, 'aria-valuenow': filled, 'aria-valuetext': text },
    h('span', { class: 'detail' }, text),
    h('span', {}, `${percent}%`),
    h('span', { class: 'bar', style: { '--filled': `${filled}%` } })));
}
