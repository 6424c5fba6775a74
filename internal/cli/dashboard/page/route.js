// All that the page shows is chosen by the URL's fragment, as in #/workloads?q=shop, so any address can be shared.

/** route returns the name and the parameters of the current view, or of that in another fragment. */
export function route(fragment = location.hash) {
  const [, view, query] = fragment.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { q: '', ...Object.fromEntries(new URLSearchParams(query)), view: view || 'overview' };
}

/** link returns the address of a route. Empty parameters are left out. */
export function link({ view, ...parameters }) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return `#/${view}${query && '?'}${query.replaceAll('%2F', '/').replaceAll('%3A', ':')}`;
}

export const workloadLink = (id) => link({ view: 'workload', id });

export const rolloutLink = (id) => link({ view: 'rollouts', id });

export const clusterLink = (name) => link({ view: 'workloads', q: `cluster:${name}` });
