// The parts that timelines share: lanes of bars, the time axis and the legend.

const BAR_STYLES = {
  scope: ["grey", "scope"],
  host_code: ["grey", "host code"],
  call: ["teal", "CUDA call"],
  blocking: ["amber", "call that can block"],
  blocked: ["amber", "blocked"],
  kernel: ["blue", "kernel"],
  copy: ["green", "copy or memset"],
  communication: ["purple", "communication"],
  host_function: ["pink", "host callback"],
  unknown: ["olive", "unexplained delay"],
  idle: ["red", "GPU idle"],
};

// `from` and `to` are fractions of the axis.
function readBar(chart, axisNs, [start, length, nameId, kindId, count, covered, blamed, critical]) {
  const kind = chart.kinds[kindId];
  const name = chart.names[nameId] || "(unnamed)";
  return {
    kind,
    name: kind === "idle" ? words(name) : name,
    from: start / axisNs,
    to: (start + length) / axisNs,
    count,
    covered,
    share: length ? covered / length : 1,
    blamed,
    critical,
  };
}

// A bar that merges brief events is paler the less of its length they cover. Each of `remarks` is
// a further line of the tooltip.
function drawBar({ kind, name, from, to, count, covered, share }, extraClass, remarks = []) {
  const classes = `${BAR_STYLES[kind][0]}.${extraClass}`;
  const tip = (...lines) => [...lines, ...remarks].filter(Boolean).join("\n");
  if (count === 1) return box(classes, from, to, tip(name, duration(covered)), name);
  const summary = `${number(count)} brief ones, ${duration(covered)} in all; the longest:`;
  const run = box(classes, from, to, tip(summary, name));
  run.style.opacity = Math.max(share, kind === "idle" ? 0.08 : 0.3);
  return run;
}

// A title starts a group of lanes.
function drawLane(title, label, content) {
  const cells = [
    html("span", title),
    html("span", { "data-tip": label }, label),
    html(".track", content),
  ];
  return html(title ? ".lane.first" : ".lane", cells);
}

function timeAxis(axisNs) {
  const tick = (ns) =>
    html("span.tick", { style: { left: `${(100 * ns) / axisNs}%` } }, tickLabel(duration(ns)));
  return drawLane(" ", "", ticks(axisNs * 0.94, 8).map(tick));
}

// The legend's entries for the kinds of bar that the lanes have.
function barLegend(lanes) {
  const kinds = new Set(lanes.flatMap((lane) => lane.bars.map((bar) => bar.kind)));
  return Object.keys(BAR_STYLES)
    .filter((kind) => kinds.has(kind))
    .map((kind) => BAR_STYLES[kind]);
}
