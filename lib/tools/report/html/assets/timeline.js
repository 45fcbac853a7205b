// Draws one occurrence of a finding that has no fix to replay: the host above, the GPU below, and
// idle time shaded across both.

// The caption of the marked interval.
const OCCURRENCE_NAMES = {
  slow_step: "this run",
  slow_steps: "one such step",
  hang: "stuck",
  unfinished_work: "from its launch to the exit",
  unclosed_scope: "never ended",
  straggler: "the others wait",
  graph_churn: "the last build",
};

function occurrenceCaption({ duration_ns: length }, finding) {
  const name = OCCURRENCE_NAMES[finding.kind] ?? "the worst case";
  return length ? `${name}: ${duration(length)}` : name;
}

function timelineNote(chart) {
  const threads = [chart.thread, chart.second_thread].filter((thread) => thread != null);
  const leftOut = chart.lanes_left_out;
  return note(
    "The worst instance",
    chart.step != null && `, in step ${number(chart.step + 1)}`,
    threads.length > 0 && `, on thread${threads.length > 1 ? "s" : ""} ${threads.join(" and ")}`,
    ".",
    leftOut > 0 && ` Not drawn: ${counted(leftOut, "more lane")} of scopes or streams.`,
  );
}

function timeline(chart, finding) {
  const at = (ns) => ns / chart.window_ns;
  const [from, to] = [at(chart.from_ns), at(chart.from_ns + chart.duration_ns)];
  const idleLane = { side: "device", label: "idle, and why", bars: chart.idle };
  const lanes = [...chart.lanes, idleLane].map((lane) => ({
    ...lane,
    bars: lane.bars.map((bar) => readBar(chart, chart.window_ns, bar)),
  }));
  const group = (title, side) =>
    lanes
      .filter((lane) => lane.side === side)
      .map((lane, i) =>
        drawLane(
          i === 0 ? title : "",
          lane.label,
          lane.bars.map((bar) => drawBar(bar, bar.blamed ? "blamed" : "")),
        ),
      );

  // A straggler is busy while the others wait, so its whole occurrence is shaded. Otherwise only
  // the idle time within the occurrence is.
  const idle = lanes.at(-1).bars.filter((bar) => bar.to > from && bar.from < to && bar.share > 0.5);
  const gaps = finding.kind === "straggler" ? [{ from, to }] : idle;
  const shade = (gap) =>
    html(".gap", { style: placed(Math.max(gap.from, from), Math.min(gap.to, to)) });

  const middle = 50 * (from + to);
  const centred = { left: `clamp(110px, ${middle}%, 100% - 110px)`, transform: "translateX(-50%)" };
  const caption = html("span.caption", { style: centred }, occurrenceCaption(chart, finding));
  return html(
    "figure",
    html(
      ".timeline",
      drawLane("", "", caption),
      group("Host", "thread"),
      group("Host 2", "second_thread"),
      group(`GPU ${chart.device ?? ""}`, "device"),
      group("Others", "other_devices"),
      timeAxis(chart.window_ns),
      html(".overlay", gaps.map(shade), html(".instance", { style: placed(from, to) })),
    ),
    legend(barLegend(lanes)),
    timelineNote(chart),
  );
}
