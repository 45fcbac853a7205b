// Memory over time. A level is [time, bytes], and holds until the next.

function levelAt(levels, ns) {
  return levels.findLast(([time]) => time <= ns)?.[1];
}

// The interval to draw. A host that runs ahead of its GPU can make all of its allocations in a
// small part of the run, so this zooms in if all changes fall within half of the run.
function timeOfChanges({ allocated, used, until_ns: until }) {
  const times = [...allocated, ...used].map(([time]) => time);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  if (!(last > first && last - first < until / 2)) return [0, until];
  return [Math.max(first - (last - first) / 20, 0), Math.min(last + (last - first) / 10, until)];
}

// The driver's count is drawn behind the allocated memory, so the part that shows is the
// unexplained memory.
function memoryChart(curve, height, [from, until] = [0, curve.until_ns]) {
  const { allocated, used, unexplained } = curve;
  const peak = (levels) => largest(levels.map(([, count]) => count));
  const staircase = (levels, x, y) =>
    levels.flatMap(([time, count], i) => [
      [x(time - from), y(count)],
      [x((levels[i + 1]?.[0] ?? until) - from), y(count)],
    ]);
  const layer = (levels, colour, lineColour, x, y) => {
    if (!levels.length) return null;
    const top = staircase(levels, x, y);
    return [
      svg("path", {
        class: `area ${colour}`,
        d: pathThrough([[top[0][0], y(0)], ...top, [top.at(-1)[0], y(0)]]),
      }),
      svg("path", { class: `curve ${lineColour}`, d: pathThrough(top) }),
    ];
  };
  const tipAt = (ns) =>
    [
      `at ${duration(ns)}`,
      ...[
        ["allocated", allocated],
        ["the driver's count", used],
        ["unexplained", unexplained],
      ]
        .filter(([, levels]) => levelAt(levels, ns) != null)
        .map(([name, levels]) => `${name}: ${bytes(Math.max(levelAt(levels, ns), 0))}`),
    ].join("\n");
  const lacksAllocations = used.length > 0 && unexplained.length === 0;
  const entries = [
    (!lacksAllocations || allocated.length > 0) && [
      "blue",
      `${curve.name || "allocated"}, peak ${bytes(peak(allocated))}`,
    ],
    lacksAllocations && [
      "amber",
      `the driver's count, peak ${bytes(peak(used))}; allocations were left out`,
    ],
    unexplained.length > 0 && [
      "amber",
      `unexplained, peak ${bytes(peak(unexplained))}: only the driver counts it, as it does contexts and code`,
    ],
  ];
  return [
    legend(entries.filter(Boolean)),
    plot({
      label: "Memory over time",
      height,
      xAxis: { max: until - from, format: duration },
      yAxis: { max: 1.08 * Math.max(peak(allocated), peak(used)), format: bytes, base: 2 },
      draw: (x, y) => [
        layer(used, "amber", "warning", x, y),
        layer(allocated, "blue", "accent", x, y),
      ],
      tipAt: (ns) => tipAt(from + ns),
    }),
    until - from < curve.until_ns &&
      note(
        `The ${duration(until - from)} in which it changes, from ${duration(from)} into a run of ${duration(curve.until_ns)}.`,
      ),
    curve.device_wide && note("The driver's count is device-wide, so it includes other processes."),
    curve.thinned && note("The lowest and the highest level of each stretch are drawn."),
  ];
}

function memorySection(report, { curves, of }) {
  return section(
    "memory",
    "Memory",
    curves.length > 0 &&
      html(
        ".card",
        curves.map((curve) => [
          html("h3", `${traceLabel(report, curve.process)}GPU ${curve.device}`),
          memoryChart(curve, curves.length > 2 ? 130 : 190),
        ]),
        curves.every((curve) => !curve.used.length) &&
          note("There are no samples of the driver's count, so the unexplained part is unknown."),
        of > curves.length &&
          note(`These are ${curves.length} of ${number(of)} devices, chosen for holding the most.`),
      ),
  );
}
