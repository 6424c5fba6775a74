// One workload's path, from its template through its policy to the members.
// What the overview knows is shown at once, and the reasons of `skein explain` are added when they arrive.
import { h, update } from '../dom.js';
import { copiesByCluster, explain, fleet, troubled } from '../fleet.js';
import { origin } from '../history.js';
import { count, empty, fullName, heading, name, next, status } from '../parts.js';
import { clusterLink, link, rolloutLink } from '../route.js';
import { driftTable } from './drift.js';
import { pods } from './pods.js';
import { revisionIn } from './rollouts.js';

/** An answer is kept for this many times as long as it took, so that an open page costs a large fleet's hub little. */
const restFactor = 5;

let answer = {};
let asking = false;

/**
 * refresh has the workload explained again, one request at a time, if it, a cluster or a rollout has changed. It does so too if the
 * answer is old, since much that explains a workload, such as an override, changes nothing in the overview.
 */
export async function refresh(id, redraw) {
  const clusters = fleet.clusters.rows.map((c) => [c.name, c.state, c.labels, c.taints]);
  const rollouts = fleet.rollouts.rows.map((r) => [r.id, r.revision, r.message]);
  const basis = JSON.stringify([fleet.workloads.byID.get(id), fleet.troubles.byID.get(id), clusters, rollouts, fleet.source, fleet.connection]);
  if (asking || (answer.id === id && answer.basis === basis && performance.now() < answer.expires)) return;
  asking = true;
  const began = performance.now();
  const result = await explain(id);
  answer = { id, basis, expires: performance.now() + Math.max(2000, restFactor * (performance.now() - began)), ...result };
  asking = false;
  redraw();
}

const titles = { overview: 'Overview', workloads: 'Workloads', rollouts: 'Rollouts', drift: 'Drift' };

export function workload(main, { id = '' }, redraw) {
  if (!main.querySelector('.single')) answer.basis = ''; // policies may have changed since the last visit
  refresh(id, redraw);
  const { explanation, error, gone } = answer.id === id ? answer : {};
  const w = fleet.workloads.byID.get(id) ?? fleet.troubles.byID.get(id) ??
    (explanation && { ...explanation.template, severity: 'Info', state: 'Not placed' });
  const back = h('a', { class: 'back', href: link(origin()) }, titles[origin().view] ?? 'Back');
  if (!w) {
    update(main, h('div', { class: 'page single' }, back, error && empty(gone ? 'No such workload' : 'It cannot be shown', error)));
    return;
  }
  const rollout = fleet.rollouts.byID.get(w.rollout);
  const drifts = fleet.drift.rows.filter((drift) => drift.workload === id);
  const notes = [
    ...(explanation?.notes ?? []).filter((note) => note !== w.message),
    error && (gone ? 'Its template has been deleted, and its copies have yet to follow' : `The reasons could not be worked out: ${error}`),
  ].filter(Boolean);
  const unread = explanation?.unread?.map((text) => text.split(':')[0]);

  update(main, h('div', { class: 'page single', 'aria-busy': String(!explanation && !error) },
    h('div', {}, back,
      h('div', { class: 'heading' }, h('h1', {}, name(w)), status(gone ? { severity: 'Info', state: 'Deleted' } : w)),
      w.message && h('p', { class: 'reason clamp' }, w.message),
      next(explanation?.next ?? [...(w.next ?? []), ...(rollout?.next ?? [])])),
    h('section', {}, notes.length > 0 && h('div', { class: 'card note' }, h('ul', {}, notes.map((note) => h('li', {}, note))))),
    h('div', { class: 'path' },
      h('section', {}, h('h2', {}, 'Template'), template(w, explanation)),
      h('section', {}, h('h2', {}, 'Policy'), policy(w, explanation), rollout && follows(rollout)),
      h('section', {}, members(w, explanation, rollout))),
    h('section', {}, drifts.length > 0 && [heading('Drift'), driftTable(drifts)]),
    h('section', {}, pods(id, [...copiesByCluster(w).keys()], redraw)),
    unread && h('p', { class: 'detail', title: explanation.unread.join('\n') }, `You may not read ${unread.join(', ')}`)));
}

const follows = (rollout) =>
  h('div', { class: 'card follows', 'data-key': 'rollout' },
    h('div', { class: 'heading' }, h('h3', {}, h('a', { class: 'more', href: rolloutLink(rollout.id) }, rollout.name)), status(rollout)),
    h('p', { class: 'kind' }, `${rollout.kind}, revision ${rollout.revision ?? 0}`));

/** because begins a reason with a capital, unless it begins with a name. */
const because = (reason) => h('p', { class: 'reason' }, reason.replace(/^(?=(its?|the|no|a) )./, (letter) => letter.toUpperCase()));

const facts = (pairs) =>
  h('dl', {}, Object.entries(pairs).filter(([, value]) => value).map(([term, value]) => [h('dt', {}, term), h('dd', {}, value)]));

const template = (w, explanation) =>
  h('div', { class: 'card step' },
    h('h3', {}, w.name),
    facts({
      Kind: w.kind,
      Version: explanation?.template.apiVersion,
      Namespace: w.namespace,
      Replicas: w.replicas,
      Binding: explanation?.binding,
      Source: explanation?.onHost && 'A host object',
    }));

function policy(w, explanation) {
  const owner = explanation?.policy;
  return [
    h('div', { class: 'card step' },
      h('h3', {}, (explanation ? owner?.name : w.policy) ?? 'No policy'),
      owner && h('p', { class: 'kind' }, owner.kind),
      explanation && because(explanation.why)),
    (explanation?.lost ?? []).map((rival) => h('div', { class: 'card rival' },
      h('h3', {}, fullName(rival.policy)),
      h('p', { class: 'kind' }, `${rival.policy.kind}, also matches`),
      because(rival.why))),
  ];
}

function members(w, explanation, rollout) {
  const copyIn = copiesByCluster(w);
  const verdicts = new Map(explanation?.clusters.map((cluster) => [cluster.name, cluster]));
  const chosen = new Set([...copyIn.keys(), ...[...verdicts.values()].filter((v) => v.chosen).map((v) => v.name)]);
  const ailing = (cluster) => troubled(copyIn.get(cluster) ?? {});
  const others = [...verdicts.values()].filter((v) => !chosen.has(v.name));
  const byReason = Map.groupBy(others, (v) => [v.reason, ...(v.problems ?? [])].join('. '));
  return [
    h('h2', {}, 'Members'),
    h('ul', { class: 'members' },
      chosen.size === 0 && h('li', { class: 'card muted' }, 'No cluster has a copy'),
      [...chosen].sort((a, b) => ailing(b) - ailing(a) || a.localeCompare(b))
        .map((cluster) => member(cluster, rollout && revisionIn(rollout, cluster), copyIn.get(cluster), verdicts.get(cluster)))),
    others.length > 0 && h('h2', {}, 'Not chosen'),
    [...byReason].map(([reason, alike]) => h('div', { class: 'card rival' },
      h('h3', {}, alike.map((v) => v.name).join(', ')),
      because(reason))),
  ];
}

function member(cluster, revision, copy = { severity: 'Info', state: 'Pending', unknown: true }, verdict = {}) {
  const replicas = copy.replicas ?? verdict.replicas;
  const problems = verdict.problems ?? (troubled(copy) ? [copy.message] : []);
  const waits = verdict.waits ?? (problems.length === 0 && copy.message ? [copy.message] : []);
  return h('li', { class: 'card', 'data-key': cluster },
    h('div', { class: 'heading' },
      h('h3', {}, h('a', { href: clusterLink(cluster) }, cluster)),
      replicas && h('span', { class: 'muted' }, count(replicas, 'replica')),
      verdict.memberReplicas !== undefined && h('span', { class: 'tag' }, `keeps ${verdict.memberReplicas} of its own`),
      revision && h('span', { class: 'tag' }, `revision ${revision}`),
      verdict.overrides?.map((override) => h('span', { class: 'tag' }, `override ${override.policyName}`)),
      status(copy)),
    verdict.reason && because(verdict.reason),
    waits.map((wait) => h('p', { class: 'wait' }, wait)),
    problems.map((problem) => h('p', { class: 'problem', 'data-severity': copy.severity }, problem)));
}
