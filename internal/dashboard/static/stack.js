import { detail, everyTenSeconds } from './api.js';
import { h } from './dom.js';
import { drawGraph, listedCard, nodeList } from './graph.js';
import { clusterHref, hrefWith, stackHref, stackPath } from './route.js';
import { stackHeader } from './stack_header.js';
import { age, badge, card, choice, icon, loaded, more, note, notice, remedy, search, stateOf, table, tone } from './widgets.js';

const maxClusterButtons = 6;
const minNodesForSearch = 12;

export function stackView(page, params) {
  const { header, graph, withinMember } = page;
  const path = stackPath(header.namespace, header.name);
  return [
    stackHeader(header, 'Graph', params.cluster),
    clusterPicker(page),
    page.blocker && blocker(page),
    h('div.split',
      h('div',
        card(withinMember ? `Objects of ${page.selected.member.title}` : 'Members',
          [graph.total >= minNodesForSearch && search('q', 'Find in the graph'),
            params.view === 'objects' && h('a.button', { href: hrefWith({ view: '', fold: '', q: '' }) }, 'Back to members')],
          graph.total > 0 ? drawGraph(graph) : withinMember ? note('Its objects are not known yet.')
            : notice('Unknown', 'The stack has no members', 'Add some to spec.members, or make it with fedstackctl create.')),
        warnings(page.warnings),
        values(page.values),
        card('Events on the hub', [], events(detail(path + '/events', {}, header.message + everyTenSeconds())))),
      h('aside', listedCard(graph), selection(page, path))),
  ];
}

function clusterPicker({ header: { clusters }, cluster }) {
  const button = each => h('a.cell', { class: tone(each.severity), href: hrefWith({ cluster: each.name }), 'aria-current': each.name === cluster.name && 'true' },
    icon(each.severity), h('strong', each.name), stateOf(each));
  return cluster && h('nav.picker', { 'aria-label': 'Cluster' },
    clusters.slice(0, maxClusterButtons).map(button),
    clusters.length > maxClusterButtons && choice('cluster', `All ${clusters.length}`, clusters.map(each => [each.name, `${each.name}: ${stateOf(each)}`]), cluster.name),
    h('span.muted', cluster.revision && `Revision ${cluster.revision} in `, h('a', { href: clusterHref(cluster.name) }, cluster.name)));
}

function blocker({ blocker: { steps, skipped, severity, reason, message, remedy: advice }, cluster }) {
  const step = (each, index) => {
    const previous = steps[index - 1];
    const entersStack = !each.member || previous && (previous.stack !== each.stack || previous.namespace !== each.namespace);
    const name = [entersStack && `${each.namespace}/${each.stack}`, each.member].filter(Boolean).join(' › ');
    return h('span',
      previous && h('span.muted', index === 1 && skipped ? `waits, through ${skipped} more, for ` : 'waits for '),
      h('a', { href: stackHref(each) }, name), each.cluster && each.cluster !== cluster.name && h('span.muted', ' in ' + each.cluster));
  };
  return h('section.card.problem', { class: tone(severity), 'aria-label': 'Root cause' },
    h('div.cause', h('h2', badge(severity, reason), h('span.locations', steps.map(step))), h('p.message', message)),
    remedy(advice));
}

function selection({ selected, cluster, objectsError, values, withinMember }, path) {
  if (!selected) return h('div.card', notice('Unknown', 'No member is selected', 'Select one in the graph to see its message, Events and manifest.'));
  const { member, object, objects } = selected;
  const described = node => [
    h('p.message', node.state && badge(node.severity, node.state), node.subtitle && h('span.muted', ' ' + node.subtitle)),
    node.message && h('p.message', node.message),
  ];
  const target = object && { cluster: cluster.name, object: object.name };
  const showObjects = hrefWith({ view: 'objects', member: member.name, fold: '', q: '' });
  return [
    card(member.name, member.many && !withinMember && h('a.button', { href: showObjects }, 'Graph of its objects'),
      h('div.padded', described(member)),
      member.many && nodeList(objects, 'object'),
      selected.loading && note('Loading its objects…'),
      objectsError && note('Its objects are not known: ' + objectsError)),
    object && card(object.name, [],
      member.many && h('div.padded', described(object)),
      h('h3.section', 'Events'),
      events(detail(path + '/events', target, object.message + everyTenSeconds())),
      h('h3.section', 'Rendered manifest'),
      loaded(detail(path + '/manifest', target, JSON.stringify([cluster.revision, object.state, values])), manifest => h('pre', { tabindex: 0 }, manifest))),
  ];
}

function events(result) {
  return loaded(result, list => [
    h('ul.events', list.items.map(event => h('li',
      icon(event.type === 'Warning' ? 'Warning' : 'Unknown'),
      h('div',
        h('p', h('strong', event.reason), h('span.muted', ` ${event.object.kind} ${event.object.name} · `, age(event.time), event.count > 1 && ` · ${event.count} times`)),
        h('p', event.message))))),
    list.items.length === 0 && note('There are no recent Events.'),
    more(list, 'Event', 'fedstackctl events lists them all.'),
  ]);
}

function warnings(all) {
  return all.length > 0 && card('Warnings', [],
    table(['Reason', 'Member', 'Message'], all.map(({ reason, member, message }) => [badge('Warning', reason), member ?? '–', message])));
}

function values(all) {
  return all.items.length > 0 && card('Values', [],
    table(['Member', 'Output or input'], all.items.map(({ member, text }) => [member, h('code', text)])), more(all, 'value'));
}
