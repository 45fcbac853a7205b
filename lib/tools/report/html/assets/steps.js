// Step time over the run. A point is [position, duration, start, whether it is warm-up].

const CURVE_COLOURS = ["accent", "good", "warning", "neutral", "purple", "teal", "pink", "olive"];

function stepChart(report, curves) {
  const points = curves.flatMap((curve) => curve.points);
  const steady = points.filter(([, , , warmUp]) => !warmUp);
  // Warm-up can take a thousand times as long, and would flatten the rest.
  const steadyMax = largest((steady.length ? steady : points).map(([, ns]) => ns));
  const yMax = 1.12 * Math.min(largest(points.map(([, ns]) => ns)), 2 * steadyMax);
  const last = largest(points.map(([position]) => position + 1));

  const drawCurve = (curve, colour, x, y) => {
    const place = ([position, ns]) => [x(position + 1), y(ns)];
    const dot = (point) => {
      const isOutlier = !point[3] && point[1] > curve.outlier_above_ns;
      if (!isOutlier && !point[3] && last > 120) return null;
      const [cx, cy] = place(point);
      return svg("circle", {
        cx,
        cy,
        r: isOutlier ? 4 : 2.8,
        class: isOutlier ? "bad" : point[3] ? "grey" : colour,
      });
    };
    return [
      svg("path", { class: `curve ${colour}`, d: pathThrough(curve.points.map(place)) }),
      curve.points.map(dot),
    ];
  };
  const tipAt = (step) =>
    curves
      .map((curve) => {
        const distance = ([position]) => Math.abs(position + 1 - step);
        const [position, ns, start, warmUp] = curve.points.reduce((a, b) =>
          distance(b) < distance(a) ? b : a,
        );
        return `${traceLabel(report, curve.process)}step ${number(position + 1)}: ${duration(ns)}, at ${duration(start)}${warmUp ? " (warm-up)" : ""}`;
      })
      .join("\n");

  const offScale = largest(points.map(([, ns]) => ns).filter((ns) => ns > yMax));
  return [
    legend(
      [
        ...curves.map((curve, i) => [
          CURVE_COLOURS[i],
          `${traceLabel(report, curve.process)}${curve.name}${curve.median_ns ? `, median ${duration(curve.median_ns)}` : ""}`,
        ]),
        curves.some((curve) => curve.outlier_count) && ["bad", "outlier"],
        steady.length < points.length && [
          "grey",
          `warm-up${offScale ? `, off the scale at up to ${duration(offScale)}` : ""}`,
        ],
      ].filter(Boolean),
    ),
    plot({
      label: "Time of each step",
      height: 220,
      xAxis: { min: last > 1 ? 1 : 0, max: last, format: number },
      yAxis: { max: yMax, format: duration },
      draw: (x, y) => curves.map((curve, i) => drawCurve(curve, CURVE_COLOURS[i], x, y)).reverse(),
      tipAt,
    }),
  ];
}

function stepsSection(report, { curves, of }) {
  if (!curves.length) return null;
  const outliers = curves.flatMap((curve) =>
    curve.outliers.map(([position, ns, start]) => ({
      name: `${traceLabel(report, curve.process)}step ${position + 1}`,
      ns,
      start,
      ratio: ns / curve.median_ns,
    })),
  );
  const outlierCount = sum(curves.map((curve) => curve.outlier_count));
  const phases = report.processes.flatMap(({ steps }, process) =>
    steps.phases.length < 2
      ? []
      : steps.phases.map((phase) => ({ ...phase, name: traceLabel(report, process) + phase.name })),
  );
  const { steps: first, load } = report.processes[curves[0].process] ?? {};
  return section(
    "steps",
    "Step time",
    html(
      ".card",
      stepChart(report, curves),
      note(
        `${counted(sum(curves.map((curve) => curve.count)), "whole step")}, with ${outlierCount ? counted(outlierCount, "outlier") : "no outlier"}.`,
        curves.some((curve) => curve.points.length < curve.count) &&
          " The fastest and the slowest of each stretch are drawn.",
        of > curves.length &&
          ` These are the ${curves.length} of ${number(of)} traces with the slowest steps.`,
      ),
      first &&
        note(
          `${counted(first.count, "step")}, ${first.mark}. ${first.reason}`,
          first.waiting_ns > 0 && ` ${duration(first.waiting_ns)} with no work is left out.`,
        ),
      load && note(load.message),
    ),
    table("Phases", phases, [
      nameColumn("phase"),
      countColumn("steps", "count"),
      timeColumn("total", "total_ns"),
      timeColumn("p50", "p50_ns"),
      timeColumn("p99", "p99_ns"),
    ]),
    table(
      outliers.length < outlierCount ? "The slowest outliers" : "Outliers",
      outliers.sort((a, b) => b.ns - a.ns),
      [
        textColumn("step", "name"),
        timeColumn("time", "ns"),
        column("times the median", "ratio", (ratio) => ratio.toFixed(2)),
        timeColumn("began at", "start"),
      ],
    ),
  );
}
