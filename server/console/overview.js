// All tenants and apps that the token may see.
import { json, session } from "./api.js";
import { chart, meter, tile } from "./chart.js";
import { chooseJar } from "./deploy.js";
import { histories, totals, updates } from "./live.js";
import { badge, button, element, fill, rounded, size, table } from "./page.js";

const MOST_ROWS = 300;

function tiles() {
  const now = totals.at(-1);
  return [
    tile("Apps running", now.running, `of ${histories.size}`, chart(totals, ["running"])),
    tile("Memory", size(now.memory_bytes), "", chart(totals, ["memory_bytes"])),
    tile("CPU", rounded(now.cpu), "cores", chart(totals, ["cpu"], { floor: 0.1 })),
    tile("Requests", rounded(now.rate), "a second", chart(totals, ["rate", "errors"])),
  ];
}

function row(samples) {
  const app = samples.at(-1);
  return [
    element("a", { href: `#/${app.tenant}/${app.name}` }, app.name),
    badge(app.state),
    app.version,
    [
      size(app.memory_bytes),
      element("small", {}, ` of ${size(app.memory_limit_bytes)}`),
      meter(app.memory_bytes / app.memory_limit_bytes),
    ],
    [rounded(app.cpu), app.cpu_limit_cores > 0 && element("small", {}, ` of ${app.cpu_limit_cores}`)],
    app.restarts,
    rounded(app.rate),
    chart(samples, ["rate"]),
  ];
}

function tenantCard({ name, limits, grants }, apps) {
  const facts = [
    ...Object.entries(limits).map(([what, limit]) => `${what.replace("_", " ")} ${limit}`),
    ...grants.map((grant) => `granted ${grant}`),
  ];
  return element(
    "section.card",
    {},
    element("div.bar", {}, element("h2.rest", {}, name), element("small", {}, facts.join(" · "))),
    apps.length > 0
      ? table(
          "table.apps",
          ["App", "State", "Version", "Memory", "CPU cores", "Restarts", "Requests/s", ""],
          apps.map(row),
        )
      : element("p.dim", {}, session.mayChange ? "No apps. Drop a JAR on this page to deploy one." : "No apps."),
  );
}

export async function showOverview(main, signal) {
  const { tenants } = await json("GET", "/v1/tenants", null, signal);
  const known = new Map(tenants.map((tenant) => [tenant.name, tenant]));
  const [top, list] = [element("div.tiles"), element("div.stack")];
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter apps", oninput: draw });

  function draw() {
    // A link that is replaced between press and release is not followed.
    if (totals.length === 0 || list.matches(":active") || list.contains(document.activeElement)) return;
    const wanted = filter.value.trim().toLowerCase();
    const found = [...histories].filter(([key]) => key.includes(wanted)).map(([, samples]) => samples);
    const groups = Map.groupBy(found.slice(0, MOST_ROWS), (samples) => samples[0].tenant);
    const names = new Set([...groups.keys(), ...(wanted || found.length > MOST_ROWS ? [] : known.keys())]);
    if (groups.size > 0 && !groups.has("default")) names.delete("default");
    fill(top, tiles());
    fill(
      list,
      [...names].map((name) => tenantCard(known.get(name) ?? { name, limits: {}, grants: [] }, groups.get(name) ?? [])),
      found.length > MOST_ROWS &&
        element("p.dim", {}, `${found.length - MOST_ROWS} more apps. Use the filter to find them.`),
    );
  }

  const deploy = session.mayChange && button("Deploy a JAR", chooseJar, "button.main");
  fill(main, element("div.bar", {}, element("h1.rest", {}, "Apps"), filter, deploy), top, list);
  updates.addEventListener("sample", draw, { signal });
  draw();
}
