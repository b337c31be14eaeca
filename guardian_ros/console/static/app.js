// Chooses the page, keeps it up to date, and turns keys into presses of its buttons.
//
// A page is a function of the address's values. It returns its `content`, and may return
// `update(state)`, which gets the server's state at once and then at every poll.

import { get } from "./api.js";
import { attemptPage, historyPage } from "./history.js";
import { livePage } from "./live.js";
import { badge, complain, fill, h, pause, say, show } from "./parts.js";
import { reviewPage } from "./review.js";
import { showPage } from "./show.js";
import { teachPage } from "./teach.js";

const PAGES = {
  live: livePage, show: showPage, history: historyPage, attempt: attemptPage,
  review: reviewPage, teach: teachPage,
};
const main = document.querySelector("main");
const dismissed = new Set();
let page, state, started;

function open() {
  const [asked, values] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, asked) ? asked : state?.node || (state?.expects_node && !state.newest) ? "live" : "history";
  const tab = document.querySelector(`nav [href="#${name === "attempt" ? "history" : name}"]`);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link === tab ? "page" : null;
  document.title = `${tab.text} · Guardian`;
  say("");
  page = PAGES[name](Object.fromEntries(new URLSearchParams(values)));
  fill(main, h("h1", tab.text), page.content).focus({ preventScroll: true });
  scrollTo(0, 0);
  update();
}

function update() {
  if (state) Promise.resolve(page?.update?.(state)).catch(complain);
}

function notify(notices, kind, text) {
  for (const old of dismissed) if (!notices.includes(old)) dismissed.delete(old);
  const notice = (words) =>
    h("p.problem", h("span", words), h("button", { onclick: () => dismissed.add(words) }, "Close"));
  const shown = notices.filter((words) => !dismissed.has(words));
  show(document.getElementById("notices"), shown, () => shown.map(notice));
  show(document.getElementById("node"), text, () => badge(kind, text));
}

async function poll() {
  try {
    state = await get("state", { signals: Boolean(page?.wantsSignals) });
  } catch (error) {
    notify([error.message], "bad", "No console");
    state &&= { ...state, node: null };
    return update();
  }
  const { node, notices } = state;
  if (node) notify(notices, node.state === "active" ? "good" : "warning", `Node ${node.state}`);
  else notify(notices, state.expects_node ? "bad" : "other", state.expects_node ? "No node" : "Recording only");
  if (node && started && node.started !== started) {
    say("The node was restarted. The recording and its labels are safe.", true);
  }
  started = node?.started ?? started;
  update();
}

addEventListener("keydown", (event) => {
  const key = event.key === " " ? "Space" : event.key;
  const typing = event.target.matches("select, input:not([type=range])") && key !== "Escape";
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Space" && event.target.matches("button, summary")) return;
  const keyed = [...main.querySelectorAll("[aria-keyshortcuts]")];
  const pressed = keyed.find((one) => one.ariaKeyShortcuts.toLowerCase() === key.toLowerCase());
  if (!pressed) return;
  event.preventDefault();
  if (!event.repeat) pressed.click();
});

await poll();
open();
addEventListener("hashchange", open);
for (;;) {
  await pause(page.wantsSignals ? 200 : 500);
  if (!document.hidden) await poll();
}
