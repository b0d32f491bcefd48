import { actionButton } from './actions.js';
import { detail } from './api.js';
import { h } from './dom.js';
import { hrefWith, stackHref, stackPath } from './route.js';
import { stackHeader } from './stack_header.js';
import { age, badge, capitalized, card, choice, count, icon, loaded, more, note, notice, stateOf, table, tone } from './widgets.js';

// Larger differences start closed.
const maxOpenDifferences = 10;

export function rolloutView(page, params) {
  const { header } = page;
  return [
    stackHeader(header, 'Rollout', params.cluster),
    header.message && h('p.banner', { class: tone(header.severity) }, icon(header.severity), header.message),
    card(`Stages of revision ${header.revision}`, [],
      page.error ? note('The stages cannot be shown: ' + page.error) : h('ol.stages', page.stages.map(each => stage(header, each, page.stages.length))),
      header.clusters.length === 0 && note('The stack is placed in no cluster. Set its placement.')),
    card('History', [], history(page)),
    difference(page, params),
  ];
}

function stage(header, { name, state, severity, approval, approved, soak, maxConcurrent, minClusters, clusters, updated }, stages) {
  const rules = [approval && (approved ? 'approved' : 'needs approval'), soak && `soaks for ${soak}`,
    maxConcurrent && `${maxConcurrent} at a time`, minClusters && `at least ${count(minClusters, 'cluster')}`];
  const total = clusters.items.length + (clusters.more ?? 0);
  return h('li.stage', { class: tone(severity) },
    h('h3', name !== '(rest)' ? name : stages > 1 ? 'Remaining clusters' : 'All clusters', badge(severity, state)),
    h('p.muted', [`${updated} of ${total} updated`, ...rules].filter(Boolean).join(' · ')),
    h('div.bar', { 'aria-hidden': 'true' }, h('span.tone-None', { style: `flex-grow: ${updated / total}` })),
    h('div.chips', clusters.items.map(cluster => h('a.cell', {
      class: tone(cluster.severity), title: cluster.message, href: stackHref({ namespace: header.namespace, stack: header.name, cluster: cluster.name }),
    }, icon(cluster.severity), h('strong', cluster.name), stateOf(cluster), cluster.revision && ` at ${cluster.revision}`))),
    more(clusters, 'cluster'));
}

function history({ header, history }) {
  if (history.length === 0) return notice('Unknown', 'There is no revision yet', 'The first is made once the spec is valid and its sources can be read.');
  const source = ({ member, name, version, commit, digest }) =>
    h('small', [member + ':', name, version, (commit || !name && digest || '').replace(/([0-9a-f]{12})[0-9a-f]{28,}$/, '$1')].filter(Boolean).join(' '));
  const outcomes = { Complete: 'None', RolledBack: 'Error' };
  return table(['Revision', 'Outcome', 'Created', 'Clusters', 'Change', 'Actions'], history.map((revision, index) => [
    [h('strong', revision.number), h('code.muted', ' ' + revision.revision.slice(0, 8))],
    revision.outcome ? badge(outcomes[revision.outcome], revision.outcome) : index === 0 ? badge('Info', 'Latest') : '–',
    age(revision.created), revision.clusters ?? '–', [revision.changeCause ?? (!revision.sources && '–'), revision.sources?.members.map(source)],
    h('div.controls',
      history[index + 1] && h('a.button', { href: hrefWith({ from: history[index + 1].number, to: revision.number }) }, `Compare with ${history[index + 1].number}`),
      revision.undo && actionButton(header, revision.undo)),
  ]));
}

function difference({ header, history }, params) {
  if (history.length < 2 || header.clusters.length === 0) return false;
  const { from = history[1].number, to = history[0].number } = params;
  const { cluster = (header.clusters.find(each => each.revision && each.state !== 'Unreachable') ?? header.clusters[0]).name } = params;
  const revisions = history.map(({ number }) => [number, number]);
  const result = detail(stackPath(header.namespace, header.name) + '/difference', { from, to, cluster }, header.revision);
  return card('Difference',
    [choice('from', 'From', revisions, from), choice('to', 'To', revisions, to), choice('cluster', 'In', header.clusters.map(({ name }) => [name, name]), cluster)],
    loaded(result, differences => [
      differences.items.map(each => objectDifference(each, differences.items.length <= maxOpenDifferences)),
      differences.items.length === 0 && note(`Revisions ${from} and ${to} give ${cluster} the same objects.`),
      more(differences, 'object'),
    ]));
}

function objectDifference({ object, action, obstacle, diff }, open) {
  const classes = { '+': 'added', '-': 'removed', '@': 'muted' };
  return h('details.difference', { open: open && '' },
    h('summary', action && h('strong', capitalized(action) + ' '), object, obstacle && h('span.muted', ' ' + obstacle)),
    diff && h('pre', { tabindex: 0 }, diff.trimEnd().split('\n').map(line => h('span.line', { class: classes[line[0]] }, line))));
}
