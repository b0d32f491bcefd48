import { h } from './dom.js';
import { problemsCard } from './problems.js';
import { clusterHref, hrefTo, stackHref } from './route.js';
import { badge, capitalized, card, more, note, notice, search, severityCounts, stateOf, table } from './widgets.js';

export function clustersView(page) {
  return [
    h('div.title', h('h1', 'Clusters'), h('div.controls', { role: 'search' }, search('clusters', 'Cluster name or label=value'))),
    page.filterError && note('The filter is ignored: ' + page.filterError),
    h('div.card', clusterTable(page), more(page.clusters, 'cluster', 'Narrow the search to see them.')),
  ];
}

function clusterTable({ clusters, total, loading, error }) {
  if (total === 0 && error) return notice('Warning', 'The clusters cannot be listed', capitalized(error));
  if (loading) return note('Loading…');
  if (total === 0) {
    return notice('Unknown', 'There is no cluster to use', 'Join one, or ask an administrator which clusters this namespace may use.', 'fedstackctl join NAME --labels env=prod');
  }
  if (clusters.items.length === 0) return notice('Unknown', 'No cluster matches', h('a', { href: hrefTo('/clusters') }, 'Clear the search'));
  return table(['Cluster', 'State', 'Version', 'Stacks', 'Labels'], clusters.items.map(cluster => [
    h('a.name', { href: clusterHref(cluster.name) }, cluster.name),
    [badge(cluster.severity, cluster.state), cluster.message && h('small', cluster.message)],
    cluster.version, severityCounts(cluster.stacks), labels(cluster),
  ]));
}

function labels(cluster) {
  return h('span.chips', Object.entries(cluster.labels ?? {}).map(([key, value]) =>
    h('a.chip', { href: hrefTo('/clusters', { clusters: `${key}=${value}` }) }, `${key}=${value}`)));
}

export function clusterView({ cluster, problems, stacks }) {
  const fact = (name, value) => h('div', h('dt', name), h('dd', value || '–'));
  return [
    h('nav.crumbs', { 'aria-label': 'Breadcrumb' }, h('a', { href: hrefTo('/clusters') }, 'Clusters')),
    h('div.title', h('h1', cluster.name, badge(cluster.severity, cluster.state))),
    cluster.message && h('p.message', capitalized(cluster.message)),
    h('dl.card.facts', fact('Kubernetes', cluster.version), fact('API server', cluster.server),
      fact('Agent', cluster.hasAgent && (cluster.agentVersion || 'has not connected yet')), fact('Labels', cluster.labels && labels(cluster))),
    problemsCard(problems),
    card('Stacks', [], stacks.items.length === 0
      ? notice('Unknown', 'No stack is placed here', "To place one, name this cluster or match its labels in the stack's placement.")
      : table(['Stack', 'Namespace', 'State', 'Revision', 'Message'], stacks.items.map(({ namespace, name, clusters: [here] }) => [
        h('a.name', { href: stackHref({ namespace, stack: name, cluster: cluster.name }) }, name),
        namespace, badge(here.severity, stateOf(here)), here.revision, here.message,
      ])),
    more(stacks, 'stack')),
  ];
}
