// Rows of horizontal bars on one scale: a label, the bars, and a figure.

function barRows(rows) {
  return html(
    ".bars",
    rows.map(({ label, tip, boxes, figure }) => [
      html("span", { "data-tip": tip }, label),
      html(".track", boxes),
      html("span", figure),
    ]),
  );
}

// Each row has `parts`, each [colour, name, time].
function stackedBars(rows) {
  const max = largest(rows.map((row) => sum(row.parts.map(([, , ns]) => ns))));
  const seen = new Map();
  const stacks = rows.map((row) => {
    let end = 0;
    const boxes = row.parts
      .filter(([, , ns]) => ns > 0)
      .map(([colour, name, ns]) => {
        seen.set(name, colour);
        end += ns;
        return box(
          colour,
          (end - ns) / max,
          end / max,
          `${name}: ${duration(ns)}`,
          ns > max / 14 && duration(ns),
        );
      });
    return { ...row, boxes };
  });
  return [legend([...seen].map(([name, colour]) => [colour, name])), barRows(stacks)];
}

// A scale that spans `values` and `origin`. `at` maps a value to a fraction of the track's width.
function scaleAround(origin, values, padding = 0) {
  const [low, high] = [Math.min(origin, ...values), Math.max(origin, ...values)];
  const at = (value) => padding + ((1 - 2 * padding) * (value - low)) / (high - low || 1);
  return { at, zeroLine: () => html(".zero", { style: { left: `${100 * at(origin)}%` } }) };
}

// At most `max` rows, in their original order: half with the least weight, and half with the most.
function extremes(rows, max, weigh) {
  if (rows.length <= max) return rows;
  const sorted = [...rows].sort((a, b) => weigh(a) - weigh(b));
  const kept = new Set([...sorted.slice(0, max / 2), ...sorted.slice(-max / 2)]);
  return rows.filter((row) => kept.has(row));
}
