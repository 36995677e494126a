// The files on their way in. They go on while the user looks at other views.

import { put } from "./api.js";
import { pause } from "./dom.js";
import { follow } from "./follow.js";
import { me, observes, token } from "./session.js";

const AT_ONCE = 2;
const ATTEMPTS = 6;
const UNSENT = ["queued", "sending", "waiting"];

/** Each has a `phase`: one of UNSENT, `sent` or `failed`. It tells of any change by the event `change`. */
export const uploads = [];
let sending = 0;

function update(upload, changes) {
  Object.assign(upload, changes).dispatchEvent(new Event("change"));
}

export function enqueue(file, terms) {
  const upload = Object.assign(new EventTarget(), { file, terms, phase: "queued" });
  uploads.push(upload);
  advance();
  return upload;
}

export function again(upload) {
  update(upload, { phase: "queued", problem: null });
  advance();
}

function advance() {
  const upload = sending < AT_ONCE && uploads.find(({ phase }) => phase === "queued");
  if (!upload) return;
  sending += 1;
  update(upload, { phase: "sending", share: 0 });
  send(upload)
    .then((answer) => sent(upload, answer))
    .catch((problem) => update(upload, { phase: "failed", problem }))
    .finally(() => {
      sending -= 1;
      advance();
    });
}

/** The id that `ingest` gives, so a file is one job by either way in. Its name may be personal, and is not sent. */
async function idOf(file) {
  if (!isSecureContext) throw new Error("Give a document id: without HTTPS, the browser cannot make one.");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return `sha256-${Array.from(digest, (byte) => byte.toString(16).padStart(2, "0"))
    .join("")
    .slice(0, 32)}`;
}

async function send(upload) {
  const { document, revision, metadata, ...query } = upload.terms;
  if (upload.file.size > me.megabytes * 1e6)
    throw new Error(`The file is over the limit of ${me.megabytes} MB.`);
  const path = `documents/${document || (await idOf(upload.file))}/revisions/${revision}`;
  const form = new FormData();
  form.append("file", upload.file, "file");
  if (metadata) form.append("metadata", metadata);
  for (let failures = 0; ;) {
    try {
      return await put(path, query, form, (share) => update(upload, { share }));
    } catch (problem) {
      // A repeat is the same job, so it is safe. Being told to wait is no failure.
      if (!problem.passing || (problem.status !== 429 && ++failures === ATTEMPTS)) throw problem;
      await waitOut(upload, problem, problem.retryAfter ?? 2 ** failures);
    }
  }
}

async function waitOut(upload, problem, seconds) {
  const until = Date.now() + seconds * 1000;
  while (Date.now() < until) {
    update(upload, { phase: "waiting", problem, seconds: Math.ceil((until - Date.now()) / 1000) });
    await pause(1);
  }
  update(upload, { phase: "sending", problem: null, share: 0 });
}

function sent(upload, answer) {
  update(upload, { phase: "sent", ...answer });
  if (observes()) follow(answer.status, (status) => update(upload, { status }));
}

addEventListener("beforeunload", (event) => {
  if (token() && uploads.some(({ phase }) => UNSENT.includes(phase))) event.preventDefault();
});
