import { searchOf } from './route.js';

const token = new URLSearchParams(location.search).get('token');
const urlOf = (path, params) => `/api${path}?${searchOf({ ...params, token })}`;

export const redraw = () => dispatchEvent(new Event('redraw'));

// call never throws. It returns { data }, or { error, status }.
export async function call(path, params, body) {
  try {
    const response = await fetch(urlOf(path, params), body && { method: 'POST', body: JSON.stringify(body) });
    return response.ok ? { data: await response.json() } : { error: (await response.text()).trim(), status: response.status };
  } catch {
    return { error: 'fedstackctl dashboard does not answer.', status: 0 };
  }
}

// watch calls onChange with the state of the hub whenever something may have changed, and with null if the program is gone.
export function watch(onChange) {
  let events;
  const reconnect = () => {
    events?.close();
    // Browsers allow only six connections to one server, so hidden tabs give theirs up.
    if (document.hidden) return;
    events = new EventSource(urlOf('/watch'));
    events.onmessage = event => onChange(JSON.parse(event.data));
    events.onerror = () => onChange(null);
  };
  document.addEventListener('visibilitychange', reconnect);
  reconnect();
}

const details = new Map();

// detail returns what call last did, or {} at first, and redraws when there is news. It calls again when version changes.
export function detail(path, params, version) {
  const url = urlOf(path, params);
  const entry = details.get(url) ?? { result: {} };
  details.set(url, entry);
  entry.used = true;
  if (!entry.loading && entry.version !== version) {
    Object.assign(entry, { version, loading: true });
    call(path, params).then(result => {
      Object.assign(entry, { result, loading: false });
      redraw();
    });
  }
  return entry.result;
}

// forgetUnusedDetails drops those that the view no longer asks for.
export function forgetUnusedDetails() {
  for (const [url, entry] of details) entry.used ? entry.used = false : details.delete(url);
}

// everyTenSeconds is a version for a detail that changes without notice.
export const everyTenSeconds = () => Math.floor(Date.now() / 10_000);
