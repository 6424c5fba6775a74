// The copies that someone changed in a member: which fields, and who.
import { h, update } from '../dom.js';
import { fleet } from '../fleet.js';
import { empty, heading, name, noMatch, number, page, status, table, time, unread } from '../parts.js';
import { clusterLink, workloadLink } from '../route.js';
import { search } from '../search.js';

export function drift(main, route) {
  const all = fleet.drift.rows;
  const found = search(all, route.q, { text: (d) => [d.cluster, ...(d.fields ?? []).flatMap((f) => [f.path, f.manager])], clusters: (d) => [d.cluster] });
  const [shown, more] = page(found, route, 'show', 100);
  update(main, h('div', { class: 'page' }, unread(fleet.source), all.length === 0
    ? empty('No drift', 'When someone changes a copy in a member, the fields that differ and who changed them appear here.')
    : h('section', {}, heading('Drift', number(found.length), hint()), found.length === 0 ? noMatch(route, 'copies') : driftTable(shown), more)));
}

const hint = () => h('span', { class: 'legend muted' }, h('span', {}, 'For the values, run ', h('code', {}, 'skein drift')));

export const driftTable = (rows) =>
  table('drift', { state: 'State', subject: 'Workload', where: 'Cluster', fields: 'Fields', when: 'Detected' }, rows.map((d) =>
    h('tr', { 'data-key': d.id },
      h('td', { class: 'state' }, status(d)),
      h('th', { scope: 'row' }, h('a', { href: workloadLink(d.workload) }, name(d)), ' ', h('span', { class: 'kind' }, d.kind)),
      h('td', { class: 'where' }, h('a', { href: clusterLink(d.cluster) }, d.cluster)),
      h('td', { class: 'fields' }, d.deleted && 'The copy was deleted', d.fields?.map(field),
        d.omittedFields && h('div', { class: 'detail' }, `and ${number(d.omittedFields)} more`)),
      h('td', { class: 'when muted' }, time(d.detectedAt)))));

const field = (f) => h('div', {}, h('code', {}, f.path), f.manager && h('span', { class: 'muted' }, ` by ${f.manager}`));
