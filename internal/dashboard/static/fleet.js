import { h } from './dom.js';
import { problemsCard } from './problems.js';
import { clusterHref, hrefTo, hrefWith, stackHref } from './route.js';
import { badge, card, choice, count, icon, more, note, notice, search, severityBar, severityCounts, stateOf, tone } from './widgets.js';

export function fleetView(page, params) {
  if (page.totals.stacks === 0) {
    return [h('h1', 'Fleet'), h('div.card', notice('Unknown', 'There are no stacks yet',
      'Make one from your manifests, and it will appear here.', 'fedstackctl create NAME -f DIRECTORY --cluster-selector env=prod'))];
  }
  return [
    h('div.title', h('h1', 'Fleet'), filters(page)),
    tiles(page.totals),
    page.filterError && note('The filter on clusters is ignored: ' + page.filterError),
    problemsCard(page.problems),
    page.rows.items.length > 0
      ? card('Stacks by cluster', pager(page, params), matrix(page), more(page.rows, 'stack', 'Narrow the search to see them.'))
      : h('div.card', notice('Unknown', 'No stack matches', h('a', { href: hrefTo('/') }, 'Clear the search and the filters'))),
  ];
}

function filters({ namespaces }) {
  return h('div.controls', { role: 'search' },
    search('q', 'Search stacks and messages'),
    search('clusters', 'Cluster name or label=value'),
    choice('state', 'State', [['', 'Any'], ['Unready', 'Not ready'], ['Error', 'Failing'], ['Warning', 'Waiting'], ['Info', 'In progress'], ['None', 'Ready']]),
    namespaces.length > 1 && choice('namespace', 'Namespace', [['', 'All'], ...namespaces.map(name => [name, name])]));
}

function tiles(totals) {
  const sum = counts => Object.values(counts).reduce((a, b) => a + b, 0);
  const tile = (label, figure, rest, ...below) => h('div.tile', h('h2', label), h('p', h('strong', figure.toLocaleString('en')), h('span.muted', rest)), below);
  return h('div.tiles',
    tile('Problems', sum(totals.problems), '', sum(totals.problems) ? severityCounts(totals.problems) : h('span.counts', h('span', icon('None'), 'Nothing needs attention'))),
    tile('Stacks', totals.readyStacks, ` of ${totals.stacks} ready`),
    tile('Clusters', totals.readyClusters, ` of ${totals.clusters} ready`),
    tile('Stacks in clusters', totals.placements.None ?? 0, ` of ${sum(totals.placements).toLocaleString('en')} ready`, severityBar(totals.placements)));
}

function pager({ columns, clusters, page, pages }, params) {
  const folded = columns.some(column => column.count > 1);
  return [
    h('span.muted', count(clusters, 'cluster'), folded && ', with those in the same state folded'),
    (folded || params.unfold) && h('a.button', { href: hrefWith({ unfold: folded && '1', page: '' }) }, folded ? 'Unfold' : 'Fold'),
    page > 0 && h('a.button', { href: hrefWith({ page: page - 1 }) }, 'Previous'),
    pages > 1 && h('span.muted', `Page ${page + 1} of ${pages}`),
    page < pages - 1 && h('a.button', { href: hrefWith({ page: page + 1 }) }, 'Next'),
  ];
}

function matrix({ rows, columns }) {
  return h('div.scroll', { tabindex: 0 }, h('table.matrix',
    h('thead', h('tr',
      h('th', { scope: 'col' }, 'Stack'),
      h('th', { scope: 'col' }, 'State'),
      columns.map(column => h('th.cluster', { scope: 'col' },
        h('a', { href: clusterHref(column.cluster) }, column.cluster), column.count > 1 && h('small', `and ${column.count - 1} more`))))),
    h('tbody', rows.items.map(row => h('tr',
      h('th', { scope: 'row' }, h('a', { href: stackHref({ namespace: row.namespace, stack: row.name }) }, row.name),
        h('small', `${row.namespace} · revision ${row.revision}`, row.warnings > 0 && ' · ' + count(row.warnings, 'warning'))),
      h('td', badge(row.severity, stateOf(row)), h('span.muted', ' ' + row.readyClusters)),
      row.cells.map((placement, index) => placement
        ? h('td.cluster', { 'data-heading': headingOf(columns[index]) }, cell(row, placement))
        : h('td.cluster.absent', h('span.muted', { title: 'Not placed here' }, '–'))))))));
}

const headingOf = ({ cluster, count }) => count > 1 ? `${cluster} +${count - 1}` : cluster;

function cell(row, placement) {
  return h('a.cell', {
    class: tone(placement.severity), title: placement.message, 'aria-label': `${row.name} in ${placement.name}: ${stateOf(placement)}`,
    href: stackHref({ namespace: row.namespace, stack: row.name, cluster: placement.name }),
  }, icon(placement.severity), stateOf(placement));
}
