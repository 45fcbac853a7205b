// The section that compares ranks and GPUs: their communication, and who waits for whom.

function rankName(report, use) {
  return `${traceLabel(report, use.process)}${use.rank == null ? "" : `rank ${use.rank}, `}GPU ${use.device}`;
}

function rankVerdict({ straggler, suspect, ranks, ...report }) {
  if (straggler)
    return `The others wait ${duration(straggler.cost_ns)} for ${rankName(report, straggler)}.`;
  if (suspect)
    return `No straggler: the others waited ${duration(suspect.cost_ns)} for ${suspect.name}, but too irregularly to rule out chance.`;
  if (ranks.some((use) => use.compared > 0)) return "No straggler: the GPUs keep pace with each other.";
  return (
    ranks.length > 1 &&
    "The GPUs share no collectives or parallel steps, so waiting is unknown."
  );
}

function ranksSection(report, cuts) {
  const { ranks, straggler } = report;
  if (ranks.length < 2 && !report.collectives.length) return null;
  const count = cuts.ranks?.of ?? ranks.length;
  const straggles = (use) => use.process === straggler?.process && use.device === straggler.device;
  const shown = extremes(ranks, 16, (use) =>
    straggles(use) ? -1 : (use.waiting_ns ?? use.exposed_ns),
  );
  const present = new Set(ranks.map((use) => use.rank).filter((rank) => rank != null)).size;
  return section(
    "ranks",
    "Ranks and GPUs",
    html(
      ".card",
      html("p", rankVerdict(report)),
      stackedBars(
        [...shown]
          .sort((a, b) => a.rank - b.rank)
          .map((use) => ({
            label: [rankName(report, use), straggles(use) && html("span.toned.bad", " straggler")],
            parts: [
              ["blue", "computing and copying", use.busy_ns - use.communication_ns],
              ["teal", "communication hidden behind computation", use.hidden_ns],
              ["purple", "exposed communication", use.exposed_ns],
            ],
            figure: use.compared
              ? `waits ${duration(use.waiting_ns)}, last in ${number(use.times_last)} of ${number(use.compared)}`
              : `busy ${duration(use.busy_ns)}`,
          })),
      ),
      shown.length < count &&
        note(`The ${shown.length} of ${number(count)} that wait most and least.`),
      !cuts.ranks &&
        present > 0 &&
        present < report.world_size &&
        note(
          `Only ${present} of ${report.world_size} ranks are here: communication includes any wait for the others.`,
        ),
    ),
  );
}
