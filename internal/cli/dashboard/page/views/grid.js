// The grid. Only the cells in view exist, so its cost depends on the window and not on the fleet.
import { h, update } from '../dom.js';
import { copiesByCluster } from '../fleet.js';
import { count, fullName, name, states, status } from '../parts.js';
import { clusterLink, workloadLink } from '../route.js';
import { shortener } from '../shorten.js';

/** In a window up to this wide, a workload's kind and state go under its name. */
const narrow = 1000;
const narrowest = 48;
const widest = 260;
/** A column at least this wide has capacity for its title lying down, and for words in its cells. */
const roomy = 120;

let grid;
let rows = [];
let columns = [];
let size;
let rowHeight;
/** The address whose rows these are. */
let address;
/** shorten has a function for the rows' names, and one for the columns'. */
let shorten;
/** The indexes of the rows and columns that exist. */
let drawn;
/** The cursor follows its workload when the rows change. Column -1 is the workload's name. */
const cursor = { id: '', row: 0, column: -1 };

const clamp = (n, least, most) => Math.max(least, Math.min(n, most));
const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, i) => from + i);
const px = (n) => `${n}px`;
const compact = new Intl.NumberFormat('en', { notation: 'compact' });

export function drawGrid(frame, workloads, clusters, at) {
  rows = workloads;
  columns = clusters;
  shorten = { row: shortener(() => rows.map(fullName)), column: shortener(() => columns.map((cluster) => cluster.name)) };
  const fresh = !frame.contains(grid ?? null);
  if (fresh) {
    grid = h('div', { class: 'card grid', role: 'grid', tabindex: 0, 'aria-label': 'Workloads by clusters' });
    grid.addEventListener('scroll', onScroll, { passive: true });
    grid.addEventListener('keydown', onKey);
    grid.addEventListener('click', onClick);
    frame.replaceChildren(grid);
  }
  const moved = fresh || at !== address;
  address = at;
  if (moved) moveTo(0, -1);
  else seek();
  measure(frame);
  draw();
  if (moved) reveal();
}

/** seek finds the cursor's workload again. If that has gone, the cursor stays where it is. */
function seek() {
  const found = rows.findIndex((row) => row.id === cursor.id);
  moveTo(found < 0 ? cursor.row : found, cursor.column);
}

/** gridPlace returns the grid's scroll position and cursor for restoreGrid, if the grid is shown. */
export const gridPlace = () => grid?.isConnected && { top: grid.scrollTop, left: grid.scrollLeft, cursor: { ...cursor } };

export function restoreGrid(place) {
  if (!place || !grid?.isConnected) return;
  Object.assign(cursor, place.cursor);
  seek();
  grid.scrollTo(place.left, place.top);
  draw();
}

function measure(frame) {
  const width = frame.clientWidth - 20; // borders and a scroll bar
  const stacked = innerWidth <= narrow;
  const side = clamp(Math.round(width * (stacked ? 0.45 : 0.38)), 204, 560);
  rowHeight = stacked ? 44 : 32;
  const column = clamp(Math.floor((width - side) / columns.length), narrowest, widest);
  const upright = clamp(44 + 7 * Math.max(...columns.map((cluster) => cluster.name.length)), 72, 200);
  size = { side, column, head: column < roomy ? upright : 52, height: frame.clientHeight };
  // These leave out the padding and, beside a workload's name, its kind and state.
  size.name = side - (stacked ? 24 : 230);
  size.title = column < roomy ? size.head - 38 : column - 20;
  grid.classList.toggle('tight', column < roomy);
  grid.ariaRowCount = rows.length + 1;
  grid.ariaColCount = columns.length + 1;
  for (const [property, value] of Object.entries({ side, column, head: size.head, row: rowHeight })) grid.style.setProperty(`--${property}`, px(value));
}

function visible() {
  // The offsets are those of the last drawing, which may have been larger.
  const top = clamp(grid.scrollTop, 0, size.head + rows.length * rowHeight - grid.clientHeight);
  const left = clamp(grid.scrollLeft, 0, size.side + columns.length * size.column - grid.clientWidth);
  const inView = (offset, length, step, total) =>
    range(Math.max(0, Math.floor(offset / step) - 1), Math.min(total, Math.ceil((offset + length) / step) + 1));
  return {
    down: inView(top, size.height - size.head, rowHeight, rows.length),
    across: inView(left, grid.clientWidth - size.side, size.column, columns.length),
  };
}

function draw() {
  const { down, across } = (drawn = visible());
  const style = { width: px(size.side + columns.length * size.column), height: px(size.head + rows.length * rowHeight) };
  update(grid, h('div', { class: 'canvas', role: 'rowgroup', style }, header(across), down.map((r) => row(r, across))));
  pointAtCursor();
}

/** onScroll leaves alone the rows that stay in view. */
function onScroll() {
  const { down, across } = visible();
  if (String(across) !== String(drawn.across)) return draw();
  const [head, ...old] = grid.firstChild.children;
  old.filter((_, i) => !down.includes(drawn.down[i])).forEach((element) => element.remove());
  head.after(...down.filter((r) => r < drawn.down[0]).map((r) => row(r, across)));
  grid.firstChild.append(...down.filter((r) => r > drawn.down.at(-1)).map((r) => row(r, across)));
  drawn.down = down;
  pointAtCursor();
}

function pointAtCursor() {
  if (grid.querySelector('#cursor')) grid.setAttribute('aria-activedescendant', 'cursor');
  else grid.removeAttribute('aria-activedescendant');
}

const at = (c) => ({ 'aria-colindex': c + 2, style: { left: px(size.side + c * size.column) } });

const header = (across) =>
  h('div', { role: 'row', class: 'head', 'aria-rowindex': 1 },
    h('div', { role: 'columnheader', class: 'side', 'aria-colindex': 1 }, 'Workload'),
    across.map((c) => h('div', { role: 'columnheader', class: 'cell', title: `${columns[c].name}: ${columns[c].state}`, ...at(c) },
      h('a', { href: clusterLink(columns[c].name), tabindex: -1 }, shorten.column(columns[c].name, size.title)), status(columns[c]))));

function row(r, across) {
  const workload = rows[r];
  const copyIn = copiesByCluster(workload);
  const short = shorten.row(fullName(workload), size.name);
  const id = (c) => r === cursor.row && c === cursor.column && 'cursor';
  return h('div', { role: 'row', 'aria-rowindex': r + 2, style: { top: px(size.head + r * rowHeight) } },
    h('div', { role: 'rowheader', class: 'side', 'aria-colindex': 1, id: id(-1) },
      h('a', { href: workloadLink(workload.id), tabindex: -1, title: fullName(workload), 'aria-label': fullName(workload) },
        short === fullName(workload) ? name(workload) : short),
      h('span', { class: 'kind', title: workload.kind }, workload.kind),
      status(workload)),
    across.map((c) => cell(workload, copyIn.get(columns[c].name), columns[c].name, { id: id(c), ...at(c) })));
}

function cell(workload, copy, cluster, place) {
  const attributes = { role: 'gridcell', class: 'cell', ...place };
  if (!copy) return h('div', { ...attributes, 'aria-label': `${cluster}: no copy` });
  const label = `${cluster}: ${[states(copy), copy.replicas && count(copy.replicas, 'replica'), copy.message].filter(Boolean).join(', ')}`;
  const share = workload.replicas ? Math.min(1, (copy.replicas ?? 0) / workload.replicas) : 0;
  const wide = size.column >= roomy;
  return h('div', { ...attributes, title: label, 'aria-label': label },
    h('span', { class: 'copy', 'data-severity': copy.severity, 'data-unknown': copy.unknown && '', style: wide ? { '--filled': `${Math.round(100 * share)}%` } : {} },
      copy.replicas && (wide ? copy.replicas : compact.format(copy.replicas)),
      wide && copy.severity !== 'OK' && h('small', {}, states(copy))));
}

function moveTo(r, c) {
  cursor.row = clamp(r, 0, rows.length - 1);
  cursor.column = clamp(c, -1, columns.length - 1);
  cursor.id = rows[cursor.row].id;
}

/** reveal scrolls as little as brings the cursor out from under the headers, and into view. */
function reveal() {
  const y = cursor.row * rowHeight;
  const x = Math.max(0, cursor.column) * size.column;
  grid.scrollTop = clamp(grid.scrollTop, y + rowHeight + size.head - grid.clientHeight, y);
  grid.scrollLeft = clamp(grid.scrollLeft, x + size.column + size.side - grid.clientWidth, x);
  draw();
}

function open() {
  location.hash = workloadLink(cursor.id);
}

function onKey(event) {
  if (event.altKey || event.metaKey) return;
  if (event.key === 'Enter') return open();
  const { row: r, column: c } = cursor;
  const screenful = Math.floor((grid.clientHeight - size.head) / rowHeight);
  const target = {
    ArrowUp: [r - 1, c],
    ArrowDown: [r + 1, c],
    ArrowLeft: [r, c - 1],
    ArrowRight: [r, c + 1],
    PageUp: [r - screenful, c],
    PageDown: [r + screenful, c],
    Home: [event.ctrlKey ? 0 : r, -1],
    End: [event.ctrlKey ? Infinity : r, Infinity],
  }[event.key];
  if (!target) return;
  event.preventDefault();
  moveTo(...target);
  reveal();
}

function onClick({ target }) {
  const clicked = target.closest('[role=gridcell], [role=rowheader]');
  if (!clicked) return;
  moveTo(clicked.parentNode.ariaRowIndex - 2, clicked.ariaColIndex - 2);
  if (!target.closest('a')) open();
}
