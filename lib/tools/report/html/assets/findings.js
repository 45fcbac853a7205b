// The section of findings: a card for each, with its chart.

function findingPlaces(stack) {
  const place = (frame) =>
    html("code", { "data-tip": frame.file ?? frame.module }, placeName(frame));
  const end = stack.findIndex((frame) => frame.function === "main") + 1 || stack.length;
  const first = stack[0];
  const callers = stack.slice(1, end).filter((frame) => !frame.library);
  return [
    place(first),
    callers.slice(0, 2).map((frame) => [", from ", place(frame)]),
    callers.slice(0, 2).some((frame) => frame.one_of_several) && " and elsewhere",
    first.inside && html("div", "Inside: ", place(first.inside)),
    callers.length > 2 &&
      html(
        "details",
        html("summary.note", counted(callers.length - 2, "more caller")),
        callers.slice(2).map((frame) => html("div", place(frame))),
      ),
  ];
}

// An unused device has no occurrence to draw, so the finding's chart shows how busy each device
// was.
function deviceUseChart(report, process) {
  const devices = extremes(
    report.devices.filter((device) => device.process === process),
    16,
    (device) => device.busy_ns,
  );
  return html(
    "figure",
    stackedBars(
      devices.map((device) => ({
        label: `GPU ${device.index}`,
        parts: [
          ["blue", "busy", device.busy_ns],
          ["grey", "idle", device.idle_ns],
        ],
        figure: device.operations
          ? counted(device.operations, "operation")
          : html("span.toned.bad", "ran nothing"),
      })),
    ),
  );
}

function findingChart(report, finding, chart) {
  if (chart?.type === "comparison") return stepComparison(chart, finding);
  if (chart?.type === "timeline") return timeline(chart, finding);
  if (chart?.type === "memory")
    return html("figure", memoryChart(chart, 160, timeOfChanges(chart)));
  if (finding.kind === "unused_device") return deviceUseChart(report, finding.process);
  return chart === null && note("This page has no chart of it.");
}

function findingCard(report, finding, index, chart) {
  const gain =
    finding.gain_text && html("span.gain", "gains ", html("span.toned.bad", finding.gain_text));
  const others = finding.other_processes
    ? `; also in ${counted(finding.other_processes, "more trace")}`
    : "";
  const isLong = finding.scope.length > 48;
  return html(
    "article.card.finding",
    html(
      ".heading",
      html(
        "h3",
        `${index + 1}. ${traceLabel(report, finding.process)}${finding.kind}`,
        finding.scope && !isLong && [html("span.muted", " in "), code(finding.scope)],
        html("span.note", ` (${number(finding.count)}×${others})`),
      ),
      gain,
    ),
    html("p", finding.message),
    html(
      "dl",
      isLong && [html("dt", "In"), html("dd", code(finding.scope))],
      finding.stack.length > 0 && [html("dt", "Where"), html("dd", findingPlaces(finding.stack))],
      finding.advice && [html("dt", "Try"), html("dd", finding.advice)],
    ),
    findingChart(report, finding, chart),
  );
}

// Only a whole trace of GPU work can show that nothing is wrong.
function textWithoutFindings(report) {
  if (!report.sums.used_devices) return "There is no GPU work to examine.";
  return report.complete ? "Nothing found." : "None in what was recorded, but that is incomplete.";
}

// The first findings get a card and a chart each. The rest are rows of a table.
function findingsSection(report, charts, cuts) {
  const { findings } = report;
  return section(
    "findings",
    "Findings",
    !findings.length &&
      html(
        ".card",
        textWithoutFindings(report),
        report.checked_text !== "" && note(report.checked_text),
      ),
    report.all_fixes_text !== "" && html("p.all-fixes", report.all_fixes_text),
    findings
      .slice(0, charts.length)
      .map((finding, i) => findingCard(report, finding, i, charts[i])),
    table("More findings", findings.slice(charts.length), [
      textColumn("kind", (row) => traceLabel(report, row.process) + row.kind),
      pathColumn("scope", "scope"),
      nameColumn("message", "message"),
      countColumn("count"),
      column("gain", "gain_ns", (_, row) => row.gain_text),
    ]),
    cutNote(cuts.findings, "finding"),
  );
}
