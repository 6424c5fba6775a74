// The page's copy of the overview, kept current by the server's events.

const severities = ['Error', 'Warning', 'Info', 'OK'];
const compare = (a = '', b = '') => (a < b ? -1 : Number(a > b));

/** The order of `skein status`: troubles first. */
const troublesFirst = (a, b) =>
  severities.indexOf(a.severity) - severities.indexOf(b.severity) ||
  Number(b.kind === 'Cluster') - Number(a.kind === 'Cluster') ||
  compare(a.namespace, b.namespace) || compare(a.name, b.name) || compare(a.id, b.id);

export const troubled = (row) => row.severity === 'Error' || row.severity === 'Warning';

/** needsAttention is true of what is wrong, and of what waits for a person. */
export const needsAttention = (row) => troubled(row) || Boolean(row.waits);

export const copiesByCluster = (workload) =>
  new Map(workload.copies?.flatMap((copies) => copies.clusters.map((cluster) => [cluster, copies])));

class Table {
  byID = new Map();
  rows = [];

  apply({ put = [], drop = [] }) {
    for (const row of put) this.byID.set(row.id, row);
    for (const id of drop) this.byID.delete(id);
    this.rows = [...this.byID.values()].sort(troublesFirst);
  }
}

const tables = ['troubles', 'clusters', 'workloads', 'rollouts', 'drift'];

export const fleet = {
  /** connecting, live, lost or locked */
  connection: 'connecting',
  /** The server's own view of the hub. It is null until the first event. */
  source: null,
  summary: null,
};

function reset() {
  for (const name of tables) fleet[name] = new Table();
}
reset();

// The token is kept in localStorage, because the browser would send a cookie to every port of this host.
const given = new URLSearchParams(location.search).get('token');
if (given) history.replaceState(null, '', location.pathname + location.hash);
let token = given ?? localStorage.getItem('token') ?? '';

/** The server sends a heartbeat every 3 seconds. This many milliseconds without an event mean that it is not running. */
const longestSilence = 10_000;

const address = (path, parameters) => `api/${path}?${new URLSearchParams({ ...parameters, token })}`;

/** follow keeps `fleet` current. It calls onChange after each change, and onHeartbeat when the server says that there is none. */
export function follow(onChange, onHeartbeat) {
  let events;
  let watchdog;
  const report = (connection) => {
    fleet.connection = connection;
    onChange();
  };
  const expectEvent = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      report('lost');
      connect();
    }, longestSilence);
  };
  const connect = () => {
    events?.close();
    clearTimeout(watchdog);
    // A browser allows six connections to a server, so tabs in the background give theirs up.
    if (document.hidden) return;
    events = new EventSource(address('events'));
    expectEvent();
    let first;
    events.onopen = () => {
      first = true;
      localStorage.setItem('token', token); // only now, so that a stale link does not lock the other tabs
    };
    events.onmessage = ({ data }) => {
      expectEvent();
      if (data === '{}' && !first) return onHeartbeat();
      const patch = JSON.parse(data);
      if (first) reset();
      first = false;
      for (const name of tables) if (patch[name]) fleet[name].apply(patch[name]);
      fleet.source = patch.source ?? fleet.source;
      fleet.summary = patch.summary ?? fleet.summary;
      report('live');
    };
    events.onerror = () => {
      // An EventSource tries again by itself, unless it was refused.
      if (events.readyState !== EventSource.CLOSED) return report('lost');
      clearTimeout(watchdog);
      if (!useStoredToken()) report('locked');
    };
  };
  /** useStoredToken connects with the token that last worked in any tab, if that is another. A link may have an earlier run's. */
  const useStoredToken = () => {
    const stored = localStorage.getItem('token');
    if (!stored || stored === token) return false;
    token = stored;
    connect();
    return true;
  };
  addEventListener('storage', ({ key }) => key === 'token' && useStoredToken());
  document.addEventListener('visibilitychange', connect);
  connect();
}

/** explain resolves to what `skein explain` says of a template, or to the server's words on why it cannot. */
export async function explain(id) {
  try {
    const response = await fetch(address('explain', { id }));
    return response.ok ? { explanation: await response.json() } : { error: (await response.text()).trim(), gone: response.status === 404 };
  } catch (error) {
    return { error: error.message };
  }
}

/** listPods resolves to a workload's pods, to the server's words on why it cannot list them, or to the news that its kind has none. */
export async function listPods(id) {
  try {
    const response = await fetch(address('pods', { id }));
    if (response.status === 204) return { podless: true };
    return response.ok ? { list: await response.json() } : { error: (await response.text()).trim(), forbidden: response.status === 403 };
  } catch (error) {
    return { error: error.message };
  }
}
