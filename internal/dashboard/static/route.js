// The part of the URL after # says which view is shown, with its filters and its selection.

export function currentRoute() {
  const [path, search] = location.hash.slice(1).split('?');
  return { path: path || '/', params: Object.fromEntries(new URLSearchParams(search)) };
}

// searchOf leaves out the parameters that are empty.
export function searchOf(params) {
  return new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
}

export function hrefTo(path, params = {}) {
  const search = searchOf(params);
  return '#' + path + (search && '?' + search);
}

// hrefWith changes some parameters of the current view.
export function hrefWith(changes) {
  const { path, params } = currentRoute();
  return hrefTo(path, { ...params, ...changes });
}

// setParams is hrefWith for a control. It adds no entry to the browser's history.
export function setParams(changes) {
  history.replaceState(null, '', hrefWith(changes));
  dispatchEvent(new Event('hashchange'));
}

export const stackPath = (namespace, name) => `/stacks/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
export const stackHref = ({ namespace, stack, cluster, member }) => hrefTo(stackPath(namespace, stack), { cluster, member });
export const clusterHref = name => hrefTo('/clusters/' + encodeURIComponent(name));
