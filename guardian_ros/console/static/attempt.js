// One recorded attempt: its pictures, its clip and its verdict.

import { address, get } from "./api.js";
import { badge, button, card, fill, h, number, pause, placed, quiet, trace, words } from "./parts.js";

const OUTCOMES = { pass: "good", fail: "bad", unknown: "unsure" };

export const linkTo = (id) => `#attempt?${new URLSearchParams({ id })}`;

export const outcomeBadge = ({ outcome, is_demonstration }) =>
  is_demonstration ? badge("other", "Demonstration")
    : badge(OUTCOMES[outcome] ?? "other", outcome.toUpperCase() || "Not judged");

export const truthBadge = (success, prefix = "") =>
  success !== null && badge(success ? "good" : "bad", `${prefix}${success ? "It worked" : "It failed"}`);

export function verdictOf(verdict) {
  if (!verdict.outcome) return quiet("No node has judged this attempt.");
  const { advice, category, fault, judge, latency_s: latency, p_success: chance } = verdict;
  const facts = [chance != null && `P(success) ${chance.toFixed(2)}`, latency > 0 && `${latency.toFixed(2)} s`, judge];
  return h("div.verdict",
    h("p", outcomeBadge(verdict), " ", (category || fault) && h("strong", `${words(category || fault)} `),
      advice && `→ ${words(advice)}`),
    verdict.reasoning && h("p.reasoning", verdict.reasoning),
    quiet(facts.filter(Boolean).join(" · ")));
}

export const shadowOf = ({ shadow }) => shadow && card("The shadow judge disagrees", verdictOf(shadow));

function picture(source, caption, regions = []) {
  const image = h("img", { src: source, alt: caption });
  const boxes = regions.map(({ left, top, right, bottom, label }) =>
    placed(h("div.box", { title: label ?? "" }), [left, top, right, bottom]));
  const figure = h("figure", h("div", image, boxes), h("figcaption", caption));
  image.onerror = () => fill(figure.lastChild, `${caption}: the picture cannot be read.`);
  image.onload = () => fill(figure.lastChild, caption);
  return Object.assign(figure, { image });
}

/** Each camera's last frame, with the regions that the verdict speaks of. */
export function endsOf({ id, views, verdict }, blind = false) {
  const evidence = blind ? [] : verdict.evidence ?? [];
  return views.map(({ name, times }) =>
    picture(address("frame", { id, camera: name, number: times.length - 1 }), name,
      evidence.filter(({ view }) => view === name)));
}

/** The start beside the end, which plays as a clip. `blind` hides all that the judge said. */
export function clipOf(attempt, blind = false) {
  const { id, views } = attempt;
  if (!views.length) return quiet(attempt.problem ?? "No frames were kept, or they were deleted for their age.");
  const starts = views.map(({ name }) => picture(address("frame", { id, camera: name, number: 0 }), name));
  const ends = endsOf(attempt, blind);
  const moment = h("h3", "End");
  return [
    h(views.length > 1 ? "div" : "div.pair",
      h("div", h("h3", "Start"), h("div.pictures", starts)),
      h("div", moment, h("div.pictures", ends))),
    player(attempt, ends, moment),
  ];
}

export function signalsOf({ id, has_signals }) {
  if (!has_signals) return null;
  const traces = h("div");
  const draw = ({ name, points }) => {
    const values = points.map(([, value]) => value);
    return trace(name, points, `${number(Math.min(...values))} to ${number(Math.max(...values))}`);
  };
  get("traces", { id }).then((found) => found.traces.map(draw), (error) => quiet(error.message))
    .then((drawn) => fill(traces, drawn));
  return card("Signals", traces);
}

function player({ id, views }, figures, moment) {
  const times = [...new Set(views.flatMap((view) => view.times))].sort((a, b) => a - b);
  const last = times.length - 1;
  const slider = h("input", { type: "range", max: last, value: last, ariaLabel: "Moment of the clip" });
  let playing = null;

  function seek(step) {
    slider.value = step;
    fill(moment, step === last ? "End" : `At ${(times[step] - times[0]).toFixed(1)} s`);
    return Promise.allSettled(figures.map((figure, n) => {
      const frame = Math.max(0, views[n].times.findLastIndex((time) => time <= times[step]));
      figure.classList.toggle("earlier", step < last);
      figure.image.src = address("frame", { id, camera: views[n].name, number: frame });
      return figure.image.decode();
    }));
  }

  async function play() {
    const mine = (playing = {});
    for (let step = 0; step <= last && playing === mine && slider.isConnected; step++) {
      const gap = Math.min(0.8, times[step + 1] - times[step] || 0);
      await Promise.all([seek(step), pause(last === 1 ? 800 : 1000 * gap)]);
    }
  }

  slider.oninput = () => {
    playing = null;
    seek(slider.valueAsNumber);
  };
  return last > 0 && h("div.row", button("Play", () => void play(), { key: "Space" }), slider);
}

// Which frame of its episode a bad example is. One that was made up is in no recording.
const BAD_FRAMES = { "before the step": 0, "recorded failure": -1 };

/** The good and the bad example that the reasoning names, if they are in this recording. */
export function referenceOf({ verdict: { reference, counterexample } }) {
  function shown({ demonstration: id, region }, caption, number) {
    const figure = picture(address("frame", { id, camera: region.view, number }), caption, [region]);
    figure.image.onerror = () => figure.remove();
    return figure;
  }
  const bad = counterexample?.region.label;
  return [
    reference && shown(reference, "Nearest demonstration", -1),
    bad in BAD_FRAMES && shown(counterexample, `Nearest bad example: ${bad}`, BAD_FRAMES[bad]),
  ];
}
