import { h } from './dom.js';
import { currentRoute, hrefWith, stackHref } from './route.js';
import { badge, card, count, more, note, remedy, tone } from './widgets.js';

const shownAtFirst = 4;

export function problemsCard(problems) {
  const shown = currentRoute().params.problems === 'all' ? problems.items : problems.items.slice(0, shownAtFirst);
  return shown.length > 0 && card('Problems, by root cause', [],
    h('ul.problems', shown.map(problem)),
    shown.length < problems.items.length
      ? note(h('a', { href: hrefWith({ problems: 'all' }) }, 'Show ' + count(problems.items.length - shown.length + (problems.more ?? 0), 'more problem')))
      : more(problems, 'problem', 'Narrow the search to see them.'));
}

function problem({ severity, reason, messages, sources, blocked, remedy: advice }) {
  const differ = messages.items.length > 1;
  return h('li.problem', { class: tone(severity) },
    h('div.cause',
      h('h3', badge(severity, reason), locations(sources)),
      messages.items.map(({ text, clusters }) => h('p.message', differ && h('span.muted', clusters + ': '), text)),
      more(messages, 'message'),
      blocked.items.length > 0 && h('p.blocks', h('span.muted', 'Blocks '), locations(blocked))),
    remedy(advice));
}

function locations({ items, more }) {
  return h('span.locations',
    items.map(location => h('span',
      h('a', { href: stackHref(location) }, `${location.namespace}/${location.stack}`, location.member && ' › ' + location.member),
      location.clusters && h('span.muted', ' in ' + location.clusters))),
    more > 0 && h('span.muted', `and ${more} more`));
}
