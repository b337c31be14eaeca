// History: each task's rates, every attempt, and a page for one of them.

import { address, get } from "./api.js";
import { clipOf, linkTo, outcomeBadge, referenceOf, shadowOf, signalsOf, truthBadge, verdictOf } from "./attempt.js";
import { labelButtons, undoButton } from "./labels.js";
import { button, card, complain, count, estimate, field, h, quiet, show, table, when, words } from "./parts.js";
import { errorTable } from "./trust.js";

const SHOWN = {
  "": "All", pass: "PASS", fail: "FAIL", unknown: "UNKNOWN", wrong: "Judged wrongly",
  labelled: "Labelled", worked: "Really worked", failed: "Really failed", demonstration: "Demonstrations",
  disputed: "The shadow judge disagrees",
};
const HOURS = { "": "All", 1: "The last hour", 8: "The last 8 hours", 24: "The last day", between: "Between…" };
const BASES = { judge: "verdicts alone", labels: "labels", corrected: "verdicts and labels" };
const REFRESH_MS = 3000;
let place; // In the list, when an attempt was opened from it.

export function historyPage(values) {
  const chosen = { task: "", search: "", shown: "", hours: "", since: "", until: "", page: 0, ...values };
  const [overview, list, pages] = [h("div"), h("div"), h("div.row")];
  const choose = (key) => ({ target }) => move({ [key]: target.value, page: 0 }).catch(complain);
  const options = (key, pairs) => pairs.map(([value, text]) => h("option", { value, selected: value === chosen[key] }, text));
  const select = (key, pairs) => h("select", { onchange: choose(key) }, options(key, pairs));
  const moment = (key) => h("input", { type: "datetime-local", value: chosen[key], onchange: choose(key) });
  const task = select("task", []);
  const between = [field("From", moment("since")), field("To", moment("until"))];
  const search = h("input", { type: "search", value: chosen.search, onchange: choose("search") });
  const download = h("a", "Save these as CSV");
  let seen, loaded = -Infinity;

  list.onclick = () => { place = { address: location.hash, top: scrollY }; };

  function move(changes) {
    history.replaceState(null, "", `#history?${new URLSearchParams(Object.assign(chosen, changes))}`);
    return load();
  }

  async function load() {
    const mine = (loaded = performance.now());
    const filter = { task: chosen.task, search: chosen.search, ...period(chosen) };
    download.href = address("history.csv", { ...filter, shown: chosen.shown });
    const page = Number(chosen.page);
    for (const one of between) one.hidden = chosen.hours !== "between";
    const [found, figures, failed, trust] = await Promise.all([
      get("history", { ...filter, shown: chosen.shown, page }),
      ...(chosen.search || chosen.shown ? [] : ["rates", "failures", "trust"].map((path) => get(path, filter))),
    ]);
    if (mine !== loaded) return;
    show(task, found.tasks, (tasks) => options("task", [["", "All"], ...tasks.map(({ instruction }) => [instruction, instruction])]));
    show(overview, [figures, failed, trust], () => figures && [
      card("Rates, with 95% intervals", rateTable(figures)),
      card("Failures over time", failureTable(failed)),
      card("How often the judge is wrong", errorTable(trust)),
    ]);
    show(list, [found.attempts, found.broken_lines], ([attempts, broken]) => [
      attempts.length ? h("div.attempts", attempts.map(line)) : quiet("No attempt fits."),
      broken > 0 && quiet(`${count(broken, "line")} of the recording could not be read.`),
    ]);
    show(pages, [page, found.count], () => [
      button("Newer", () => move({ page: page - 1 }), { key: "K", disabled: !page }),
      button("Older", () => move({ page: page + 1 }), { key: "J", disabled: page + 1 >= found.pages }),
      h("span.quiet", `Page ${page + 1} of ${found.pages}, ${count(found.count, "attempt")}`),
      download,
    ]);
    if (place?.address === location.hash) scrollTo(0, place.top);
    place = null;
  }

  return {
    content: [
      h("div.filters", field("Task", task), field("Outcome", select("shown", Object.entries(SHOWN))),
        field("Time", select("hours", Object.entries(HOURS).sort(([a], [b]) => Boolean(a) - Boolean(b)))), between,
        field("An attempt's or episode's id", search)),
      overview,
      card("Attempts", pages, list),
    ],
    update(state) {
      const reading = list.contains(document.activeElement) || list.matches(":hover") || Number(chosen.page);
      const relabelled = seen?.labels !== state.labels;
      if (!relabelled && (seen?.newest === state.newest || (reading && seen?.newest))) return;
      if (performance.now() - loaded < REFRESH_MS) return;
      seen = state;
      return load();
    },
  };
}

function period({ hours, since, until }) {
  const seconds = (text) => (text ? new Date(text) / 1000 : "");
  if (hours === "between") return { since: seconds(since), until: until && seconds(until) + 59 };
  return hours ? { since: Date.now() / 1000 - 3600 * hours } : {};
}

function rateTable({ rates, more_tasks: more }) {
  if (!rates.length) return quiet("There are no verdicts here. Demonstrations are not counted.");
  const row = (rate) => [
    rate.task, rate.episodes.toLocaleString(),
    ...["success_rate", "retry_rate", "unknown_rate"].map((name) => estimate(rate[name], rate[`${name}_interval`])),
    BASES[rate.success_rate_basis],
  ];
  return [
    table(["Task", "Attempts", "Success", "Retry", "UNKNOWN", "Success is from"], rates.map(row)),
    quiet(more > 0 && `Choose a task to see one of the ${more} others. `, "Label the ",
      h("a", { href: "#review?queue=sample" }, "random sample"), " to correct the success rate for the judge's own errors."),
  ];
}

function failureTable({ lines, more, from, bar_s: width }) {
  if (!lines.length) return quiet("There are no failures here.");
  const most = Math.max(...lines.flatMap(({ counts }) => counts));
  const bar = (failures, n) => {
    const element = h("i", { title: `${count(failures, "failure")} from ${when(from + n * width)}` });
    element.style.height = `${(100 * failures) / most}%`;
    return element;
  };
  const row = ({ task, kind, counts }) =>
    [task, words(kind), counts.reduce((a, b) => a + b).toLocaleString(), h("div.bars", { role: "img", ariaLabel: counts.join(", ") }, counts.map(bar))];
  return [
    table(["Task", "Kind", "Failures", width > 3600 ? "Each day" : "Each hour"], lines.map(row)),
    quiet(`From ${when(from)}. The tallest bar is ${most.toLocaleString()}. A label holds over a verdict.`, more > 0 && ` ${more} rarer lines are left out.`),
  ];
}

const line = ({ id, cameras: [camera], ...attempt }) =>
  h("a", { href: linkTo(id) },
    camera ? h("img", { src: address("frame", { id, camera, side: 320 }), alt: "", loading: "lazy" }) : h("span.blank"),
    h("div", h("strong", attempt.instruction || "No instruction"),
      h("div", outcomeBadge(attempt), " ", !attempt.is_demonstration && words(attempt.cause), " ", truthBadge(attempt.success, "Label: ")),
      h("span.quiet", when(attempt.time) || id)));

export function attemptPage({ id }) {
  const content = h("div");
  let labels = null;

  async function load() {
    const attempt = await get("attempt", { id });
    const { label, success } = attempt;
    show(content, attempt, () => h("div.columns",
      h("div", card("", h("h2.instruction", attempt.instruction), h("ol", attempt.plan.map((step) => h("li", step))),
        clipOf(attempt), quiet([when(attempt.time), id].filter(Boolean).join(" · ")))),
      h("div",
        card("Verdict", verdictOf(attempt.verdict), h("div.pictures.small", referenceOf(attempt))),
        shadowOf(attempt),
        attempt.can_label && card("What really happened",
          success !== null && h("p", truthBadge(success, "Label: "), " ", words(label?.category ?? ""), label?.labeller && ` by ${label.labeller}`),
          labelButtons(attempt, load), h("div.row", undoButton(load, id))),
        signalsOf(attempt))));
  }

  return {
    content,
    update(state) {
      if (document.body.ariaBusy === "true" || labels === (labels = state.labels)) return;
      return load().catch((error) => show(content, error.message, () => card("", quiet(error.message))));
    },
  };
}
