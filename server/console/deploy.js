// Deploys a JAR that is chosen, or dropped on the page.
import { appPath, json, session, transfer } from "./api.js";
import { histories } from "./live.js";
import { element, field, notify, size } from "./page.js";

/** An app that exists keeps the settings that the form leaves empty. */
async function deploy(file, { tenant, name, port, memory }, progress, step) {
  step.textContent = `Uploading ${size(file.size)}…`;
  const onProgress = (part) => (progress.value = part);
  const { artifact } = await transfer("POST", "/v1/artifacts", { body: file, onProgress, responseType: "json" });
  step.textContent = "Starting…";
  progress.removeAttribute("value");
  const spec = { artifact, ...(port && { port: Number(port) }), ...(memory && { limits: { memory } }) };
  const tenantPath = `/v1/tenants/${encodeURIComponent(tenant)}`;
  const exists = (path) =>
    json("GET", path).then(
      () => true,
      (error) => (error.status === 404 ? false : Promise.reject(error)),
    );
  if (!(await exists(tenantPath))) await json("PUT", tenantPath, {});
  const path = appPath(tenant, name);
  return json((await exists(path)) ? "PATCH" : "PUT", path, spec);
}

function openDialog(file) {
  const [, shownTenant, shownName] = location.hash.split("/");
  const tenant = shownTenant || (session.tenant ?? "default");
  const name =
    shownName ??
    file.name
      .toLowerCase()
      .replace(/(-\d.*)?\.[jw]ar$/, "")
      .replace(/[^a-z0-9]+/g, "-");
  const [progress, step, failure] = [
    element("progress", { hidden: true, value: 0 }),
    element("small.rest"),
    element("p.error"),
  ];
  const submit = element("button.main", {}, "Deploy");

  async function onsubmit(event) {
    event.preventDefault();
    [submit.disabled, progress.hidden, failure.textContent] = [true, false, ""];
    try {
      const values = Object.fromEntries([...new FormData(event.target)].map(([key, text]) => [key, text.trim()]));
      const app = await deploy(file, values, progress, step);
      dialog.close();
      notify(`Version ${app.version} of ${app.name} is deployed.`);
      location.hash = `#/${app.tenant}/${app.name}`;
    } catch (error) {
      [submit.disabled, progress.hidden, failure.textContent, step.textContent] = [false, true, error.message, ""];
    }
  }

  const isNew = !histories.has(`${tenant}/${name}`);
  const form = element(
    "form.stack",
    { onsubmit },
    element("h2", {}, `Deploy ${file.name}`),
    element(
      "div.fields",
      {},
      field("Tenant", { name: "tenant", value: tenant, required: true, readOnly: Boolean(session.tenant) }),
      field("App", { name: "name", value: name, required: true }),
    ),
    element(
      "div.fields",
      {},
      field("Port that it binds", {
        name: "port",
        type: "number",
        value: isNew ? 8080 : "",
        placeholder: isNew ? "none" : "as it is",
      }),
      field("Memory", { name: "memory", placeholder: isNew ? "256M" : "as it is" }),
    ),
    progress,
    failure,
    element("div.bar", {}, step, element("button", { type: "button", onclick: () => dialog.close() }, "Close"), submit),
  );
  const dialog = element("dialog.card", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

export function chooseJar() {
  element("input", {
    type: "file",
    accept: ".jar,.war",
    onchange: ({ target }) => openDialog(target.files[0]),
  }).click();
}

export function acceptDrops() {
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") openDialog(event.dataTransfer.files[0]);
    });
  }
}
