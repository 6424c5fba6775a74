// The frame around the views: navigation, search, keys, theme and the state of the connection.
import { h, update } from './dom.js';
import { fleet, follow, needsAttention } from './fleet.js';
import { arrive, goBack, leave, origin } from './history.js';
import { empty, number, status } from './parts.js';
import { link, route } from './route.js';
import { drift } from './views/drift.js';
import { gridPlace, restoreGrid } from './views/grid.js';
import { overview } from './views/overview.js';
import { rollouts } from './views/rollouts.js';
import { refresh, workload } from './views/workload.js';
import { workloads } from './views/workloads.js';

const views = new Map(Object.entries({ overview, workloads, workload, rollouts, drift }));
const tabs = [
  { view: 'overview', title: 'Overview', table: 'troubles' },
  { view: 'workloads', title: 'Workloads', table: 'workloads' },
  { view: 'rollouts', title: 'Rollouts', table: 'rollouts' },
  { view: 'drift', title: 'Drift', table: 'drift' },
];

const $ = (selector) => document.querySelector(selector);
const main = $('main');
const searchBox = $('#search');

/** listed returns the route that has a tab and a search: for one workload, that is the one that it was opened from. */
function listed(here) {
  if (here.view !== 'workload') return here;
  return origin().view === 'workload' ? { view: 'workloads', q: '' } : origin();
}

/** entered is false until the first view has been drawn, and given the focus. */
let entered = false;

function draw() {
  const here = route();
  const { view, q } = listed(here);
  const current = tabs.find((tab) => tab.view === view);
  const focused = main.contains(document.activeElement);
  document.title = [here.id ?? current?.title, 'Skein'].filter(Boolean).join(' · ');
  update($('nav'), tabs.map((tab) => drawTab(tab, tab === current, q)));
  if (searchBox.value !== q) searchBox.value = q;
  drawConnection();

  if (fleet.connection === 'locked') {
    update(main, empty('This page needs its token',
      'Open the address that this command printed, in another tab. This page then continues by itself.', 'skein dashboard'));
  } else if (!views.has(here.view)) {
    update(main, empty('There is no such page', h('a', { href: '#/' }, 'Go to the overview')));
  } else if (fleet.source) {
    views.get(here.view)(main, here, draw);
    // Nothing has the focus after a load, or once the row that had it has gone.
    if ((focused || !entered) && document.activeElement === document.body) enter();
    entered = true;
  }
}

function drawTab({ view, title, table }, current, q) {
  const troubles = fleet[table].rows.filter(needsAttention).length;
  return h('a', { href: link({ view, q }), 'aria-current': current && 'page' }, title,
    troubles > 0 && h('span', { class: 'count', title: 'Need attention' }, number(troubles), h('span', { class: 'unseen' }, ' need attention')));
}

function drawConnection() {
  const { outage, server, namespaces } = fleet.source ?? {};
  const [severity, state, alert] = {
    connecting: ['Info', 'Connecting'],
    locked: ['Error', 'Locked'],
    lost: ['Error', 'Disconnected', 'The connection to skein dashboard is lost, or the command is suspended, so this page may be out of date. Trying again…'],
    live: outage ? ['Warning', 'Out of date', `This page may be out of date: ${outage}. Trying again…`] : ['OK', 'Live'],
  }[fleet.connection];
  update($('#connection'), status({ severity, state }));
  update($('#scope'), namespaces && `Only ${namespaces.join(', ')}`);
  update($('#server'), server);
  update($('#alert'), alert);
}

/** enter moves the focus into the view, so that the arrow keys work at once. */
const enter = () => ($('[role=grid]') ?? main).focus({ preventScroll: true });

/** place describes where the reader is in the view. A link is known by its address, as it will be drawn anew. */
const place = () => ({
  top: main.scrollTop,
  grid: gridPlace(),
  link: main.contains(document.activeElement) && document.activeElement.getAttribute('href'),
});

function restore({ top, grid, link: address }) {
  main.scrollTop = top;
  restoreGrid(grid);
  if (!grid && address) main.querySelector(`a[href="${CSS.escape(address)}"]`)?.focus({ preventScroll: true });
}

let shown = route();
arrive();
addEventListener('hashchange', ({ oldURL }) => {
  const here = route();
  const moved = here.view !== shown.view || here.id !== shown.id;
  leave(place());
  const saved = arrive(new URL(oldURL).hash);
  shown = here;
  if (moved) main.replaceChildren();
  draw();
  if (moved) {
    main.scrollTop = 0;
    enter();
  }
  if (saved) restore(saved);
});

function setSearch(q) {
  const here = route();
  shown = { ...listed(here), id: undefined, q };
  if (here.view === shown.view) {
    history.replaceState(history.state, '', link(shown));
  } else {
    leave(place());
    history.pushState(null, '', link(shown));
    arrive(link(here));
    main.replaceChildren();
  }
  draw();
}
searchBox.addEventListener('input', () => setSearch(searchBox.value));

const root = document.documentElement;
root.dataset.theme = localStorage.getItem('theme') ?? '';
function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme);
}
$('#theme').addEventListener('click', switchTheme);

$('#share').addEventListener('click', async ({ target }) => {
  target.textContent = await navigator.clipboard.writeText(location.href).then(() => 'Copied', () => 'Not copied');
  setTimeout(() => (target.textContent = 'Copy link'), 1500);
});

/** back leaves one workload or rollout for the view that it was opened from, and otherwise clears the search. */
function back() {
  if (route().view === 'workload' || (route().id && history.state.from !== undefined)) return goBack();
  setSearch('');
  enter();
}

main.addEventListener('click', (event) => {
  if (!event.target.closest('.back') || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goBack();
});

addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const keys = { Escape: back };
  if (event.target === searchBox) {
    Object.assign(keys, { Enter: enter, ArrowDown: enter });
  } else {
    Object.assign(keys, { '/': () => searchBox.select(), t: switchTheme });
    tabs.forEach(({ view }, i) => (keys[i + 1] = () => (location.hash = link({ view, q: listed(route()).q }))));
  }
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
});

addEventListener('resize', draw);
follow(draw, () => route().view === 'workload' && refresh(route().id, draw));
draw();
