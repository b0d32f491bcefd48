import { h } from './dom.js';
import { hrefWith, stackHref } from './route.js';
import { card, icon, more, note, notice, search, tone } from './widgets.js';

// A graph shrinks to fit its card, but only so far. Then it scrolls.
const smallestScale = 0.72;
const textStart = 32;

// hrefOf says what selecting a node does.
function hrefOf(node) {
  switch (node.kind) {
    case 'member': return hrefWith({ member: node.name, object: '', fold: '' });
    case 'object': return hrefWith({ object: node.name, fold: '' });
    case 'fold': return hrefWith({ fold: node.name, q: '' });
    case 'stack': return node.link && stackHref(node.link);
  }
}

export function drawGraph(graph) {
  const arrow = id => h('marker', { id, viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: 'userSpaceOnUse', orient: 'auto' },
    h('path', { d: 'M0 0L8 4L0 8z' }));
  return [
    h('div.canvas', { tabindex: 0 }, h('svg.graph', {
      viewBox: `0 0 ${graph.width} ${graph.height}`, role: 'group', 'aria-label': 'Dependency graph',
      style: `max-width: ${graph.width}px; min-width: ${graph.width * smallestScale}px`,
    },
    h('defs', arrow('arrow'), arrow('path-arrow')),
    h('g', graph.edges.toSorted((a, b) => !!a.onPath - !!b.onPath).map(edge => h('path.edge', { d: curve(edge.points), class: [edge.inferred && 'inferred', edge.onPath && 'on-path'] }))),
    // The Tab key follows this order.
    h('g', graph.nodes.toSorted((a, b) => a.x - b.x || a.y - b.y).map(node => drawNode(node, graph))))),
    h('p.legend',
      graph.edges.length > 0 ? h('span', h('i.line'), 'dependency, then dependent') : 'None of these depends on another.',
      graph.edges.some(edge => edge.inferred) && h('span', h('i.line.inferred'), 'inferred'),
      graph.edges.some(edge => edge.onPath) && h('span', h('i.line.on-path'), 'path to the root cause'),
      graph.total > graph.nodes.length && h('span', `${graph.total.toLocaleString('en')} nodes are folded into ${graph.nodes.length}: select a fold, or search`)),
  ];
}

function curve([first, ...rest]) {
  let previous = first;
  return `M${first.x} ${first.y}` + rest.map(point => {
    const middle = (previous.x + point.x) / 2;
    const segment = `C${middle} ${previous.y} ${middle} ${point.y} ${point.x} ${point.y}`;
    previous = point;
    return segment;
  }).join('');
}

const ruler = new OffscreenCanvas(0, 0).getContext('2d');

// fit shortens a text in the middle, because long names may differ only at their start or only at their end.
function fit(text, font, room) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  let shown = text;
  for (let kept = Math.min(text.length, 40); kept > 3 && ruler.measureText(shown).width > room; kept--) {
    const start = Math.floor(kept / 2);
    shown = text.slice(0, start) + '…' + text.slice(start - kept + 1);
  }
  return shown;
}

function drawNode(node, { nodeWidth: width, nodeHeight: height }) {
  const room = width - textStart - 8;
  const offset = node.many ? 5 : 0;
  const href = hrefOf(node);
  const label = [node.title, node.subtitle, node.state].filter(Boolean).join(', ');
  return h(href ? 'a.node' : 'g.node', {
    href, role: !href && 'img', 'aria-label': label, 'aria-current': node.selected && 'true', transform: `translate(${node.x} ${node.y})`,
    class: [tone(node.severity), node.kind, node.onPath && 'on-path'],
  },
  h('title', [label, node.message].filter(Boolean).join('\n')),
  h('rect.ring', { x: -4, y: -4, width: width + 8 + offset, height: height + 8 + offset, rx: 13 }),
  node.many && h('rect.box.behind', { x: offset, y: offset, width, height, rx: 10 }),
  h('rect.box', { width, height, rx: 10 }),
  icon(node.severity, { x: 11, y: 10 }),
  h('text.name', { x: textStart, y: 23 }, fit(node.title, '600 13px', room)),
  h('text.kind', { x: textStart, y: 39 }, fit(node.subtitle ?? '', '11.5px', room)),
  h('text.state', { x: textStart, y: 54 }, node.state));
}

// nodeList lists nodes as links, for those that the graph has no room for.
export function nodeList(nodes, noun) {
  return [
    h('ul.nodes', nodes.items.map(node => h('li', h('a', { href: hrefOf(node) },
      icon(node.severity), h('span.name', node.title), h('span.muted', node.subtitle), h('span.state', { class: tone(node.severity) }, node.state))))),
    nodes.items.length === 0 && note('Nothing matches.'),
    more(nodes, noun, 'Search their graph to find them.'),
  ];
}

export function listedCard({ listed }) {
  return listed && card('Folded or found', h('a.button', { href: hrefWith({ fold: '', q: '' }) }, 'Close'), nodeList(listed, 'node'));
}

export function dependenciesView(graph) {
  return [
    h('div.title', h('h1', 'Dependencies'), h('div.controls', { role: 'search' }, search('q', 'Find a stack'))),
    h('div.split',
      card('Between stacks', [], graph.total > 0 ? drawGraph(graph) : notice('Unknown', 'There are no stacks yet', 'Make one with fedstackctl create.')),
      graph.listed && h('aside', listedCard(graph))),
  ];
}
