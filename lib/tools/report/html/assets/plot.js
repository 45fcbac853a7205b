// Axes for curves, drawn again whenever the width changes so that the text keeps its size.

// Each axis has `max` and `format`. The x axis may have `min`, and the y axis the `base` of its
// ticks. `draw(x, y)` returns the shapes, and `tipAt(value)` the tooltip for a value of x.
function plot({ label, height, xAxis, yAxis, draw, tipAt }) {
  const margin = { left: 66, right: 36, top: 10, bottom: 22 };
  const figure = html("figure.plot", {
    role: "img",
    "aria-label": label,
    style: { height: `${height}px` },
  });
  const xMin = xAxis.min ?? 0;
  const xSpan = xAxis.max - xMin || 1;
  const yMax = yAxis.max || 1;
  const floor = height - margin.bottom;

  const render = (width) => {
    const inner = width - margin.left - margin.right;
    const x = (value) => margin.left + (inner * (value - xMin)) / xSpan;
    const y = (value) => floor - (floor - margin.top) * Math.min(Math.max(value / yMax, 0), 1);
    const across = ticks(yMax, height / 40, yAxis.base).map((value) => [
      svg("line", {
        class: value ? "grid" : "axis",
        x1: margin.left,
        x2: margin.left + inner,
        y1: y(value),
        y2: y(value),
      }),
      svg(
        "text",
        { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" },
        tickLabel(yAxis.format(value)),
      ),
    ]);
    const along = ticks(xAxis.max, Math.max(inner / 90, 1))
      .filter((value) => value >= xMin)
      .map((value) =>
        svg(
          "text",
          { x: x(value), y: height - 5, "text-anchor": "middle" },
          tickLabel(xAxis.format(value)),
        ),
      );
    const onpointermove = (event) => {
      const offset = event.clientX - figure.getBoundingClientRect().left - margin.left;
      figure.dataset.tip = tipAt(xMin + xSpan * Math.min(Math.max(offset / inner, 0), 1));
    };
    replaceContent(
      figure,
      svg(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, height, onpointermove },
        across,
        along,
        draw(x, y),
      ),
    );
  };
  render(1100);
  new ResizeObserver(() => render(Math.max(figure.clientWidth, 200))).observe(figure);
  return figure;
}

const pathThrough = (points) =>
  points.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");
