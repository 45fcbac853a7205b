// The page of `gpuscope diff`.

const VERDICT_TONES = { slower: "bad", faster: "good", same: "neutral", inconclusive: "warning" };
const UNIT_NAMES = { steps: "step", sequence: "step", whole_run: "run" };

const causeKind = (cause) => cause.kind.replace("kernel_", "");

function causeName(cause) {
  if (cause.kind === "overlap") return "overlap with other GPU work";
  if (cause.kind === "mix") return "the different mix of steps, taken out";
  return cause.kind === "idle" ? words(cause.name) : cause.name;
}

function causeBars(causes, max) {
  const shown = causes
    .slice(0, max)
    .filter((cause) => Math.abs(cause.delta_ns) >= Math.abs(causes[0].delta_ns) / 200);
  const { at, zeroLine } = scaleAround(
    0,
    shown.map((cause) => cause.delta_ns),
  );
  return barRows(
    shown.map((cause) => ({
      label: [html("span.muted", `${causeKind(cause)}: `), code(cause.brief ?? causeName(cause))],
      tip: causeName(cause) + (cause.scope ? `\nin ${cause.scope}` : ""),
      boxes: [
        box(
          cause.delta_ns > 0 ? "red" : "green",
          at(Math.min(cause.delta_ns, 0)),
          at(Math.max(cause.delta_ns, 0)),
        ),
        zeroLine(),
      ],
      figure: change(cause.delta_ns),
    })),
  );
}

function sidesLine({ before, after }) {
  return html("p.muted", "before ", code(before), " · after ", code(after));
}

function sideBars(comparison) {
  const max = Math.max(comparison.before.time_ns, comparison.after.time_ns);
  return barRows(
    [
      ["before", "grey"],
      ["after", "blue"],
    ].map(([side, colour]) => ({
      label: side,
      boxes: box(colour, 0, comparison[side].time_ns / max),
      figure: duration(comparison[side].time_ns),
    })),
  );
}

function diffView({ figures: diff, cuts }) {
  const unit = UNIT_NAMES[diff.basis];
  const tone = VERDICT_TONES[diff.verdict];
  const choice = [
    diff.percentile && `p${diff.percentile}`,
    diff.by && `equal ${diff.by}`,
    ...diff.also_levelled,
  ].filter(Boolean);
  const evidence = (side) =>
    (diff.basis === "whole_run" ? "" : `${counted(side.units, unit)} in `) +
    counted(side.runs, "run");
  const count = (title, key) =>
    countColumn(title, (cause) => (cause.before_count + cause.after_count ? cause[key] : null));
  return [
    html(
      "h1",
      html(`span.toned.${tone}`, diff.verdict),
      `: ${diff.time_ratio.toFixed(3)} times as long`,
      choice.length > 0 && ` at ${choice.join(" and ")}`,
    ),
    sidesLine(diff.sides),
    diff.warnings.length > 0 && banner("warning", "Warnings", bullets(diff.warnings)),
    html(
      ".tiles",
      tile("Before", duration(diff.before.time_ns), evidence(diff.before)),
      tile("After", duration(diff.after.time_ns), evidence(diff.after)),
      tile("Change", change(diff.delta_ns), `for each ${diff.step ?? unit}`, tone),
      tile(
        "95% interval",
        diff.interval?.map((ratio) => ratio.toFixed(3)).join(" to ") ?? DASH,
        "times as long",
      ),
    ),
    section(
      "time",
      `Time of a ${unit}`,
      html(
        ".card",
        sideBars(diff),
        diff.whole_run_ratio != null &&
          note(
            `For the same work, the whole run takes ${diff.whole_run_ratio.toFixed(3)} times as long.`,
          ),
        diff.trimmed &&
          diff.before.units >= 10 &&
          note("The slowest and the fastest tenth are left out."),
      ),
    ),
    section(
      "causes",
      "Causes",
      diff.causes.length > 0 &&
        html(
          ".card",
          causeBars(diff.causes, 15),
          note(
            `The largest changes in each ${unit}. All the causes add up to ${change(diff.delta_ns)}.`,
          ),
        ),
      table(
        "All causes",
        diff.causes,
        [
          nameColumn("name", causeName, (cause) => cause.brief),
          textColumn("kind", causeKind),
          pathColumn("scope", (cause) => cause.scope || null),
          column("change", "delta_ns", change),
          timeColumn("before", "before_ns"),
          timeColumn("after", "after_ns"),
          count("count before", "before_count"),
          count("count after", "after_count"),
        ],
        cuts.causes,
      ),
    ),
  ];
}
