// Draws one occurrence of a finding: the host above, the GPU below, and idle time shaded across
// both.

const BAR_STYLES = {
  scope: ["grey", "scope"],
  call: ["teal", "CUDA call"],
  blocking: ["amber", "call that can block"],
  kernel: ["blue", "kernel"],
  copy: ["green", "copy or memset"],
  communication: ["purple", "communication"],
  idle: ["red", "GPU idle"],
};

// The caption of the marked interval, for the kinds of finding where it is not idle time.
const OCCURRENCE_NAMES = {
  slow_step: "this run",
  hang: "stuck",
  unfinished_work: "from its launch to the exit",
  unclosed_scope: "never ended",
  straggler: "the others wait",
  exposed_communication: "this transfer",
};

function occurrenceCaption({ duration_ns: length, idle_ns: idle }, finding) {
  const name = OCCURRENCE_NAMES[finding.kind];
  if (name) return length ? `${name}: ${duration(length)}` : name;
  return `GPU idle for ${duration(idle)}${idle > 0.99 * length ? "" : ` of ${duration(length)}`}`;
}

function timelineNote(chart, finding) {
  const threads = [chart.thread, chart.second_thread].filter((thread) => thread != null);
  const gain = OCCURRENCE_NAMES[finding.kind] ? null : finding.gain_ns;
  const isShared = gain != null && chart.idle_ns > 1.1 * gain;
  const leftOut = chart.lanes_left_out;
  return note(
    "The worst instance",
    chart.step != null && `, in step ${number(chart.step + 1)}`,
    threads.length > 0 && `, on thread${threads.length > 1 ? "s" : ""} ${threads.join(" and ")}`,
    ".",
    isShared && " Only part of this idle time is charged to the finding.",
    leftOut > 0 && ` Not drawn: ${counted(leftOut, "more lane")} of scopes or streams.`,
  );
}

function readBar(chart, [start, length, nameId, kindId, count, covered, blamed]) {
  const kind = chart.kinds[kindId];
  const name = chart.names[nameId] || "(unnamed)";
  const [from, to] = [start / chart.window_ns, (start + length) / chart.window_ns];
  const share = length ? covered / length : 1;
  return {
    kind,
    name: kind === "idle" ? words(name) : name,
    from,
    to,
    count,
    covered,
    share,
    blamed,
  };
}

// A bar that merges brief events is paler the less of its length they cover.
function drawBar({ kind, name, from, to, count, covered, share, blamed }) {
  const classes = `${BAR_STYLES[kind][0]}.${blamed ? "blamed" : ""}`;
  if (count === 1) return box(classes, from, to, `${name}\n${duration(covered)}`, name);
  const tip = `${number(count)} brief ones, ${duration(covered)} in all; the longest:\n${name}`;
  const run = box(classes, from, to, tip);
  run.style.opacity = Math.max(share, kind === "idle" ? 0.08 : 0.3);
  return run;
}

// A title starts a group of lanes.
function drawLane(title, label, content) {
  const cells = [html("span", title), html("span", label), html(".track", content)];
  return html(title ? ".lane.first" : ".lane", cells);
}

function timeline(chart, finding) {
  const at = (ns) => ns / chart.window_ns;
  const [from, to] = [at(chart.from_ns), at(chart.from_ns + chart.duration_ns)];
  const idleLane = { side: "device", label: "idle, and why", bars: chart.idle };
  const lanes = [...chart.lanes, idleLane].map((lane) => ({
    ...lane,
    bars: lane.bars.map((bar) => readBar(chart, bar)),
  }));
  const group = (title, side) =>
    lanes
      .filter((lane) => lane.side === side)
      .map((lane, i) => drawLane(i === 0 ? title : "", lane.label, lane.bars.map(drawBar)));

  // A straggler is busy while the others wait, so its whole occurrence is shaded. Otherwise only
  // the idle time within the occurrence is.
  const idle = lanes.at(-1).bars.filter((bar) => bar.to > from && bar.from < to && bar.share > 0.5);
  const gaps = finding.kind === "straggler" ? [{ from, to }] : idle;
  const shade = (gap) =>
    html(".gap", { style: placed(Math.max(gap.from, from), Math.min(gap.to, to)) });

  const middle = 50 * (from + to);
  const centred = { left: `clamp(110px, ${middle}%, 100% - 110px)`, transform: "translateX(-50%)" };
  const caption = html("span.caption", { style: centred }, occurrenceCaption(chart, finding));
  const tick = (ns) =>
    html("span.tick", { style: { left: `${100 * at(ns)}%` } }, tickLabel(duration(ns)));
  const kinds = new Set(lanes.flatMap((lane) => lane.bars.map((bar) => bar.kind)));
  return html(
    "figure",
    html(
      ".timeline",
      drawLane("", "", caption),
      group("Host", "thread"),
      group("Host 2", "second_thread"),
      group(`GPU ${chart.device ?? ""}`, "device"),
      group("Others", "other_devices"),
      drawLane(" ", "", ticks(chart.window_ns * 0.94, 8).map(tick)),
      html(".overlay", gaps.map(shade), html(".instance", { style: placed(from, to) })),
    ),
    legend(chart.kinds.filter((kind) => kinds.has(kind)).map((kind) => BAR_STYLES[kind])),
    timelineNote(chart, finding),
  );
}
