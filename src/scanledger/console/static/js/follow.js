// Follows jobs that are on their way. It asks after a few at a time, so many jobs cost no more than few.

import { get } from "./api.js";
import { pause } from "./dom.js";

const AT_A_TIME = 4;
const turns = [];
let running = false;

export const isLive = (job) => ["accepted", "processing", "validating"].includes(job.state);

/** Calls `changed(job)` at each new state, until the job settles or `signal` aborts. */
export function follow(job, changed, signal) {
  if (isLive(job)) turns.push({ job, changed, signal });
  if (!running) run();
}

async function run() {
  running = true;
  while (turns.length) {
    await pause(0.5);
    for (let asked = Math.min(AT_A_TIME, turns.length); asked > 0 && turns.length;) {
      const turn = turns.shift();
      if (turn.signal?.aborted) continue;
      asked -= 1;
      const job = await get(`jobs/${turn.job.job}`).catch(() => turn.job);
      if (job.state !== turn.job.state) turn.changed(job);
      follow(job, turn.changed, turn.signal);
    }
  }
  running = false;
}
