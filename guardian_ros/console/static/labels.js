// The buttons that label an attempt, and undoing what they did.

import { post } from "./api.js";
import { truthBadge } from "./attempt.js";
import { button, field, h, quiet, say, when, words } from "./parts.js";

const CATEGORIES = [
  "no_gripper_close", "imprecise_grasp_or_push", "wrong_object", "wrong_state_or_placement", "no_progress",
];
const given = [];
const said = ({ success }) => (success ? "worked" : "failed");

export const labeller = () => localStorage.labeller ?? "";

export const labellerField = () =>
  field("Your name, saved with your labels", h("input", {
    value: labeller(), maxLength: 256, oninput: ({ target }) => { localStorage.labeller = target.value; },
  }));

/** `saved` is called once the label is on the disk. Only a `blind` label is a random sample. */
export function labelButtons(attempt, saved, blind = false) {
  const give = (success, more) => async () => {
    const change = await post("label", { id: attempt.id, success, labeller: labeller(), picked: !blind, ...more });
    given.push({ ...change, time: attempt.time });
    const { previous } = change;
    const clash = previous?.success != null && previous.serial !== attempt.label?.serial;
    if (clash) say(`Saved. Meanwhile ${previous.labeller || "someone else"} had said that it ${said(previous)}, and your label replaces that.`, true);
    else say(success === null ? "The label is withdrawn." : `Saved: it ${success ? "worked" : "failed"}.`);
    await saved();
  };
  const model = !blind && attempt.success === null && attempt.suggestion;
  const own = h("input", { placeholder: "part on rim", maxLength: 64, ariaLabel: "Your own category" });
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
    h("div.row", own, button("Save as your own category", () => give(false, { category: own.value })())),
    !blind && attempt.label?.success != null && h("div.row", button("Withdraw the label", give(null))),
  ];
}

/** It undoes the last label, or the last of the attempt `only`. `undone` gets that attempt's id. */
export function undoButton(undone, only) {
  const last = given.findLast(({ label }) => !only || label.id === only);
  if (!last) return button("Undo", () => {}, { key: "U", disabled: true });
  const { label, previous, time } = last;
  const what = label.success === null ? "the withdrawal" : `"${said(label)}"`;
  const forget = () => given.splice(given.indexOf(last), 1);
  return button(`Undo ${what}${only ? "" : ` on the attempt ${time ? `of ${when(time)}` : label.id}`}`, async () => {
    const change = await post("label", { id: label.id, success: null, ...previous, replacing: label.serial })
      .catch(async (error) => {
        if (error.message.includes("their label stands") && forget()) await undone(label.id);
        throw error;
      });
    forget();
    const earlier = given.find((one) => one.label.serial === previous?.serial);
    if (earlier) earlier.label = change.label; // So that it can be undone in its turn.
    say("Undone.");
    await undone(label.id);
  }, { key: "U" });
}
