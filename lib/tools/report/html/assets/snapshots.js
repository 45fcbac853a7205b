// Why the flight recorder saved a trace, and what was wrong at that moment.

function whyItFired({ trigger, reason, scope, scope_ns: ns, limit_ns: limit, expected_ns }) {
  const rule = reason ? ` (${reason})` : "";
  if (trigger === "crash")
    return "a crash; the process died, or ended without running its exit handlers";
  if (trigger === "hang")
    return `a hang; ${scope ? `${scope} made no progress` : "GPU work stayed unfinished"} for over ${duration(limit)}${rule}`;
  if (trigger === "slow_step")
    return `a step took ${duration(ns)}, where its load accounts for ${duration(expected_ns)}${rule}`;
  if (trigger === "budget" || trigger === "outlier")
    return `${scope} took ${duration(ns)}, over its limit of ${duration(limit)}${rule}`;
  return `${trigger === "signal" ? "a signal" : "the program"} asked for it${rule}`;
}

function snapshotBanner(report, cuts) {
  const [first, ...others] = report.snapshots;
  if (!first) return null;
  const title = (snapshot) =>
    `${traceLabel(report, snapshot.process)}Snapshot: ${whyItFired(snapshot)}`;
  const more = (cuts.snapshots?.of ?? report.snapshots.length) - 4;
  return banner(
    "accent",
    title(first),
    html(
      "p",
      `It reaches back ${duration(first.reach_ns)}`,
      first.reach_ns < 0.99 * first.window_ns && ` of the ${duration(first.window_ns)} asked for`,
      first.suppressed
        ? `; ${counted(first.suppressed, "trigger")} before it had been suppressed.`
        : ".",
    ),
    first.hang?.forced_flush === "blocked" &&
      html(
        "p",
        "CUPTI holds back running work, and a forced flush did not return. " +
          "The kernel's name, launches, and work that did finish may be held back with it.",
      ),
    others.slice(0, 3).map((snapshot) => note(title(snapshot))),
    more > 0 && note(`And ${counted(more, "more snapshot")}.`),
  );
}

const whereColumn = nameColumn("where", ({ stack: [first] }) =>
  first ? [first, first.inside].filter(Boolean).map(placeName).join(" > ") : null,
);

function snapshotTables(report, { process, trigger, slow_run: run, hang, crash }, cuts) {
  const end = hang ?? crash;
  const key = hang ? "snapshots.hang" : "snapshots.crash";
  const label = traceLabel(report, process);
  const partName = (part) =>
    part.kind === "operation" ? `waiting for ${part.name}` : (part.name ?? "host code");
  const compared = run?.compared > 0;
  return [
    run &&
      table(
        `${label}${run.scope || "step"}: ${duration(run.ns)}` +
          (compared
            ? `, against ${duration(run.typical_ns)} for ${number(run.compared)} ${trigger === "slow_step" ? "of about its load" : "runs around it"}`
            : ""),
        run.parts,
        [
          nameColumn("part", partName),
          pathColumn("scope", (row) => row.scope || null),
          whereColumn,
          timeColumn("this run", "ns"),
          compared && timeColumn("typical", "typical_ns"),
          compared && column("change", "delta_ns", change),
          timeColumn("GPU idle", "gpu_idle_ns"),
        ],
        cuts["snapshots.slow_run.parts"],
      ),
    end &&
      table(
        `${label}Threads`,
        end.threads,
        [
          textColumn("thread", (row) => `${row.thread} ${row.name ?? ""}`),
          pathColumn("in scope", (row) => row.scope || null),
          timeColumn(
            "open for",
            (row) => row.open_scopes.findLast((scope) => scope.kind === "scope")?.open_ns,
          ),
          textColumn("blocked in", "call"),
          timeColumn("for", "blocked_ns"),
          whereColumn,
        ],
        cuts[`${key}.threads`],
      ),
    end &&
      table(
        label +
          (hang
            ? "Launches that never finished"
            : "GPU work in flight: launched, and not seen to finish"),
        end.launches,
        [
          nameColumn("name", (row) => row.name ?? "(name unavailable)"),
          countColumn("GPU", "device"),
          countColumn("stream"),
          textColumn("call"),
          timeColumn("age", "age_ns"),
          pathColumn("scope", (row) => row.scope || null),
          whereColumn,
        ],
        cuts[`${key}.launches`],
      ),
  ];
}

function snapshotsSection(report, cuts) {
  return section(
    "snapshot",
    "Snapshot",
    report.snapshots.slice(0, 4).map((one) => snapshotTables(report, one, cuts)),
  );
}
