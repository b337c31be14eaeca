// The pieces that pages are made of. Text only ever enters a page as a text node.

/** An element. `tag` may end in `.classes`, and `properties` may be left out. */
export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  return fill(Object.assign(element, properties), rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Fills `element` only when `value` has changed, so that focus and selection stay. */
export function show(element, value, draw) {
  const text = JSON.stringify(value ?? null);
  if (element.shown !== text) fill(element, draw(value)).shown = text;
}

let fading;

export function say(message, problem = false) {
  const box = document.getElementById("said");
  const close = h("button", { onclick: () => fill(box) }, "Close");
  fill(box, message && h(problem ? "p.problem" : "p", h("span", message), problem && close));
  clearTimeout(fading);
  if (!problem) fading = setTimeout(() => fill(box), 4000);
}

export const complain = (error) => say(error.message, true);

let working = false;

/** Runs one action at a time, so that a key never lands on something that was not yet seen. */
export async function act(action) {
  if (working) return;
  document.body.ariaBusy = working = true;
  say("");
  await Promise.resolve().then(action).catch(complain);
  document.body.ariaBusy = working = false;
}

/** A button. While it is on the page, `key` presses it. */
export function button(text, action, { key, kind = "plain", disabled = false } = {}) {
  const hint = key && h("kbd", { ariaHidden: "true" }, key === "Escape" ? "Esc" : key);
  const properties = { type: "button", disabled, onclick: () => act(action) };
  return h(`button.${kind}`, { ...properties, ariaKeyShortcuts: key ?? null }, text, hint);
}

export const card = (title, ...children) => h("section", title && h("h2", title), children);
export const quiet = (...children) => h("p.quiet", children);
export const field = (name, control) => h("label", h("span", name), control);
export const words = (code) => code.replaceAll("_", " ");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (n, thing) => `${n.toLocaleString()} ${thing}${n === 1 ? "" : "s"}`;
export const number = (value) => String(Number(value.toPrecision(3)));
export const when = (seconds) =>
  seconds ? new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }) : "";

// Each state has a sign and a word, so that colour is never needed.
const SIGNS = { good: "✓", bad: "✕", unsure: "?", warning: "!", other: "•" };
export const badge = (kind, text) =>
  h(`span.badge.${kind}`, h("span", { ariaHidden: "true" }, SIGNS[kind]), text);

export const table = (heads, rows) =>
  h("table",
    h("thead", h("tr", heads.map((head) => h("th", { scope: "col" }, head)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell, n) => {
      const element = h("td", cell);
      element.dataset.head = n ? heads[n] : "";
      return element;
    })))));

/** A share, with its interval in words and as a bar. */
export function estimate(share, [low, high]) {
  const range = h("i");
  const mark = h("b");
  Object.assign(range.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
  mark.style.left = `${100 * share}%`;
  const bounds = h("span.quiet", ` ${Math.round(100 * low)} to ${percent(high)}`);
  return h("div", h("strong", percent(share)), bounds, h("div.interval", range, mark));
}

/** A small plot of `[time, value]` pairs, beside a name and a note. */
export function trace(name, points, note) {
  const [xs, ys] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return values.map((value) => (high > low ? (value - low) / (high - low) : 0.5));
  });
  const [plot, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag));
  plot.setAttribute("viewBox", "0 -0.1 1 1.2");
  plot.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", xs.map((x, n) => `${x},${1 - ys[n]}`).join(" "));
  return h("div.trace", h("span", name), fill(plot, line), h("span.quiet", note));
}

/** Puts a box on a picture, by its left, top, right and bottom in shares of that. */
export function placed(box, [left, top, right, bottom]) {
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return box;
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
