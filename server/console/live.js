// Asks for the apps' counters again and again, and keeps their last two minutes as rates.
import { json } from "./api.js";

export const POINTS = 120;
const PERIOD = 1000;

/** From "tenant/name" to its samples, oldest first. */
export const histories = new Map();
export const totals = [];
export const updates = new EventTarget();
let clock = 0;

function append(samples, sample) {
  samples.push(sample);
  samples.splice(0, samples.length - POINTS);
  return samples;
}

function withRates(app, before = app, seconds) {
  // A counter that has fallen is a new isolate's.
  const growth = (name) => (app[name] < before[name] ? app[name] : app[name] - before[name]);
  return {
    ...app,
    cpu: growth("cpu_seconds") / seconds,
    pauses: (growth("pause_seconds") / seconds) * 1000,
    rate: growth("requests") / seconds,
    errors: growth("server_errors") / seconds,
    latency: (growth("latency_seconds") / (growth("requests") || Infinity)) * 1000,
  };
}

async function poll() {
  const { clock_seconds: now, apps } = await json("GET", "/v1/stats");
  const old = new Map(histories);
  const total = { memory_bytes: 0, cpu: 0, rate: 0, errors: 0, running: 0 };
  histories.clear();
  for (const app of apps) {
    const key = `${app.tenant}/${app.name}`;
    const samples = old.get(key) ?? [];
    const sample = { ...withRates(app, samples.at(-1), now - clock), running: Number(app.state === "running") };
    histories.set(key, append(samples, sample));
    for (const name in total) total[name] += sample[name];
  }
  append(totals, total);
  clock = now;
  updates.dispatchEvent(new Event("sample"));
}

export async function keepPolling() {
  const trouble = document.querySelector("#trouble");
  try {
    if (!document.hidden || totals.length === 0) await poll();
    trouble.textContent = "";
  } catch {
    trouble.textContent = "The server does not answer. Trying again…";
  }
  setTimeout(keepPolling, PERIOD * Math.max(1, histories.size / 200));
}
