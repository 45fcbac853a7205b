// Formats figures in the same way as the text report.

const DASH = "–";

function duration(ns) {
  if (ns < 0) return `-${duration(-ns)}`;
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  const unit = ns < 999.5e3 ? 0 : ns < 999.5e6 ? 1 : 2;
  const value = ns / 1000 ** (unit + 1);
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${["us", "ms", "s"][unit]}`;
}

function bytes(count) {
  if (count < 0) return `-${bytes(-count)}`;
  if (count < 1024) return `${Math.round(count)} B`;
  const unit = Math.floor(Math.log2(count) / 10);
  return `${(count / 1024 ** unit).toFixed(1)} ${"KMGTPE"[unit - 1]}iB`;
}

const change = (ns) => (ns > 0 ? "+" : "") + duration(ns);
const numberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const number = (value) => numberFormat.format(value);
const percent = (fraction) =>
  Number.isFinite(fraction) ? `${(100 * fraction).toFixed(1)}%` : DASH;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (key) => key.replaceAll("_", " ");
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((max, value) => Math.max(max, value), 0);

// "Upload at model.cu:41", or as much of that as is known.
function placeName(frame) {
  const line = frame.file && fileName(frame.file) + (frame.line ? `:${frame.line}` : "");
  if (frame.function && line) return `${frame.function} at ${line}`;
  return (
    line ||
    frame.function ||
    `${fileName(frame.module ?? "")}+0x${(frame.offset ?? 0).toString(16)}`
  );
}

// "[2] " before the rows of the third trace, in a report on several.
const traceLabel = (report, process) => (report.sums.traces > 1 ? `[${process}] ` : "");

// Round values from 0 to `max`, about `count` of them. Amounts of memory are round in base 2.
function ticks(max, count, base = 10) {
  const rough = Math.max(max / count, 1);
  const power = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, i) => i * step);
}

// Drops trailing zeros: "2.00 ms" becomes "2 ms", and "0 ns" becomes "0".
const tickLabel = (text) => text.replace(/\.0+ |(\.\d*[1-9])0+ /, "$1 ").replace(/^0 .*/, "0");
