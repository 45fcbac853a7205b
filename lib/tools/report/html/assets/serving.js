// A server's sections: one request, the fleet, the slowest steps, all requests, load and counters.

function requestStorySection(report, cuts) {
  const story = report.request;
  if (!story) return null;
  const time = (ns) => (ns == null ? DASH : duration(ns));
  return section(
    "request",
    "Request",
    html(
      "p",
      traceLabel(report, story.process),
      code(story.id),
      story.arguments.map(({ key, value }) => [" · ", code(`${key}=${value}`)]),
    ),
    html(
      ".tiles",
      tile("Queued", time(story.queued_ns), `it arrived at ${duration(story.arrival_ns)}`),
      tile("First token", time(story.first_token_ns), story.first_token_delay?.message),
      tile("Between tokens", time(story.median_gap_ns), `median of ${counted(story.tokens, "token")}`),
      tile("In all", time(story.total_ns), story.total_ns == null && "the trace cuts it off"),
    ),
    table(
      "Long gaps between tokens",
      story.gaps,
      [
        countColumn("token"),
        timeColumn("took", "duration_ns"),
        timeColumn("from", "start_ns"),
        nameColumn("why", "message"),
      ],
      cuts["request.gaps"],
    ),
  );
}

function fleetSection(report, cuts) {
  const { fleet } = report;
  if (!fleet) return null;
  return section(
    "fleet",
    "Fleet",
    table(
      "Processes, the slowest first",
      fleet.ranking,
      [
        nameColumn("process", (row) => traceLabel(report, row.process) + row.name),
        countColumn("steps"),
        timeColumn("p50", "p50_ns"),
        timeColumn("p99", "p99_ns"),
        shareColumn("stalled", "stall_share"),
        column("ratio", "time_ratio", (ratio) => ratio.toFixed(2)),
        nameColumn("odd for", (row) => (row.odd ? (row.cause?.message ?? "its time") : null)),
      ],
      cuts["fleet.ranking"],
    ),
    note(
      "The ratio sets the time of a process's steps against the median process's",
      fleet.arguments.length > 0 && `, at equal ${fleet.arguments.join(" and ")}`,
      ".",
    ),
  );
}

function tailSection(report) {
  const causes = report.processes.flatMap(({ tail }, process) =>
    (tail?.causes ?? []).map((cause) => ({ ...cause, process, p99_ns: tail.p99_ns })),
  );
  return section(
    "tail",
    "Slowest steps",
    table("Slowest steps, by cause", causes.sort((a, b) => b.max_ns - a.max_ns).slice(0, 200), [
      nameColumn("cause", (row) => traceLabel(report, row.process) + row.message),
      whereColumn,
      textColumn("request", (row) => row.requests[0]?.slice(0, 16)),
      countColumn("steps", "count"),
      timeColumn("mean", "mean_ns"),
      timeColumn("lost", "lost_ns"),
      timeColumn("p99", "p99_ns"),
      timeColumn("p99 without", "p99_without_ns"),
    ]),
    causes.length > 0 && note("These are the steps that took over 1.5 times the median."),
  );
}

function requestsSection({ requests }) {
  const names = {
    queued: "queued",
    first_token: "to the first token",
    between_tokens: "between tokens",
    total: "in all",
  };
  const rows = Object.entries(names)
    .filter(([key]) => requests?.[key])
    .map(([key, name]) => ({ name, ...requests[key] }));
  return section(
    "requests",
    "Requests",
    table("Latency", rows, [
      textColumn("time", "name"),
      countColumn("count"),
      timeColumn("p50", "p50_ns"),
      timeColumn("p99", "p99_ns"),
      timeColumn("max", "max_ns"),
      nameColumn("in request", "worst_request"),
    ]),
  );
}

const rangeName = ({ min, max }) => number(min) + (max > min ? ` to ${number(max)}` : "");

// The steps' p50 and p99 against the value of the argument of --by.
function loadChart({ argument, ranges }) {
  const middle = (range) => (range.min + range.max) / 2;
  const curve = (key, colour, x, y) => {
    const points = ranges.map((range) => [x(middle(range)), y(range[key])]);
    return [
      svg("path", { class: `curve ${colour}`, d: pathThrough(points) }),
      points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.8, class: colour })),
    ];
  };
  const tipAt = (value) => {
    const distance = (range) => Math.abs(middle(range) - value);
    const range = ranges.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return `${argument}=${rangeName(range)}: ${counted(range.count, "step")}\np50 ${duration(range.p50_ns)}, p99 ${duration(range.p99_ns)}`;
  };
  return html(
    ".card",
    html("h3", `Step time against ${argument}`),
    legend([
      ["accent", "p50"],
      ["warning", "p99"],
    ]),
    plot({
      label: `Step time against ${argument}`,
      height: 220,
      xAxis: { min: Math.min(ranges[0].min, 0), max: ranges.at(-1).max, format: number },
      yAxis: { max: 1.12 * largest(ranges.map((range) => range.p99_ns)), format: duration },
      draw: (x, y) => [curve("p99_ns", "warning", x, y), curve("p50_ns", "accent", x, y)],
      tipAt,
    }),
  );
}

function stepsByLoad(by) {
  return (
    by.ranges.length > 0 && [
      loadChart(by),
      table(`Steps by ${by.argument}`, by.ranges, [
        column("value", "min", (_, range) => rangeName(range), "text"),
        countColumn("count"),
        timeColumn("p50", "p50_ns"),
        timeColumn("p99", "p99_ns"),
      ]),
    ]
  );
}

// A point is [time, value], and holds until the next.
function counterChart({ name, until_ns: until, points }) {
  const values = points.map(([, value]) => value);
  const floor = Math.min(0, ...values);
  const format = name.endsWith("bytes") ? bytes : number;
  const staircase = (x, y) =>
    points.flatMap(([time, value], i) => [
      [x(time), y(value - floor)],
      [x(points[i + 1]?.[0] ?? until), y(value - floor)],
    ]);
  return plot({
    label: `${name} over time`,
    height: 110,
    xAxis: { max: until, format: duration },
    yAxis: { max: 1.08 * (largest(values) - floor), format: (value) => format(value + floor) },
    draw: (x, y) => svg("path", { class: "curve accent", d: pathThrough(staircase(x, y)) }),
    tipAt: (ns) => `at ${duration(ns)}: ${format(levelAt(points, ns) ?? values[0])}`,
  });
}

function countersSection(report, { curves, of }) {
  return section(
    "counters",
    "Counters",
    curves.length > 0 &&
      html(
        ".card",
        curves.map((curve) => [
          html("h3", traceLabel(report, curve.process) + curve.name),
          counterChart(curve),
        ]),
        of > curves.length && note(`These are the first ${curves.length} of ${number(of)}.`),
      ),
  );
}
