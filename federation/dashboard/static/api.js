// Requests to the dashboard's own API. A token lasts as long as its tab, and is sent in a header, never as a cookie.

const TIMEOUT_MS = 8000;
const PREVIEW_TIMEOUT_MS = 120000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const get = (path, parameters) => request(path, parameters, {}, TIMEOUT_MS);
export const post = (path, parameters, body) => request(path, parameters, { method: "POST", body }, PREVIEW_TIMEOUT_MS);

async function request(path, parameters, options, timeout) {
  const headers = options.method ? { "Content-Type": "application/yaml" } : {};
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const reply = await fetch(url(`/api${path}`, parameters), {
    ...options,
    headers,
    signal: AbortSignal.timeout(timeout),
  });
  const body = await reply.json();
  if (!reply.ok) throw new Refusal(reply.status, body.error);
  return body;
}

export function url(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}
