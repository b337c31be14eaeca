// Review: one attempt at a time, and one key for each label.

import { get } from "./api.js";
import { clipOf, shadowOf, signalsOf, verdictOf } from "./attempt.js";
import { labelButtons, labellerField, undoButton } from "./labels.js";
import { button, card, fill, h, pause, quiet, show, when } from "./parts.js";

const QUEUES = {
  doubtful: ["Least certain first", "These labels teach the judge."],
  sample: ["Random sample", "These labels are never taught from, so they give honest scores. The verdict is hidden, so that it cannot sway you."],
};
const WINDOW = String(Math.random());
const LOOK_MS = 400;
const RETRY_MS = 3000;

export function reviewPage(values) {
  const queue = values.queue === "sample" ? "sample" : "doubtful";
  const [tabs, body, skipped] = [h("div.tabs"), h("div"), new Set()];
  let current, seen;

  async function load(id) {
    const waiting = await get("review", { queue, window: WINDOW, count: skipped.size + 1 });
    if (waiting.ids.every((one) => skipped.has(one))) skipped.clear();
    const next = id ?? waiting.ids.find((one) => !skipped.has(one));
    const attempt = next && (await get("attempt", { id: next }));
    current = next;
    show(tabs, waiting, () => Object.entries(QUEUES).map(([name, [title]]) =>
      h("a", { href: `#review?queue=${name}`, ariaCurrent: String(name === queue) }, `${title} (${waiting[name].toLocaleString()})`)));
    fill(body, attempt ? question(attempt) : card("", h("p", "Nothing here is waiting for a label."), h("div.row", undoButton(load))));
    // No button works until this returns, so an attempt is in view before it can be labelled.
    scrollTo(0, 0);
    await Promise.allSettled([...body.querySelectorAll("img")].map((image) => image.decode()));
    await pause(LOOK_MS);
  }

  function question(attempt) {
    const blind = attempt.in_sample;
    const skip = () => skipped.add(attempt.id) && load();
    return h("div.columns",
      h("div", card("", h("h2.instruction", attempt.instruction), clipOf(attempt, blind), quiet(when(attempt.time) || attempt.id))),
      h("div",
        card("Did it work?", labelButtons(attempt, load, blind), h("div.row.apart", button("Skip", skip, { key: "S" }), undoButton(load))),
        !blind && [card("The node said", verdictOf(attempt.verdict)), shadowOf(attempt)],
        signalsOf(attempt),
        card("", labellerField())));
  }

  return {
    content: [tabs, quiet(QUEUES[queue][1]), body],
    update(state) {
      const now = JSON.stringify([state.newest, state.labels, Math.floor(performance.now() / RETRY_MS)]);
      if (!current && seen !== (seen = now)) return load();
    },
  };
}
