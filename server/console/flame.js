// Lets a click on a frame of a flame graph spread that frame over the whole width. A saved graph carries this file too.
/* exported makeZoomable */
function makeZoomable(graph) {
  const frames = [...graph.querySelectorAll(":scope > svg")].map((node) => {
    const [left, width] = ["x", "width"].map((name) => parseFloat(node.getAttribute(name)));
    return { node, left, width };
  });
  for (const chosen of frames) {
    chosen.node.addEventListener("click", () => {
      const place = (percent) => Math.min(Math.max(((percent - chosen.left) / chosen.width) * 100, 0), 100);
      for (const { node, left, width } of frames) {
        node.setAttribute("x", `${place(left)}%`);
        node.setAttribute("width", `${place(left + width) - place(left)}%`);
      }
    });
  }
}
