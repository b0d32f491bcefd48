import { actionButton } from './actions.js';
import { h } from './dom.js';
import { hrefTo, stackPath } from './route.js';
import { badge, stateOf } from './widgets.js';

export function stackHeader(header, currentTab, cluster) {
  const path = stackPath(header.namespace, header.name);
  const tab = (name, suffix) => h('a', { href: hrefTo(path + suffix, { cluster }), 'aria-current': name === currentTab && 'page' }, name);
  return [
    h('nav.crumbs', { 'aria-label': 'Breadcrumb' },
      h('a', { href: hrefTo('/') }, 'Fleet'), h('a', { href: hrefTo('/', { namespace: header.namespace }) }, header.namespace)),
    h('div.title',
      h('h1', header.name, badge(header.severity, stateOf(header)),
        h('span.summary', `Revision ${header.revision}`, header.readyClusters && ` · ${header.readyClusters} clusters ready`)),
      h('div.controls', header.actions.map(action => actionButton(header, action)))),
    h('nav.tabs', { 'aria-label': 'Views of the stack' }, tab('Graph', ''), tab('Rollout', '/rollout')),
  ];
}
