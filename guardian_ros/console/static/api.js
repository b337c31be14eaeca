// Calls to the console's server. A failure is an Error whose message is fit to show.

export const address = (path, values = {}) =>
  `api/${path}?${new URLSearchParams(Object.entries(values).filter(([, v]) => v !== ""))}`;

export const get = (path, values) =>
  call(address(path, values), { signal: AbortSignal.timeout(20000) });

export const post = (path, body = {}) =>
  call(`api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const upload = (path, file) =>
  call(`api/${path}`, { method: "POST", headers: { "Content-Type": "application/zip" }, body: file });

async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The console cannot be reached. What it said it had saved is safe.");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok) throw new Error(body?.error ?? "The console failed. Its log says why.");
  return body;
}
