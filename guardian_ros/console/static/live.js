// Live: what the node sees, what it last said, and whether its inputs are well.

import { get } from "./api.js";
import { endsOf, linkTo, outcomeBadge, referenceOf, verdictOf } from "./attempt.js";
import { openAttempt, showCameras } from "./cameras.js";
import { badge, card, fill, h, number, quiet, show, trace, when } from "./parts.js";

const LEVELS = { ok: ["good", "OK"], warning: ["warning", "Check"], problem: ["bad", "Fault"] };
const WINDOW_MS = 20000;
const CHANNELS = 3;

export function livePage() {
  const cameras = h("div.pictures");
  const [attempt, verdict, health, signals] = [1, 2, 3, 4].map(() => h("div"));
  const signalCard = card("Signals, over 20 s", signals);
  let readings = [];
  let newest;

  async function showVerdict({ node, newest: id }) {
    const recording = node?.health.find(({ kind }) => kind === "recording");
    if (node?.verdict && (!recording || recording.level === "problem")) {
      newest = undefined;
      return show(verdict, node.verdict, (last) => [h("p.instruction", last.subtask || last.task), verdictOf(last)]);
    }
    if (id === newest) return;
    newest = id;
    const last = id && (await get("attempt", { id }));
    if (id === newest) show(verdict, last, recorded);
  }

  return {
    wantsSignals: true,
    content: h("div.columns",
      h("div", card("Cameras", cameras), card("Last verdict", verdict)),
      h("div", h("div.first", card("Open attempt", h("div.steady", attempt))), signalCard, card("Health", health))),
    update(state) {
      const now = performance.now();
      readings = [...readings.filter(([time]) => now - time < WINDOW_MS), [now, state.signals]];
      signalCard.hidden = !state.node?.health.some(({ kind }) => kind === "signal");
      fill(signals, Object.keys(state.signals).map((name) => traces(name, readings)));
      showCameras(cameras, state);
      show(attempt, state.node?.attempt, openAttempt);
      show(health, state.node?.health, (parts) => parts?.map(part) ?? quiet("There is no node to ask."));
      return showVerdict(state);
    },
  };
}

function recorded(attempt) {
  if (!attempt) return quiet("Nothing has been judged yet. To teach a first task, open ", h("a", { href: "#show" }, "Show it"), ".");
  return [
    h("p.instruction", attempt.instruction),
    attempt.is_demonstration ? h("p", outcomeBadge(attempt)) : verdictOf(attempt.verdict),
    h("div.pictures.small", endsOf(attempt), referenceOf(attempt)),
    quiet(when(attempt.time), " · ", h("a", { href: linkTo(attempt.id) }, "Play it, or correct it")),
  ];
}

const part = ({ kind, name, level, message }) =>
  h("div.health", badge(...LEVELS[level]), h("div", h("strong", `${kind} ${name}`.trim(), ":"), " ", h("span.quiet", message)));

/** A signal's first channels. Of a joint, that is its position. */
function traces(name, readings) {
  const all = Object.keys(readings.at(-1)[1][name]);
  const positions = all.filter((channel) => channel.endsWith(".position"));
  return (positions.length ? positions : all).slice(0, CHANNELS).map((channel) => {
    const points = readings.map(([time, signals]) => [time, signals[name]?.[channel]]).filter(([, v]) => v !== undefined);
    const title = all.length === 1 || positions.length === 1 ? name : `${name}: ${channel.replace(".position", "")}`;
    return trace(title, points, number(points.at(-1)[1]));
  });
}
