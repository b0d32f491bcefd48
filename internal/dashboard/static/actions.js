import { call, redraw } from './api.js';
import { h } from './dom.js';
import { stackPath } from './route.js';
import { capitalized, icon } from './widgets.js';

// wording returns an action's button, and what the dialog says that it will do.
function wording({ verb, cluster, stage, toRevision }, revision) {
  const where = cluster ? `in ${cluster}` : 'in any cluster';
  switch (verb) {
    case 'rollout approve': return [`Approve ${stage}`, `Revision ${revision} goes on to the clusters of stage ${stage}. A new revision needs a new approval.`];
    case 'rollout pause': return ['Pause rollout', 'No more clusters get a new revision. Each keeps the one that it has, and drift is still repaired.'];
    case 'rollout resume': return ['Resume rollout', `Revision ${revision} goes on to the remaining clusters, stage by stage.`];
    case 'rollout undo': return toRevision === revision
      ? [`Start revision ${revision} again`, `Revision ${revision} was rolled back. It goes through all stages again.`]
      : [`Undo to revision ${toRevision}`, `Every cluster goes back to revision ${toRevision} at once, until the stack's content changes. Its spec stays as it is.`];
    case 'suspend': return [cluster ? `Suspend in ${cluster}` : 'Suspend', `Nothing is applied, repaired or deleted ${where} until you resume.`];
    case 'resume': return [cluster ? `Resume in ${cluster}` : 'Resume', 'Pending changes are applied, and drift is repaired again.'];
    case 'retry': return ['Retry', 'Failed Jobs run again, and charts that failed are rendered again, in every cluster. Completed Jobs do not run again.'];
  }
}

// pending keeps the stack as it was when the button was pressed. The server refuses the action if that has changed.
let pending = null;
let outcome = '';
let outcomeTimer;

export function actionButton(header, action) {
  const open = () => {
    pending = { header, action };
    redraw();
    document.querySelector('dialog').showModal();
  };
  const isNext = ['rollout approve', 'rollout resume', 'resume', 'retry'].includes(action.verb);
  return h('button', { type: 'button', class: isNext && 'primary', onclick: open }, wording(action, header.revision)[0]);
}

async function confirm() {
  const confirmed = pending;
  const { header, action } = confirmed;
  confirmed.busy = true;
  redraw();
  const { data, error, status } = await call(stackPath(header.namespace, header.name) + '/actions', {}, { ...action, shown: header.shown });
  if (error) {
    confirmed.error = status === 403 ? `You may not change this stack. Ask for the edit role in namespace ${header.namespace}. (${error})` : capitalized(error);
  } else {
    document.querySelector('dialog').close();
    outcome = `Stack ${header.name}: ${data}`;
    clearTimeout(outcomeTimer);
    outcomeTimer = setTimeout(() => { outcome = ''; redraw(); }, 6000);
  }
  redraw();
}

export function actionDialog() {
  const [label, effect] = pending ? wording(pending.action, pending.header.revision) : [];
  return [
    h('dialog', { 'aria-labelledby': 'dialog-title' }, pending && [
      h('h2', { id: 'dialog-title' }, label + '?'),
      h('p.muted', `Stack ${pending.header.namespace}/${pending.header.name}, at revision ${pending.header.revision}`),
      h('p', effect),
      pending.error && h('p.banner.tone-Error', { role: 'alert' }, icon('Error'), pending.error),
      h('div.controls',
        h('button', { type: 'button', autofocus: '', onclick: event => event.target.closest('dialog').close() }, pending.error ? 'Close' : 'Cancel'),
        !pending.error && h('button.primary', { type: 'button', disabled: pending.busy, onclick: confirm }, 'Confirm')),
    ]),
    h('div.toast', { role: 'status' }, outcome && h('p', icon('None'), outcome)),
  ];
}
