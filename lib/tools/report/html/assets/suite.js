// The page of `gpuscope diff --suite`.

const STATUS_TONES = {
  critical: "bad",
  regressed: "warning",
  improved: "good",
  ok: "neutral",
  inconclusive: "neutral",
};

const statusName = (status) => html(`span.toned.${STATUS_TONES[status]}`, status);
const speedInterval = (model) =>
  (model.interval ?? [model.time_ratio, model.time_ratio]).map((ratio) => 1 / ratio).reverse();

// On a logarithmic scale, so that half and twice the speed lie equally far from the line.
function speedChart(models) {
  const { at, zeroLine } = scaleAround(
    0,
    [-0.1, 0.1, ...models.map((model) => Math.log(model.speed_ratio))],
    0.05,
  );
  return barRows(
    models.map((model) => {
      const [low, high, speed] = [...speedInterval(model), model.speed_ratio].map((ratio) =>
        at(Math.log(ratio)),
      );
      const tone = STATUS_TONES[model.status];
      return {
        label: model.name,
        boxes: [zeroLine(), box(`${tone}.whisker`, low, high), box(`${tone}.dot`, speed, speed)],
        figure: [statusName(model.status), ` ${model.speed_ratio.toFixed(3)}`],
      };
    }),
  );
}

function suiteGaps(suite, cuts) {
  const names = (title, key) =>
    suite[key].length > 0 &&
    banner("warning", title, html("p", suite[key].join(", ")), cutNote(cuts[key], "model"));
  const warned = new Map();
  for (const model of suite.models) {
    for (const warning of model.warnings)
      warned.set(warning, [...(warned.get(warning) ?? []), model.name]);
  }
  return [
    suite.unreadable.length > 0 &&
      banner(
        "bad",
        "Not compared",
        bullets(suite.unreadable.map((row) => row.error)),
        cutNote(cuts.unreadable, "model"),
      ),
    names("Missing after", "only_before"),
    names("Missing before", "only_after"),
    warned.size > 0 &&
      banner(
        "warning",
        "Warnings",
        bullets(
          [...warned].map(
            ([warning, models]) =>
              `${warning} (${models.length > 3 ? counted(models.length, "model") : models.join(", ")})`,
          ),
        ),
      ),
  ];
}

function suiteView({ figures: suite, cuts }) {
  const { models, statuses } = suite;
  const count = sum(Object.values(statuses));
  const drawn = extremes(models, 40, (model) => model.speed_ratio);
  const statusTile = (title, status, detail) =>
    tile(
      title,
      number(statuses[status] ?? 0),
      detail,
      statuses[status] ? STATUS_TONES[status] : "",
    );
  return [
    html("h1", `${counted(count, "model")} compared`),
    sidesLine(suite.sides),
    suiteGaps(suite, cuts),
    html(
      ".tiles",
      statusTile("Critical", "critical", "speed below 0.75"),
      statusTile("Regressed", "regressed", "speed below 0.9"),
      statusTile("Improved", "improved"),
      statusTile("OK", "ok"),
      statusTile("Inconclusive", "inconclusive"),
    ),
    section(
      "shared",
      "Shared causes",
      suite.groups.map((group) =>
        html(
          ".card",
          bullets(
            group.causes.map((cause) => [
              html("span.muted", `${causeKind(cause)}: `),
              code(causeName(cause)),
            ]),
          ),
          html("p", `In ${group.models.join(", ")}`),
        ),
      ),
      cutNote(cuts.groups, "group"),
      cutNote(cuts["groups.models"], "model"),
    ),
    section(
      "speed",
      "Speed",
      models.length > 0 &&
        html(
          ".card",
          speedChart(drawn),
          note(
            "Speed after, against before, with its 95% interval. Left of the line is slower.",
            drawn.length < count && ` These are the ${drawn.length} slowest and fastest.`,
          ),
        ),
    ),
    section(
      "causes",
      "Causes",
      drawn
        .filter((model) => model.verdict === "slower" && model.causes.length)
        .map((model, i) =>
          html(
            "details.card",
            { open: i < 3 ? "" : null },
            html(
              "summary",
              html("b", model.name),
              `: ${change(model.delta_ns)} for each ${UNIT_NAMES[model.basis]}; its largest causes`,
            ),
            causeBars(model.causes, 8),
          ),
        ),
    ),
    section(
      "tables",
      "Table",
      table(
        "Models",
        models,
        [
          nameColumn("name"),
          column("speed", "speed_ratio", (speed) => speed.toFixed(3)),
          column(
            "95% interval",
            (model) => model.interval && speedInterval(model)[0],
            (_, model) =>
              speedInterval(model)
                .map((speed) => speed.toFixed(3))
                .join(" to "),
          ),
          timeColumn("before", (model) => model.before.time_ns),
          timeColumn("after", (model) => model.after.time_ns),
          column("status", "status", statusName, "text"),
        ],
        cuts.models,
      ),
    ),
  ];
}
