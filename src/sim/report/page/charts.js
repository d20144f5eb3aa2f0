// Line, step, bar and scatter charts. chart_page.hpp describes their data.

// Red is kept for faults. The first five can be told apart with any common kind of colour blindness.
const COLOURS = ["#1667b1", "#e68a00", "#009e73", "#b8609a", "#56b4e9", "#7a5230", "#8a9a1b", "#4b4f58"];
const FEW_POINTS = 40;
const MARK_LABEL_HEIGHT = 16;
const MARK_LABEL_ROWS = 3;

// The pixel of a value that may lie beyond the axis.
function pixelOf(scale, value) {
  return scale.getPixelForValue(Math.min(Math.max(value, scale.min), scale.max));
}

function strokeLines(context, lines) {
  context.beginPath();
  for (const [x1, y1, x2, y2] of lines) {
    context.moveTo(x1, y1);
    context.lineTo(x2, y2);
  }
  context.stroke();
}

// Labels stand above the plot, each in the lowest row that has room. One that finds none is left out.
function placeLabels(context, marks, x, width) {
  const rowEnds = [];
  const labels = [];
  for (const mark of marks.filter((each) => each.label)) {
    const labelWidth = context.measureText(mark.label).width;
    const left = Math.max(0, Math.min(x(mark.at), width - labelWidth));
    let row = 0;
    while (left < rowEnds[row]) ++row;
    if (row >= MARK_LABEL_ROWS) continue;
    rowEnds[row] = left + labelWidth + 10;
    labels.push({ mark, left, row });
  }
  return labels;
}

function marksShown(chart) {
  return chart.marks.filter(({ at }) => at <= (chart.x.max ?? Infinity)).sort((a, b) => a.at - b.at);
}

function marksPlugin(marks) {
  return {
    id: "marks",
    beforeDatasetsDraw({ ctx: context, chartArea: area, scales, width }) {
      const x = (value) => pixelOf(scales.x, value);
      context.save();
      context.font = SMALL_FONT;
      context.fillStyle = context.strokeStyle = ALARM;
      context.globalAlpha = 0.06;
      context.beginPath();
      for (const { at, until } of marks) context.rect(x(at), area.top, x(until ?? at) - x(at), area.height);
      context.fill();
      context.globalAlpha = marks.length > 12 ? 0.3 : 0.8;
      context.setLineDash([4, 3]);
      strokeLines(context, marks.map(({ at }) => [x(at), area.top, x(at), area.bottom]));
      context.globalAlpha = 1;
      context.textBaseline = "bottom";
      for (const { mark, left, row } of placeLabels(context, marks, x, width)) {
        context.fillText(mark.label, left, area.top - 3 - row * MARK_LABEL_HEIGHT);
      }
      context.restore();
    },
  };
}

const whiskersPlugin = {
  id: "whiskers",
  afterDatasetDraw({ ctx: context, data, scales }, { index, meta }) {
    const dataset = data.datasets[index];
    context.save();
    context.strokeStyle = meta.type === "bar" ? theme.color : dataset.borderColor;
    context.lineWidth = 1.25;
    dataset.data.forEach(({ min, max }, at) => {
      if (!(max > min)) return;
      const { x } = meta.data[at];
      const [low, high] = [pixelOf(scales.y, min), pixelOf(scales.y, max)];
      strokeLines(context, [[x, low, x, high], [x - 4, low, x + 4, low], [x - 4, high, x + 4, high]]);
    });
    context.restore();
  },
};

function datasetOf(chart, series, position) {
  const colour = series.colour ?? position;
  const dotted = chart.kind === "scatter" || (chart.kind === "line" && series.points.length <= FEW_POINTS);
  return {
    label: series.name,
    data: series.points.map(([x, y, min, max]) => ({ x, y, min, max })),
    borderColor: COLOURS[colour % COLOURS.length],
    backgroundColor: COLOURS[colour % COLOURS.length],
    borderWidth: chart.kind === "bar" ? 0 : 1.75,
    borderDash: series.dashed || colour >= COLOURS.length ? [6, 4] : [],
    borderJoinStyle: "round",
    maxBarThickness: 64,
    pointRadius: dotted ? 3 : 0,
    showLine: chart.kind !== "scatter",
    stepped: chart.kind === "steps" ? "before" : false,
    clip: 8,
  };
}

function scaleOf(axis, stacked) {
  const isRound = (value) => /^[125]e/.test(Number(value.toPrecision(6)).toExponential());
  const label = (value, _, ticks) =>
    axis.logarithmic && ticks.length > 8 && !isRound(value) ? null : numbers.format(value);
  return {
    type: axis.logarithmic ? "logarithmic" : "linear",
    min: axis.min ?? undefined,
    max: axis.max ?? undefined,
    stacked,
    title: { display: axis.title !== "", text: axis.title },
    grid: { color: "#edf0f4" },
    ticks: { callback: label, maxRotation: 0, includeBounds: false, maxTicksLimit: axis.logarithmic ? 24 : 9 },
  };
}

function xScaleOf(chart) {
  const scale = scaleOf(chart.x, chart.stacked);
  if (chart.categories.length === 0) {
    if (chart.series.every(({ points }) => points.every(([x]) => Number.isInteger(x)))) scale.ticks.precision = 0;
    return chart.kind === "bar" ? { ...scale, offset: true, bounds: "data", grid: { display: false } } : scale;
  }
  return { ...scale, type: "category", labels: chart.categories, offset: true, ticks: {}, grid: { display: false } };
}

function yScaleOf(chart) {
  const points = chart.series.flatMap((series) => series.points);
  const highestWhisker = points.reduce((highest, [, , , max]) => Math.max(highest, max ?? 0), 0);
  const scale = scaleOf(chart.y, chart.stacked);
  if (points.every(([, y]) => Number.isInteger(y))) scale.ticks.precision = 0;
  if (highestWhisker > 0) scale.suggestedMax = highestWhisker;
  if (!chart.y.logarithmic) return { ...scale, beginAtZero: chart.y.min === null, grace: "2%" };
  // Room below the lowest value, whose bar would otherwise have no height.
  const lowest = points.map(([, y, min]) => min ?? y).reduce((low, y) => (y > 0 && y < low ? y : low), Infinity);
  return { ...scale, suggestedMin: lowest < Infinity ? lowest / 2 : undefined };
}

function tooltipOf(chart) {
  const label = ({ dataset, raw: { y, min, max } }) => {
    const spread = max > min ? ` (${numbers.format(min)} to ${numbers.format(max)})` : "";
    return `${dataset.label || chart.y.title}: ${numbers.format(y)}${spread}`;
  };
  const title = ([item]) => item && (chart.categories[item.raw.x] ?? `${chart.x.title}: ${numbers.format(item.raw.x)}`);
  return { callbacks: { label, title } };
}

// How many rows the marks' labels take, judged before the axes are laid out.
function markLabelRows(chart, canvas) {
  const context = canvas.getContext("2d");
  const width = canvas.parentNode.clientWidth;
  const end = chart.x.max ?? Math.max(...chart.series.map(({ points }) => points.at(-1)?.[0] ?? 0));
  context.font = SMALL_FONT;
  const labels = placeLabels(context, marksShown(chart), (at) => 90 + (at / (end || 1)) * (width - 100), width);
  return Math.max(0, ...labels.map(({ row }) => row + 1));
}

Chart.defaults.color = FAINT;
Chart.defaults.font.family = theme.fontFamily;

drawEach("chart", (figure, chart) => {
  const canvas = figure.querySelector("canvas");
  new Chart(canvas, {
    type: chart.kind === "bar" ? "bar" : "line",
    data: { datasets: chart.series.map((series, position) => datasetOf(chart, series, position)) },
    plugins: [marksPlugin(marksShown(chart)), whiskersPlugin],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      layout: { padding: { top: 6 + markLabelRows(chart, canvas) * MARK_LABEL_HEIGHT } },
      scales: { x: xScaleOf(chart), y: yScaleOf(chart) },
      plugins: {
        legend: {
          display: chart.series.some((series) => series.name),
          position: "bottom",
          labels: { boxWidth: 14, boxHeight: chart.kind === "bar" ? 10 : 1 },
        },
        tooltip: tooltipOf(chart),
      },
    },
  });
});

