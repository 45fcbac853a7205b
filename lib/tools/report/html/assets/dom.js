// Builds elements. Strings only ever become text nodes, so no name can turn into markup.
"use strict";

// Children may be nested lists. Null and false are skipped.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

// html("p.note", "text") or html("a", {href: "#top"}, "text")
function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replaceContent(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const code = (text) => html("code", text);
const note = (...text) => html("p.note", text);
const bullets = (items) =>
  html(
    "ul",
    items.map((item) => html("li", item)),
  );
const banner = (tone, title, ...body) => html(`.card.banner.${tone}`, html("h3", title), body);

// Returns null if there is no content.
function section(id, title, ...content) {
  return content.flat(Infinity).some(Boolean)
    ? html("section", { id }, html("h2", title), content)
    : null;
}

function tile(label, value, detail, tone = "") {
  return html(
    `.card.${tone}`,
    html("span.note", label),
    html("b", value),
    html("span.note", detail),
  );
}

// Each entry is a colour and what it stands for.
function legend(entries) {
  return html(
    ".legend",
    entries.map(([colour, text]) => html("span", html(`i.${colour}`), text)),
  );
}

// `from` and `to` are fractions of a track's width. Anything outside the track is clipped.
function placed(from, to) {
  const [left, right] = [from, to].map((edge) => 100 * Math.min(Math.max(edge || 0, 0), 1));
  return { left: `${left}%`, width: `${right - left}%` };
}

// A box in a track. Its label is shown only if there is room for a few letters.
function box(classes, from, to, tip, label = "") {
  const style = placed(from, to);
  const percent = parseFloat(style.width);
  return html(
    `.box.${classes}.${percent > 0.5 ? "wide" : ""}`,
    { style, "data-tip": tip },
    percent > 3 && label,
  );
}

// Shows the data-tip of whatever is under the pointer.
function tooltip() {
  const tip = html(".tooltip", { hidden: "" });
  document.addEventListener("pointermove", (event) => {
    const text = event.target.closest?.("[data-tip]")?.dataset.tip;
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = "0";
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
    const fits = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${fits ? event.clientY + 18 : event.clientY - 8 - tip.offsetHeight}px`;
  });
  return tip;
}
