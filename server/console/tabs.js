// The tabs of an app's page. Each fills `body`, and stops when `signal` says that the page has been left.
/* global makeZoomable */
import { call, json, session, transfer } from "./api.js";
import { attempt, badge, button, element, field, fill, localTime, table } from "./page.js";

const KEPT_CHARACTERS = 300000;
const REDRAW_MILLISECONDS = 100;

async function follow(body, path, signal) {
  const output = element("pre", { tabIndex: 0 });
  fill(body, output);
  const reader = (await call("GET", path, null, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let [text, timer] = ["", null];
  const draw = () => {
    const isAtEnd = output.scrollTop + output.clientHeight > output.scrollHeight - 20;
    output.textContent = text;
    if (isAtEnd) output.scrollTop = output.scrollHeight;
    timer = null;
  };
  for (let piece; !(piece = await reader.read()).done; ) {
    text = (text + piece.value).slice(-KEPT_CHARACTERS);
    timer ??= setTimeout(draw, REDRAW_MILLISECONDS);
  }
}

async function showVersions(body, path, signal) {
  const { versions } = await json("GET", `${path}/versions`, null, signal);
  const rollBack = (version) =>
    button("Roll back", async () => {
      await json("POST", `${path}/rollback`, { version });
      await showVersions(body, path, signal);
      return `Version ${version} is deployed again.`;
    });
  const rows = versions
    .toReversed()
    .map(({ version, created, current, spec }) => [
      version,
      localTime(created),
      spec.artifact.slice(0, 23),
      current ? element("b", {}, "current") : session.mayChange && rollBack(version),
    ]);
  fill(body, table("table", ["Version", "Created", "Artifact", ""], rows));
}

function showLimits(body, path, signal, app) {
  const labels = { memory: "Memory", cpu: "CPU cores", threads: "Threads", open_files: "Open files", disk: "Disk" };
  const fields = Object.entries(labels).map(([name, label]) =>
    field(label, { name, value: app.spec.limits[name] ?? "", placeholder: "no limit", disabled: !session.mayChange }),
  );
  const save = element("button.main", {}, "Apply");
  const read = (name, text) => (text === "" ? null : /^\d+$/.test(text) && name !== "cpu" ? Number(text) : text);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(save, async () => {
      const limits = Object.fromEntries(
        [...new FormData(event.target)].map(([name, text]) => [name, read(name, text.trim())]),
      );
      await json("PATCH", path, { limits });
      return "The limits are in force.";
    });
  };
  const foot =
    session.mayChange &&
    element("div.bar", {}, save, element("small", {}, "Limits change in the running app, with no restart."));
  fill(body, element("form.stack", { onsubmit }, element("div.fields", {}, fields), foot));
}

async function showEvents(body, path, signal) {
  const { events } = await json("GET", `${path}/events`, null, signal);
  fill(
    body,
    table(
      "table",
      ["Time", "Event", ""],
      events.toReversed().map(({ time, kind, message }) => [localTime(time), badge(kind), message]),
    ),
  );
}

function report(label, name) {
  return (body, path, signal) => {
    const output = element("pre", { tabIndex: 0 });
    const take = async () =>
      void (output.textContent = await (await call("GET", `${path}/${name}`, null, signal)).text());
    fill(body, element("div.bar", {}, button(label, take, "button.main")), output);
  };
}

function showFlameGraph(body, path) {
  const choice = (ariaLabel, options) =>
    element(
      "select",
      { ariaLabel },
      Object.entries(options).map(([value, label]) => element("option", { value }, label)),
    );
  const [seconds, mode] = [
    choice("Length", { 2: "2 seconds", 10: "10 seconds", 30: "30 seconds" }),
    choice("Mode", { cpu: "CPU time", wall: "Elapsed time" }),
  ];
  const picture = element("div.flame");
  const record = async () => {
    const graph = await transfer("GET", `${path}/profile?format=svg&seconds=${seconds.value}&mode=${mode.value}`, {
      responseType: "document",
    });
    graph.querySelector("script").remove();
    fill(picture, graph.documentElement);
    makeZoomable(picture.firstChild);
  };
  fill(
    body,
    element(
      "div.bar",
      {},
      button("Record", record, "button.main"),
      seconds,
      mode,
      element("small", {}, "Click a frame to zoom."),
    ),
    picture,
  );
}

export const tabs = new Map([
  ["Logs", (body, path, signal) => follow(body, `${path}/logs?follow=true&tail=500`, signal)],
  ["Requests", (body, path, signal) => follow(body, `${path}/logs?follow=true&tail=200&access=true`, signal)],
  ["Events", showEvents],
  ["Versions", showVersions],
  ["Limits", showLimits],
  ["Threads", report("Dump threads", "threads")],
  ["Heap", report("Count objects", "histogram")],
  ["Profile", showFlameGraph],
]);
