// One app: its state, its charts, and the tab that the address names.
import { appPath, json, session } from "./api.js";
import { chart, tile } from "./chart.js";
import { chooseJar } from "./deploy.js";
import { histories, updates } from "./live.js";
import { badge, button, element, fill, rounded, size } from "./page.js";
import { tabs } from "./tabs.js";

function tiles(samples) {
  const now = samples.at(-1);
  const [memory, cores] = [now.memory_limit_bytes, now.cpu_limit_cores];
  return [
    tile(
      "Memory and heap",
      size(now.memory_bytes),
      `of ${size(memory)}`,
      chart(samples, ["memory_bytes", "heap_bytes"], { limit: memory }),
    ),
    tile(
      "CPU",
      rounded(now.cpu),
      cores ? `of ${cores} cores` : "cores",
      chart(samples, ["cpu"], { limit: cores, floor: 0.1 }),
    ),
    tile("Collector pauses", rounded(now.pauses), "ms a second", chart(samples, ["pauses"])),
    tile(
      "Requests and errors",
      rounded(now.rate),
      `a second, ${rounded(now.latency)} ms each`,
      chart(samples, ["rate", "errors"]),
    ),
  ];
}

function heading(app, path) {
  const act = (label, done) =>
    button(label, async () => {
      await json("POST", `${path}/${label.toLowerCase()}`);
      return `${app.name} has ${done}.`;
    });
  const isDown = ["stopped", "exited", "failed"].includes(app.state);
  const controls = [
    ...(isDown ? [act("Start", "started")] : [act("Restart", "restarted"), act("Stop", "stopped")]),
    button("Deploy a JAR", chooseJar, "button.main"),
  ];
  return [
    element(
      "div.bar",
      {},
      element("h1", {}, element("a.dim", { href: "#/" }, app.tenant), element("span.dim", {}, " / "), app.name),
      badge(app.state),
      element("span.dim", {}, `version ${app.version}`),
      element(
        "span.rest",
        {},
        app.urls.slice(0, 1).map((href) => element("a", { href, target: "_blank", rel: "noreferrer" }, href)),
      ),
      session.mayChange && controls,
    ),
    app.reason && element(app.state === "failed" ? "p.error" : "span.dim", {}, `Last end: ${app.reason}`),
  ];
}

export async function showApp(main, signal, tenant, name, tab = "Logs") {
  const path = appPath(tenant, name);
  let app = await json("GET", path, null, signal);
  const [head, top, body] = [
    fill(element("div.stack"), ...heading(app, path)),
    element("div.tiles"),
    element("div.stack"),
  ];
  const links = [...tabs.keys()].map((label) =>
    element("a", { href: `#/${tenant}/${name}/${label}`, ariaCurrent: label === tab ? "page" : null }, label),
  );

  async function draw() {
    const samples = histories.get(`${tenant}/${name}`);
    if (!samples) return;
    fill(top, tiles(samples));
    if (samples.at(-1).state === app.state && samples.at(-1).version === app.version) return;
    app = await json("GET", path);
    fill(head, ...heading(app, path));
  }

  fill(main, head, top, element("section.card.stack", {}, element("nav.bar.tabs", {}, links), body));
  updates.addEventListener("sample", draw, { signal });
  await Promise.all([draw(), (tabs.get(tab) ?? tabs.get("Logs"))(body, path, signal, app)]);
}
