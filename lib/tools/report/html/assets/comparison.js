// Draws a finding's step twice on one time scale: as recorded, and as predicted after the fix.

// Both drawings end where their step does.
function readLanes(chart, drawing) {
  const axisNs = chart.recorded.length_ns;
  const clip = (bar) => ({ ...bar, to: Math.min(bar.to, drawing.length_ns / axisNs) });
  return drawing.lanes.map((lane) => ({
    ...lane,
    bars: lane.bars.map((bar) => clip(readBar(chart, axisNs, bar))),
  }));
}

function drawTask(bar) {
  const isRun = bar.count > 1;
  return drawBar(bar, "", [
    !isRun && BAR_STYLES[bar.kind][1],
    bar.critical > 0 && `${isRun ? `${duration(bar.critical)} ` : ""}on the critical path`,
    bar.blamed && `the fix changes ${isRun ? "some or all of them" : "it"}`,
  ]);
}

// Under a bar that merges brief tasks, the line is paler the less of it is critical.
function criticalLine({ from, to, count, covered, share, critical }) {
  const opacity = count === 1 ? 1 : Math.max((share * critical) / covered, 0.25);
  return html(".critical", { style: { ...placed(from, to), opacity } });
}

// Neighbours share one outline, since an outline around each thin bar would hide it.
function changedOutlines(bars) {
  const runs = [];
  for (const { from, to } of bars.filter((bar) => bar.blamed)) {
    const last = runs.at(-1);
    if (last && from - last.to < 0.006) last.to = Math.max(last.to, to);
    else runs.push({ from, to });
  }
  return runs.map(({ from, to }) => html(".changed", { style: placed(from, to) }));
}

function drawStepLane({ label, device, bars }, i, lanes) {
  const title = device == null ? "Host" : `GPU ${device}`;
  return drawLane(lanes[i - 1]?.device === device ? "" : title, label, [
    bars.map(drawTask),
    bars.filter((bar) => bar.critical > 0).map(criticalLine),
    changedOutlines(bars),
    !bars.length && html("span.note", "has nothing to do meanwhile"),
  ]);
}

// Says in words what the line shows, for a reader who cannot see it or point at it.
function criticalShares({ critical_host_ns: host, critical_gpu_ns: gpu }) {
  const onHost = Math.round((100 * host) / (host + gpu));
  return host + gpu > 0 && `; critical path: ${onHost}% host, ${100 - onHost}% GPU`;
}

function drawStep(name, drawing, lanes, overlay) {
  return html(
    `figure.drawing.${name}`,
    html(
      "figcaption",
      html("b", `As ${name}: ${duration(drawing.length_ns)}`),
      html("span.muted", criticalShares(drawing)),
    ),
    html(".lanes", lanes.map(drawStepLane), overlay),
  );
}

function comparisonNote(chart, finding) {
  const [first, last] = [chart.step, chart.last_step].map((step) => number(step + 1));
  const subject = {
    step:
      first === last
        ? `Step ${first}, which is typical of those that the fix shortens.`
        : `Steps ${first} to ${last}, since the fix makes some of them run beside others.`,
    prologue: "The time before the first step.",
    run: "The whole run.",
    slice: "A typical stretch of those that were replayed.",
  }[chart.extent];
  // Only the replay of a whole job gives another gain than that of the trace alone.
  const gain = finding.gain_per_step_ns;
  const isRankOfJob = Math.abs(chart.mean_gain_ns - gain) > 0.05 * Math.abs(gain);
  const showsChange = chart.recorded.lanes.some((lane) =>
    lane.bars.some((bar) => readBar(chart, 1, bar).blamed),
  );
  const leftOut = Math.max(chart.recorded.lanes_left_out, chart.predicted.lanes_left_out);
  return note(
    subject,
    !showsChange && leftOut === 0 && " What the fix changes runs before this step begins.",
    isRankOfJob &&
      " This trace is replayed alone here; the gain above is that of all ranks together.",
    leftOut > 0 && ` Not drawn: ${counted(leftOut, "more lane")} of threads or streams.`,
  );
}

function stepComparison(chart, finding) {
  const { recorded, predicted } = chart;
  const [before, after] = [readLanes(chart, recorded), readLanes(chart, predicted)];
  const end = predicted.length_ns / recorded.length_ns;
  const saved = html(
    ".saved",
    { style: placed(end, 1) },
    end < 0.88 && `${duration(recorded.length_ns - predicted.length_ns)} shorter`,
  );
  return html(
    "figure.comparison",
    html(
      ".timeline",
      drawStep("recorded", recorded, before),
      drawStep("predicted", predicted, after, html(".overlay", saved)),
      timeAxis(recorded.length_ns),
    ),
    legend([
      ...barLegend([...before, ...after]),
      ["critical", "critical path"],
      ["changed", "changed by the fix"],
    ]),
    comparisonNote(chart, finding),
  );
}
