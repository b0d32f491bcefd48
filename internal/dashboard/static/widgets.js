import { h } from './dom.js';
import { currentRoute, setParams } from './route.js';

// Each severity has a shape of its own, so that color is never the only sign.
const shapes = {
  Error: 'M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4',
  Warning: 'M8 1.8l6.7 12H1.3zM8 6.3v3.4M8 11.7v.1',
  Info: 'M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM8 4.5V8l2.4 1.5',
  None: 'M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM5.2 8.2l2 2 3.7-4.1',
  Unknown: 'M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM5.5 8h5',
};

export const severityNames = { Error: 'failing', Warning: 'waiting', Info: 'in progress', None: 'ready' };

export const tone = severity => 'tone-' + (severity || 'Unknown');

export function icon(severity, position) {
  return h('svg.icon', { viewBox: '0 0 16 16', width: 16, height: 16, 'aria-hidden': 'true', class: tone(severity), ...position },
    h('path', { d: shapes[severity || 'Unknown'] }));
}

export const badge = (severity, text) => h('span.badge', { class: tone(severity) }, icon(severity), text);

// stateOf names a stack or a placement by the fault of its pods, if they have one.
export const stateOf = ({ cause, state, reason }) => cause || state || reason;

export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

export const capitalized = text => text.charAt(0).toUpperCase() + text.slice(1);

export function age(time) {
  const seconds = Math.max(0, (Date.now() - new Date(time)) / 1000);
  const [unit, size] = [['d', 86400], ['h', 3600], ['m', 60]].find(([, size]) => seconds >= size) ?? ['s', 1];
  return h('time', { datetime: time, title: new Date(time).toLocaleString() }, Math.floor(seconds / size) + unit + ' ago');
}

export function card(title, controls, ...body) {
  return h('section.card', { 'aria-label': title }, h('div.card-head', h('h2', title), h('div.controls', controls)), body);
}

// notice fills a view that has nothing to show, and says what to do.
export function notice(severity, title, advice, commandLine) {
  return h('div.notice', icon(severity), h('h3', title), h('p', advice), commandLine && command(commandLine));
}

export const note = (...text) => h('p.note', text);

export const more = (excerpt, noun, advice = '') => excerpt.more > 0 && note(`… and ${count(excerpt.more, 'more ' + noun)}. ${advice}`);

export function command(line) {
  const copy = ({ currentTarget }) => navigator.clipboard.writeText(line).then(() => currentTarget.firstChild.data = 'Copied');
  return h('div.command', h('code', line), h('button.quiet', { type: 'button', 'aria-label': 'Copy the command', onclick: copy }, 'Copy'));
}

export const remedy = ({ advice, command: line }) => advice && h('div.remedy', h('p', h('strong', 'What to do. '), advice), line && command(line));

// loaded draws the result of a detail, or why there is none.
export function loaded({ data, error, status }, draw) {
  if (error) return note(status === 403 && 'You lack a permission: ask an administrator for it. ', capitalized(error));
  return data === undefined ? note('Loading…') : draw(data);
}

// table takes headings, and a list of cells for each row.
export function table(headings, rows) {
  return h('div.scroll', { tabindex: 0 }, h('table.list',
    h('thead', h('tr', headings.map(heading => h('th', { scope: 'col' }, heading)))),
    h('tbody', rows.map(cells => h('tr', cells.map((cell, index) => h('td', { 'data-heading': headings[index] }, h('div', cell))))))));
}

// search and choice are controls for one parameter of the URL.
export function search(param, label) {
  return h('input', {
    type: 'search', name: param, placeholder: label, 'aria-label': label, spellcheck: 'false', autocomplete: 'off',
    value: currentRoute().params[param] ?? '', oninput: event => setParams({ [param]: event.target.value, page: '' }),
  });
}

export function choice(param, label, options, value = currentRoute().params[param] ?? '') {
  return h('label.choice', h('span', label),
    h('select', { name: param, value: String(value), onchange: event => setParams({ [param]: event.target.value, page: '' }) },
      options.map(([value, text]) => h('option', { value: String(value) }, text))));
}

// severityBar shows counts by severity as a bar, with the same in words below it.
export function severityBar(counts) {
  const present = Object.keys(severityNames).filter(severity => counts[severity]);
  return [
    h('div.bar', { 'aria-hidden': 'true' }, present.map(severity => h('span', { class: tone(severity), style: `flex-grow: ${counts[severity]}` }))),
    severityCounts(counts),
  ];
}

export function severityCounts(counts) {
  return h('span.counts', Object.entries(severityNames).map(([severity, name]) =>
    counts[severity] > 0 && h('span', icon(severity), `${counts[severity].toLocaleString('en')} ${name}`)));
}
