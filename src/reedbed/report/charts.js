"use strict";
// Draws each chart from the JSON beside it, in the page's style.

const COLOURS = {
  green: "#2a7a62", rust: "#c2502e", blue: "#3b6fb0", gold: "#c99700", plum: "#8a5a9e", grey: "#8b9490",
};
const AXIS = { automargin: true, gridcolor: "#e9edeb", zeroline: false, ticklabeloverflow: "allow", title: { standoff: 6 } };
const STYLE = {
  colorway: Object.values(COLOURS),
  font: { family: "system-ui, sans-serif", size: 12, color: "#1d2623" },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  margin: { l: 10, r: 10, t: 30, b: 10 },
  xaxis: AXIS,
  yaxis: AXIS,
};
// Only these buttons: others may reach for the network.
const CONTROLS = {
  displaylogo: false, responsive: true, modeBarButtons: [["zoom2d", "pan2d", "zoomOut2d", "resetScale2d"]],
};

function plot(element, data, layout) {
  return Plotly.newPlot(element, data, { ...layout, template: { layout: STYLE } }, CONTROLS);
}

for (const source of document.querySelectorAll("figure > script")) {
  const { data, layout } = JSON.parse(source.textContent);
  plot(source.previousElementSibling, data, layout);
}
