// The section on the GPUs' idle time, by cause and by device.

const IDLE_CAUSES = {
  blocking_call: ["red", "the host was in a call that waits"],
  allocation: ["amber", "the host was allocating or freeing"],
  graph_building: ["pink", "the host was building a graph"],
  launching: ["teal", "the host was launching"],
  host_code: ["purple", "the host was in its own code"],
  waiting_for_work: ["green", "no scope was open on any thread"],
  launch_latency: ["olive", "launched, but not yet started"],
  other_stream: ["blue", "waiting for another stream"],
  unknown: ["grey", "its cause was not recorded"],
};
const idleStyle = (cause) => IDLE_CAUSES[cause] ?? ["grey", ""];

function idleCauses(idle) {
  const causes = Object.entries(idle)
    .filter(([, row]) => row.steady_ns > 0)
    .sort(([, a], [, b]) => b.steady_ns - a.steady_ns);
  const total = sum(causes.map(([, row]) => row.steady_ns));
  const warmUp = sum(Object.values(idle).map((row) => row.warm_up_ns));
  return [
    barRows(
      causes.map(([cause, { steady_ns: ns }]) => ({
        label: [words(cause), html("span.muted", ` · ${idleStyle(cause)[1]}`)],
        boxes: box(idleStyle(cause)[0], 0, ns / causes[0][1].steady_ns),
        figure: `${duration(ns)}, ${percent(ns / total)}`,
      })),
    ),
    note(
      `${duration(total)} in steady state`,
      warmUp > 0 && `; ${duration(warmUp)} more before and after it`,
      ".",
    ),
  ];
}

function idleSection(report) {
  const { sums } = report;
  if (sums.span_ns <= sums.busy_ns) return null;
  const steadyIdle = (device) => sum(Object.values(device.steady_idle));
  const devices = extremes(
    report.devices.filter((device) => device.operations > 0),
    16,
    steadyIdle,
  );
  return section(
    "idle",
    "Idle time by cause",
    html(
      ".card",
      idleCauses(report.idle),
      devices.length > 1 && [
        html("h3", "By device"),
        stackedBars(
          devices.map((device) => ({
            label: `${traceLabel(report, device.process)}GPU ${device.index}`,
            parts: Object.entries(device.steady_idle).map(([cause, ns]) => [
              idleStyle(cause)[0],
              words(cause),
              ns,
            ]),
            figure: duration(steadyIdle(device)),
          })),
        ),
        devices.length < sums.used_devices &&
          note(
            `The ${devices.length} most and least idle of ${number(sums.used_devices)} devices.`,
          ),
      ],
    ),
  );
}
