// Small charts of recent samples, with the newest at the right.
import { POINTS } from "./live.js";
import { element } from "./page.js";

const LEAST_POINTS = 20;

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** `names` are one or two members of the samples. The scale reaches `limit`, and at least `floor`. */
export function chart(samples, names, { limit = 0, floor = 1 } = {}) {
  const width = Math.min(Math.max(samples.length, LEAST_POINTS), POINTS) - 1;
  const left = width + 1 - samples.length;
  const top = Math.max(limit, floor, ...samples.map((sample) => sample[names[0]] * 1.1));
  const y = (value) => (100 - (value / top) * 100).toFixed(1);
  const trace = (name) => "M" + samples.map((sample, index) => `${left + index} ${y(sample[name])}`).join("L");
  const svg = shape("svg", { class: "chart", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" });
  svg.append(shape("path", { class: "line base", d: `M0 100H${width}` }));
  svg.append(shape("path", { class: "area", d: `${trace(names[0])}V100H${left}Z` }));
  if (limit) svg.append(shape("path", { class: "line limit", d: `M0 ${y(limit)}H${width}` }));
  if (names[1]) svg.append(shape("path", { class: "line second", d: trace(names[1]) }));
  svg.append(shape("path", { class: "line", d: trace(names[0]) }));
  return svg;
}

export const tile = (title, figure, remark, picture) =>
  element(
    "section.card",
    {},
    element("small", {}, title),
    element("div.figure", {}, figure, element("small", {}, remark)),
    picture,
  );

export function meter(part) {
  const bar = element(part > 0.9 ? "div.full" : "div");
  bar.style.width = `${Math.min(part, 1) * 100}%`;
  return element("div.meter", {}, bar);
}
