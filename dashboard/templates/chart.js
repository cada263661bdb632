// Only tools that stay in the browser: Plotly's own bar also offers to upload the chart.
const FLAT_TOOLS = ["zoom2d", "pan2d", "autoScale2d", "toImage"];
const SPACE_TOOLS = ["resetCameraDefault3d", "toImage"];

function plotly() {
  return (window.plotlyLoaded ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "/plotly.js", onload }));
  }));
}

function template(chart) {
  const { color, fontFamily } = getComputedStyle(chart);
  const clear = "rgba(0,0,0,0)";
  const axis = { gridcolor: "rgba(128,128,128,0.22)", zerolinecolor: "rgba(128,128,128,0.6)" };
  const flat = { ...axis, automargin: true, title: { standoff: 8 } };
  return {
    layout: {
      font: { color, family: fontFamily, size: 14 },
      paper_bgcolor: clear,
      plot_bgcolor: clear,
      modebar: { bgcolor: clear, color: "#8a949e", activecolor: "#1f87c9", orientation: "v" },
      xaxis: flat,
      yaxis: flat,
      scene: Object.fromEntries(["x", "y", "z"].map((name) => [`${name}axis`, { gridcolor: "#8a949e" }])),
    },
  };
}

async function draw(chart, figure, tell) {
  await plotly();
  if (!chart.isConnected) return;
  const { data, layout } = JSON.parse(figure);
  const tools = layout.scene ? SPACE_TOOLS : FLAT_TOOLS;
  const config = { displaylogo: false, modeBarButtons: [tools], doubleClick: "autosize", showTips: false };
  await Plotly.react(chart, data, { ...layout, template: template(chart) }, config);
  if (chart.resizing) return;
  chart.resizing = new ResizeObserver(() => {
    if (chart.offsetWidth && chart.offsetWidth !== chart._fullLayout.width) Plotly.Plots.resize(chart);
  });
  chart.resizing.observe(chart);
  if (!tell) return;
  chart.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((name) => name.startsWith("xaxis."))) return;
    const axis = chart._fullLayout.xaxis;
    const range = axis.range.map((x) => axis.r2l(x));
    tell("zoom", axis.autorange ? null : { showing: chart.layout.uirevision, range });
  });
}

export default function ({ parentElement, data, setStateValue }) {
  const chart = parentElement.querySelector(".chart");
  if (chart.shown !== data.figure) draw(chart, (chart.shown = data.figure), data.tellsZoom && setStateValue);
  return () =>
    setTimeout(() => {
      if (chart.isConnected) return;
      chart.resizing?.disconnect();
      window.Plotly?.purge(chart);
    });
}
