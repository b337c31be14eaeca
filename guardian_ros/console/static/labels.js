// The buttons that label an attempt, and undoing what they did.

import { post } from "./api.js";
import { truthBadge } from "./attempt.js";
import { button, field, h, quiet, say, words } from "./parts.js";

const CATEGORIES = [
  "no_gripper_close", "imprecise_grasp_or_push", "wrong_object", "wrong_state_or_placement", "no_progress",
];
const given = [];

export const labeller = () => localStorage.labeller ?? "";

export const labellerField = () =>
  field("Your name, saved with your labels", h("input", {
    value: labeller(), maxLength: 256, oninput: ({ target }) => { localStorage.labeller = target.value; },
  }));

/** `saved` is called once the label is on the disk. */
export function labelButtons(attempt, saved, blind = false) {
  const give = (success, more) => async () => {
    const change = await post("label", { id: attempt.id, success, labeller: labeller(), ...more });
    given.push(change);
    const clash = !attempt.label && change.previous?.success === !success;
    if (clash) say(`Saved. It replaces the opposite label by ${change.previous.labeller || "someone else"}.`, true);
    else say(success === null ? "The label is withdrawn." : `Saved: it ${success ? "worked" : "failed"}.`);
    await saved();
  };
  const model = !blind && attempt.success === null && attempt.suggestion;
  return [
    model && h("div.suggestion",
      h("p", truthBadge(model.success, "Model-labelled: "), " ", words(model.category)),
      model.reasoning && h("p.reasoning", model.reasoning),
      quiet(`By ${model.judge}. It is no label until you accept it.`),
      button("Accept", give(model.success, { category: model.category, suggested_by: model.judge }), { key: "A" })),
    h("div.row.choices",
      button("✓ It worked", give(true), { key: "W", kind: "good" }),
      button("✕ It failed", give(false), { key: "F", kind: "bad" })),
    h("h3", "Or say how it failed"),
    h("div.row", CATEGORIES.map((category, n) =>
      button(words(category), give(false, { category }), { key: String(n + 1) }))),
    attempt.label?.success != null && h("div.row", button("Withdraw the label", give(null))),
  ];
}

/** `undone` gets the id of the attempt whose earlier label is back. */
export const undoButton = (undone) =>
  button("Undo", async () => {
    const { label, previous } = given.at(-1);
    const change = await post("label", { id: label.id, success: null, ...previous, replacing: label.serial })
      .catch((error) => {
        if (error.message.includes("their label stands")) given.pop();
        throw error;
      });
    given.pop();
    const earlier = given.find((one) => one.label.serial === previous?.serial);
    if (earlier) earlier.label = change.label; // So that it can be undone in its turn.
    say("Undone.");
    await undone(label.id);
  }, { key: "U", disabled: !given.length });
