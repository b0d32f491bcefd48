import { actionDialog } from './actions.js';
import { call, forgetUnusedDetails, watch } from './api.js';
import { clustersView, clusterView } from './clusters.js';
import { h, render } from './dom.js';
import { fleetView } from './fleet.js';
import { dependenciesView } from './graph.js';
import { rolloutView } from './rollout.js';
import { currentRoute, hrefTo } from './route.js';
import { stackView } from './stack.js';
import { capitalized, icon, note, notice } from './widgets.js';

// A view's data is at the same path under /api, unless it has an endpoint.
const views = [
  { pattern: /^\/$/, section: 'Fleet', endpoint: '/fleet', draw: fleetView },
  { pattern: /^\/stacks\/[\w.-]+\/[\w.-]+$/, section: 'Fleet', draw: stackView },
  { pattern: /^\/stacks\/[\w.-]+\/[\w.-]+\/rollout$/, section: 'Fleet', draw: rolloutView },
  { pattern: /^\/dependencies$/, section: 'Dependencies', draw: dependenciesView },
  { pattern: /^\/clusters$/, section: 'Clusters', draw: clustersView },
  { pattern: /^\/clusters\/[\w.-]+$/, section: 'Clusters', draw: clusterView },
];
const sections = { Fleet: '/', Dependencies: '/dependencies', Clusters: '/clusters' };

// connection is undefined until the first message, and null while the program does not answer.
let connection;
// shown is the last answer, with the route that it is for.
let shown = {};
let latestRequest = 0;
let loading = false;
let outdated = false;

async function load() {
  const request = ++latestRequest;
  const route = currentRoute();
  const view = views.find(({ pattern }) => pattern.test(route.path));
  [loading, outdated] = [true, false];
  const result = view ? await call(view.endpoint ?? route.path, route.params) : { error: 'The dashboard has no such page.', status: 404 };
  if (request !== latestRequest) return;
  loading = false;
  const previous = shown;
  // If the program has gone, what it last said is still worth seeing.
  if (result.status !== 0 || route.path !== previous.path) shown = { ...route, view, ...result };
  draw();
  if (shown.path !== previous.path && previous.path) {
    scrollTo(0, 0);
    document.querySelector('main').focus({ preventScroll: true });
  }
  if (JSON.stringify([shown.path, shown.params]) !== JSON.stringify([previous.path, previous.params])) revealSelection();
  if (outdated) load();
}

// revealSelection scrolls a graph that is larger than its card, but not the page.
function revealSelection() {
  const node = document.querySelector('.node[aria-current]');
  if (!node) return;
  const canvas = node.closest('.canvas');
  const [inner, outer] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
  const offset = (start, end, size) => inner[start] < outer[start] || inner[end] > outer[end] ? inner[start] - outer[start] - (outer[size] - inner[size]) / 2 : 0;
  canvas.scrollBy(offset('left', 'right', 'width'), offset('top', 'bottom', 'height'));
}

function draw() {
  render(document.getElementById('app'), [
    topBar(),
    h('div', { role: 'alert' }, connectionBanner()),
    h('main', { tabindex: -1 }, content()),
    actionDialog(),
  ]);
  forgetUnusedDetails();
  document.title = [document.querySelector('h1')?.firstChild.textContent, 'FedStack'].filter(Boolean).join(' · ');
}

function content() {
  const { data, error, status, view, params } = shown;
  if (data) return view.draw(data, params);
  if (!error) return note('Loading…');
  const titles = { 401: 'This URL is out of date', 403: 'You may not see this', 404: 'Not found' };
  const advice = {
    403: 'Ask an administrator for the view role in a namespace of the hub, and start fedstackctl dashboard with -n.',
    404: h('a', { href: hrefTo('/') }, 'Go to the fleet'),
  };
  const explanation = status === 403 ? [advice[status], h('small', capitalized(error))] : [capitalized(error), h('br'), advice[status]];
  return h('div.card', notice('Warning', titles[status] ?? 'This cannot be shown now', explanation));
}

function topBar() {
  const isLive = connection && !connection.lost;
  return h('header',
    h('button.skip', { type: 'button', onclick: () => document.querySelector('main').focus() }, 'Skip to the content'),
    h('a.brand', { href: hrefTo('/') }, h('img', { src: '/static/icon.svg', alt: '', width: 26, height: 26 }), 'FedStack'),
    h('nav', { 'aria-label': 'Main' }, Object.entries(sections).map(([name, path]) =>
      h('a', { href: hrefTo(path), 'aria-current': shown.view?.section === name && 'page' }, name))),
    h('span.hub', connection && [connection.hub, connection.namespace ?? 'all namespaces'].filter(Boolean).join(' · ')),
    h('span.live', connection === undefined ? 'Connecting' : [icon(isLive ? 'None' : 'Error'), isLive ? 'Live' : 'Not live']),
    h('button', { type: 'button', onclick: toggleTheme }, isDark() ? 'Light theme' : 'Dark theme'));
}

function connectionBanner() {
  const banner = (title, text) => h('p.banner.tone-Error', icon('Error'), h('span', h('strong', title), ' ', text));
  if (connection === null) return banner('fedstackctl dashboard has stopped.', 'Start it again, and open the new URL that it prints.');
  return connection?.lost && !connection.forbidden &&
    banner('The hub is lost.', `This is its last known state, until it answers again. ${capitalized(connection.lost)}`);
}

const theme = document.documentElement.dataset;
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const isDark = () => theme.theme ? theme.theme === 'dark' : prefersDark.matches;

function toggleTheme() {
  localStorage.theme = theme.theme = isDark() ? 'light' : 'dark';
  draw();
}

theme.theme = localStorage.theme ?? '';
prefersDark.addEventListener('change', draw);
addEventListener('redraw', draw);
addEventListener('hashchange', load);
addEventListener('keydown', event => {
  if (event.key !== '/' || event.target.matches('input, select')) return;
  event.preventDefault();
  document.querySelector('input[type=search]')?.focus();
});
watch(state => {
  connection = state;
  // Changes that come faster than the answers are merged.
  loading ? outdated = true : load();
});
draw();
load();
