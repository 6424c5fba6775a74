// The pieces that several views share.
import { h } from './dom.js';
import { link } from './route.js';

export const number = (n) => n.toLocaleString('en');

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export const fullName = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);

/** status shows a state as a word, a shape and a colour. */
export const status = ({ severity, state, also, unknown }) =>
  h('span', { class: 'status', 'data-severity': severity, 'data-unknown': unknown && '' }, states({ state, also }));

export const states = ({ state, also }) => (also ? `${state} + ${also}` : state);

/** next shows what a person can do. One click selects a whole command. */
export const next = (actions = []) =>
  actions.length > 0 && h('ul', { class: 'next' }, actions.map(({ purpose, command }) =>
    h('li', {}, purpose, command && [': ', h('code', {}, command)])));

export const name = (row) => [row.namespace && h('span', { class: 'muted' }, `${row.namespace}/`), row.name];

export const time = (text) =>
  text && h('time', { datetime: text }, new Date(text).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' }));

export const heading = (title, note, ...more) =>
  h('div', { class: 'heading' }, h('h2', {}, title), note && h('span', { class: 'muted' }, note), more);

/** table takes its columns as a map from class to title. */
export const table = (kind, columns, rows) =>
  h('div', { class: 'card', 'data-key': kind }, h('table', { class: kind },
    h('thead', {}, h('tr', {}, Object.entries(columns).map(([column, title]) => h('th', { scope: 'col', class: column }, title)))),
    h('tbody', {}, rows)));

export const empty = (title, text, command) =>
  h('div', { class: 'card empty' }, h('h3', {}, title), h('p', {}, text), command && h('pre', {}, command));

export const unread = (source) =>
  h('section', { 'data-key': 'unread' }, source.unread && h('div', { class: 'card note' },
    h('h3', {}, 'You see a part of the fleet. This could not be read:'),
    h('ul', {}, source.unread.map((text) => h('li', {}, text)))));

export const noMatch = (route, what) =>
  empty(`No ${what} match`, h('a', { href: link({ view: route.view }) }, 'Clear the search'));

/** page cuts a long list short, and returns with it a link to more. The length is a parameter of the route. */
export function page(rows, route, parameter, usual) {
  const shown = rows.slice(0, Number(route[parameter]) || usual);
  const rest = rows.length - shown.length;
  const more = h('a', { class: 'more', href: link({ ...route, [parameter]: shown.length + 100 }) }, `Show more (${number(rest)} left)`);
  return [shown, rest > 0 && more];
}
