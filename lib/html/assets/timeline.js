// One instance of a finding: the host above, the GPU below, and the idle time marked across both.

const BAR_STYLES = {
  scope: ["grey", "scope"],
  call: ["teal", "CUDA call"],
  blocking: ["amber", "call that can block"],
  kernel: ["blue", "kernel"],
  copy: ["green", "copy or memset"],
  communication: ["purple", "communication"],
  idle: ["red", "GPU idle"],
};

// What the marked stretch is, where it is not idle time.
const INSTANCE_NAMES = {
  slow_step: "this run",
  hang: "stuck",
  unfinished_work: "from its launch to the exit",
  unclosed_scope: "never ended",
  straggler: "the others wait",
  exposed_communication: "this transfer",
};

function timeline(picture, finding) {
  const at = (ns) => ns / picture.window_ns;
  const [from, to] = [at(picture.from_ns), at(picture.from_ns + picture.duration_ns)];
  const kindsSeen = new Set();

  const bar = ([start, length, nameId, kindId, count, covered, blamed]) => {
    const kind = picture.kinds[kindId];
    kindsSeen.add(kind);
    const name = kind === "idle" ? words(picture.names[nameId]) : picture.names[nameId] || "(unnamed)";
    const tip = count > 1 ? `${number(count)} brief ones, ${duration(covered)} in all; the longest:\n${name}` : `${name}\n${duration(length)}`;
    const element = box(`${BAR_STYLES[kind][0]}.${blamed ? "blamed" : ""}`, at(start), at(start + length), tip, count === 1 && name);
    if (count > 1) element.style.opacity = Math.max(covered / (length || 1), kind === "idle" ? 0.08 : 0.3);
    return element;
  };
  const lane = (side, label, content) =>
    html(`.lane.${side ? "first" : ""}`, html("span", side), html("span", label), html(".track", content));
  const lanes = (title, side, ...more) => [...picture.lanes.filter((one) => one.side === side), ...more]
    .map((one, i) => lane(i === 0 ? title : "", one.label, one.bars.map(bar)));

  const name = INSTANCE_NAMES[finding.kind];
  const isSolid = picture.idle_ns > 0.99 * picture.duration_ns;
  const caption = name
    ? name + (picture.duration_ns ? `: ${duration(picture.duration_ns)}` : "")
    : `GPU idle for ${duration(picture.idle_ns)}` + (isSolid ? "" : ` of ${duration(picture.duration_ns)}`);
  const middle = `${50 * (from + to)}%`;
  const gaps = picture.idle
    .filter(([start, length, , , , covered]) => at(start + length) > from && at(start) < to && covered > length / 2)
    .map(([start, length]) => html(".gap", { style: placed(Math.max(at(start), from), Math.min(at(start + length), to)) }));
  const scale = ticks(picture.window_ns * 0.94, 8).map((ns) =>
    html("span.tick", { style: { left: `${100 * at(ns)}%` } }, tickLabel(duration(ns))));
  const threads = [picture.thread, picture.second_thread].filter((thread) => thread != null);

  return html("figure",
    html(".timeline",
      lane("", "", html("span.caption", { style: { left: middle, transform: `translateX(-${middle})` } }, caption)),
      lanes("Host", "thread"),
      lanes("Host 2", "second_thread"),
      lanes(`GPU ${picture.device ?? ""}`, "device", { label: "idle, and why", bars: picture.idle }),
      lanes("Others", "other_devices"),
      lane(" ", "", scale),
      html(".overlay", finding.kind === "straggler" ? html(".gap", { style: placed(from, to) }) : gaps, html(".instance", { style: placed(from, to) }))),
    legend(Object.entries(BAR_STYLES).filter(([kind]) => kindsSeen.has(kind)).map(([, style]) => style)),
    note(["The worst instance",
      picture.step != null && `in step ${number(picture.step + 1)}`,
      threads.length > 0 && `on thread${threads.length > 1 ? "s" : ""} ${threads.join(" and ")}`].filter(Boolean).join(", "), ".",
      !name && finding.gain_ns != null && picture.idle_ns > 1.1 * finding.gain_ns && " Only part of this idle time is charged to the finding.",
      picture.lanes_left_out > 0 && ` Not drawn: ${counted(picture.lanes_left_out, "more lane")} of scopes or streams.`));
}
