// Builds the page. Text only ever becomes text nodes, so nothing that a tenant writes can become markup.

/** An element. `spec` is "tag.class.class"; `properties` are set on it, and falsy children are left out. */
export function element(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function table(spec, headings, rows) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, cell)),
    );
  return element(
    spec,
    {},
    line("th", headings),
    rows.map((cells) => line("td", cells)),
  );
}

export const badge = (state) => element(`span.state.${state}`, {}, state.replaceAll("_", " "));

export const field = (label, properties) => element("label", {}, label, element("input", properties));

export function notify(text, isError = false) {
  const notice = element(
    "div.card",
    { onclick: () => notice.remove() },
    element(isError ? "p.error" : "span", {}, text),
  );
  document.querySelector("#notices").append(notice);
  setTimeout(() => notice.remove(), isError ? 30000 : 4000);
}

/** Runs what a control asks for, with the control disabled meanwhile, and says how it went. */
export async function attempt(control, work) {
  control.disabled = true;
  try {
    const outcome = await work();
    if (outcome) notify(outcome);
  } catch (error) {
    if (error.name !== "AbortError") notify(error.message, true);
  }
  control.disabled = false;
}

export function button(label, work, spec = "button") {
  const node = element(spec, { type: "button", onclick: () => attempt(node, work) }, label);
  return node;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const rounded = (number) => Number(number.toFixed(number < 1 ? 2 : number < 100 ? 1 : 0)).toLocaleString("en");

export const localTime = (text) => new Date(text).toLocaleString();
