// What the page remembers of each entry of the browser's history: where it was reached from, and the reader's place in it.
import { link, route } from './route.js';

const places = new Map();
let entry;

/**
 * arrive takes up the browser's present entry, and returns the place that was saved for it, if any. `from` is the address that a
 * new entry is reached from.
 */
export function arrive(from) {
  if (!history.state?.id) history.replaceState({ id: crypto.randomUUID(), from }, '');
  entry = history.state.id;
  return places.get(entry);
}

/** leave saves the reader's place in the entry that is being left. */
export const leave = (place) => places.set(entry, place);

/** origin returns the route that the present entry was reached from, or that of the grid for one that was opened directly. */
export const origin = () => route(history.state?.from ?? link({ view: 'workloads' }));

/** goBack returns to the origin. */
export function goBack() {
  if (history.state?.from === undefined) location.hash = link(origin());
  else history.back();
}
