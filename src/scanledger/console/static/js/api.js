// Calls to the API. Every failure is a Problem, with words that can be shown.

import { signOut, token } from "./session.js";

export class Problem extends Error {
  constructor({ status = 0, detail, reason, retry_after: retryAfter }) {
    super(detail ?? `The server answered ${status}.`);
    Object.assign(this, { status, reason, retryAfter });
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return [0, 408, 429, 502, 503, 504].includes(this.status);
  }
}

const unreachable = () => new Problem({ detail: "The server cannot be reached." });

function refusal(status, body) {
  if (status === 401 && token()) signOut("The token is no longer accepted. Sign in again.");
  return new Problem({ ...body, status });
}

function address(path, query = {}) {
  const url = new URL(`../v1/${path}`, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    for (const one of [value].flat()) if ((one ?? "") !== "") url.searchParams.append(name, one);
  }
  return url;
}

async function send(method, path, { query, body, signal, secret = token() } = {}) {
  const headers = { Authorization: `Bearer ${secret}`, ...(body && { "Content-Type": "application/json" }) };
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(address(path, query), options).catch(() => {
    signal?.throwIfAborted();
    throw unreachable();
  });
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

export const call = async (method, path, options) => (await send(method, path, options)).json();
export const get = (path, options) => call("GET", path, options);

/** Each call is a read on the log, so ask only for what is shown. */
export const artifact = (job, kind, options) => send("GET", `jobs/${job}/artifacts/${kind}`, options);

/** Only XMLHttpRequest tells how many bytes have gone. */
export function put(path, query, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", address(path, query));
    request.setRequestHeader("Authorization", `Bearer ${token()}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      const { status, response } = request;
      if (status < 300) resolve({ repeated: status === 200, status: response });
      else reject(refusal(status, response));
    };
    request.send(body);
  });
}
