// Each rollout as a row of stages, each stage with its clusters.
import { h, update } from '../dom.js';
import { fleet } from '../fleet.js';
import { count, empty, heading, name, next, noMatch, number, page, status, time, unread } from '../parts.js';
import { clusterLink, link, workloadLink } from '../route.js';
import { search } from '../search.js';

/** A card links this many of its workloads, and the grid has the rest. */
const mostWorkloads = 12;

const membersOf = (rollout) => rollout.stages?.flatMap((stage) => stage.clusters ?? []) ?? [];

export const stageNames = (rollout) => rollout?.stages?.map((stage) => stage.name) ?? [];

/** revisionIn returns the revision that a rollout gives a cluster. */
export const revisionIn = (rollout, cluster) => membersOf(rollout).find((c) => c.name === cluster)?.revision;

export function rollouts(main, route) {
  const all = fleet.rollouts.rows;
  const followers = Map.groupBy(fleet.workloads.rows.filter((w) => w.rollout), (w) => w.rollout);
  const found = search(route.id ? all.filter((r) => r.id === route.id) : all, route.q, {
    text: (r) => [r.message, ...stageNames(r), ...(followers.get(r.id) ?? []).map((w) => w.name)],
    clusters: (r) => membersOf(r).map((c) => c.name),
  });
  const [shown, more] = page(found, route, 'show', 20);
  update(main, h('div', { class: 'page' }, all.length === 0
    ? empty('No rollouts', 'A RolloutPolicy sends each change through stages of clusters, and stops one that fails.', 'kubectl explain rolloutpolicy.spec')
    : h('section', {},
      heading('Rollouts', route.id ? h('a', { class: 'more', href: link({ view: 'rollouts' }) }, `Show all ${number(all.length)}`) : number(found.length)),
      found.length === 0 && noMatch(route, 'rollouts'), shown.map((r) => rolloutCard(r, followers.get(r.id))), more),
  unread(fleet.source)));
}

const rolloutCard = (rollout, workloads = []) =>
  h('article', { class: 'card rollout', 'data-key': rollout.id },
    h('div', { class: 'heading' },
      h('h3', {}, name(rollout)),
      h('span', { class: 'kind' }, rollout.kind),
      rollout.revision && h('span', { class: 'tag' }, `revision ${rollout.revision}`),
      status(rollout)),
    rollout.message && h('p', { class: 'reason' }, rollout.message),
    running(rollout),
    next(rollout.next),
    h('ol', { class: 'stages', 'data-key': 'stages' }, rollout.stages?.map(stage)),
    rollout.notes?.map((note) => h('p', { class: 'detail' }, note)),
    workloads.length > 0 && h('p', { class: 'followers', 'data-key': 'followers' }, h('span', { class: 'muted' }, 'Workloads'),
      workloads.slice(0, mostWorkloads).map((w) => h('a', { href: workloadLink(w.id), 'data-key': w.id }, `${w.kind} ${w.name}`)),
      workloads.length > mostWorkloads &&
        h('a', { href: link({ view: 'workloads', q: rollout.id }) }, `and ${number(workloads.length - mostWorkloads)} more`)));

/** running says which clusters have which revision, the newest first. */
function running(rollout) {
  const groups = [...Map.groupBy(membersOf(rollout), (c) => c.revision)].sort(([a], [b]) => b - a);
  const where = (alike) => (groups.length === 1 ? 'every cluster' : alike.length > 3 ? count(alike.length, 'cluster') : alike.map((c) => c.name).join(', '));
  const good = (revision) => (revision === rollout.goodRevision && revision !== rollout.revision ? ' (the last good one)' : '');
  return groups.length > 0 &&
    h('p', { class: 'running' }, `Runs ${groups.map(([revision, alike]) => `revision ${revision}${good(revision)} in ${where(alike)}`).join('; ')}`);
}

function stage({ clusters = [], ...s }) {
  const done = clusters.filter((c) => c.severity === 'OK').length;
  return h('li', { 'data-severity': s.severity, 'data-key': s.name },
    h('span', { class: 'bar', style: { '--filled': `${clusters.length ? (100 * done) / clusters.length : 0}%` } }),
    h('div', { class: 'heading' }, h('h4', {}, s.name),
      clusters.length > 0 && h('span', { class: 'detail' }, `${done} of ${count(clusters.length, 'cluster')}`), status(s)),
    h('div', { class: 'chips' }, clusters.map((c) =>
      h('a', { class: 'copy', 'data-severity': c.severity, 'data-key': c.name, href: clusterLink(c.name), title: `At revision ${c.revision}` }, c.name,
        h('small', { class: c.state === 'Updated' && 'unseen' }, c.state)))),
    s.approvedBy && h('p', { class: 'detail' }, `Approved by ${s.approvedBy}`, s.approvedAt && [', ', time(s.approvedAt)]),
    clusters.filter((c) => c.message).slice(0, 3).map((c) => h('p', { class: 'detail' }, `${c.name}: ${c.message}`)));
}
