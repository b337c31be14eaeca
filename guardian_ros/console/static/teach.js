// Teach: what there is to learn from, how the new judge did, deploying it, and going back.

import { address, get, post, upload } from "./api.js";
import { linkTo } from "./attempt.js";
import { labeller, labellerField } from "./labels.js";
import { act, badge, button, card, estimate, field, fill, h, quiet, say, show, table, when } from "./parts.js";
import { marks, regionEditor } from "./regions.js";
import { coverage, stepNamer } from "./steps.js";
import { comparison } from "./trust.js";

const LINKED = 8;

export function teachPage() {
  const [lesson, controls, progress, running, results, shadowed, others] = [1, 2, 3, 4, 5, 6, 7].map(() => h("div"));
  const title = h("input", { maxLength: 256, placeholder: "With the new tray" });
  const regions = regionEditor();
  const file = h("input", { type: "file", accept: ".zip" });
  let seen, state, live;

  file.onchange = () => act(async () => {
    say("Sending it.");
    await upload("judge.zip", file.files[0]).finally(() => { file.value = ""; });
    say("It is here. Before it decides, the node checks it against this cell's cameras.");
  });

  async function load() {
    const [{ tasks, steps }, { judges, shadow, imported, ...deployed }] = await Promise.all([get("lesson"), get("judges")]);
    const node = state.node && { judge: state.node.judge, folder: state.node.judge_folder, shadow: state.node.shadow_folder };
    live = deployed.running;
    show(shadowed, shadow, () => shadow && card("The shadow judge", h("p", h("strong", nameOf(shadow))), comparison(shadow),
      h("div.row", button("Let it decide", () => (shadow.standing === "better" || confirm("It is not known to be better. Deploy it?")) && deploy(shadow, shadow.folder),
        { kind: shadow.standing === "better" ? "main" : "plain" }), button("End the trial", () => post("shadow", { name: "" })))));
    show(others, [imported, node], () => imported.map((judge) => [
      h("p", h("strong", nameOf(judge))),
      h("div.row", judge.folder === node?.folder ? badge("good", "It is running")
        : [button("Check and deploy", () => deploy(judge, judge.folder), { disabled: !node }), shadowButton(judge, judge.folder, node)]),
    ]));
    show(lesson, [tasks, steps], () => [readiness(tasks), coverage(steps, load)]);
    show(running, [node, deployed], () => runningJudge(node, deployed));
    show(results, [judges, node], () => [
      judges.length ? card("The newest judge", result(judges[0], node)) : null,
      judges.length > 1 && card("Earlier judges", judges.slice(1).map((judge) =>
        h("details", h("summary", nameOf(judge), judge.folder === node?.folder && " (running)"), result(judge, node)))),
    ]);
  }

  return {
    content: h("div.columns",
      h("div", card("Teach a new judge", lesson, stepNamer(load), regions.content, field("A name for it, if you like", title), controls, progress), results),
      h("div", card("The running judge", running), shadowed,
        card("From another cell", field("A judge's file", file), others), card("", labellerField()))),
    update(latest) {
      const { teaching, node, newest, labels, deployed } = (state = latest);
      const busy = teaching?.state === "running";
      show(controls, busy, () => h("div.row.choices", busy
        ? button("Cancel", () => post("teach/cancel"), { key: "C" })
        : button("Teach", () => post("teach", { title: title.value, marks: marks() }), { key: "T", kind: "main" })));
      fill(progress, teaching && going(teaching));
      regions.update(node, live);
      if (seen !== (seen = JSON.stringify([teaching?.state, teaching?.began, node?.judge_folder, node?.shadow_folder, node?.shadow_folder && Math.floor(performance.now() / 3000), newest, labels, deployed]))) return load();
    },
  };
}

function readiness(tasks) {
  if (!tasks.length) return quiet("There is nothing to teach from yet. Open ", h("a", { href: "#show" }, "Show it"), ".");
  const plain = tasks.filter(({ step }) => !step);
  return plain.length > 0 && table(["Task", "Worked", "Failed", "Kept apart", "Ready"], plain.map((task) => [
    task.instruction, task.successes, task.failures, task.kept_apart,
    task.missing ? badge("warning", `Needs ${task.missing} more`) : badge("good", "Yes"),
  ]));
}

function going({ state, message, part, step, steps, elapsed_s: elapsed }) {
  if (state !== "running") return h(state === "failed" ? "p.problem" : "p", message);
  const [, done, of] = part.match(/(\d+) of (\d+)/) ?? [];
  return [
    h("progress", { ariaLabel: "Teaching", ...(of && { value: done / of }) }),
    h("p", message, h("span.quiet", ` ${part && `${part}. `}Step ${step} of ${steps}, after ${elapsed.toFixed(0)} s.`)),
  ];
}

/** With the name that its verdicts carry. */
function nameOf({ title, taught, folder, model }) {
  const name = title || (taught ? `The judge of ${when(taught)}` : folder || "No taught judge");
  return model ? `${name} (${model})` : name;
}

async function change(path, body, done) {
  say("The node is loading the judge and trying it. It goes on judging meanwhile.");
  await post(path, { ...body, by: labeller() });
  say(done);
}

function deploy(judge, name) {
  const lost = judge.lacks.map((task) => `\n• ${task}`).join("");
  if (lost && !confirm(`The running judge knows these tasks, and this one does not. They will be UNKNOWN:${lost}`)) return;
  return change("deploy", { name, losing: judge.lacks }, "Deployed. The node now judges with it.");
}

const shadowButton = (judge, name, node) => judge.folder === node?.shadow ? badge("other", "It is the shadow")
  : button("Try it as a shadow", () => change("shadow", { name }, "It now sees each attempt, and decides nothing."), { disabled: !node });

const download = (name) => h("a", { href: address("judge.zip", { name }) }, "Save it as a file, for another cell");

function runningJudge(node, { running, way_back: back, history }) {
  if (!node) return quiet("There is no node to deploy to.");
  const line = (one) => h("li",
    h("strong", nameOf(one)),
    quiet([one.time ? `${one.undo ? "Restored by a roll back," : "Deployed"} ${when(one.time)}` : "It ran before", one.by && ` by ${one.by}`, ". ",
      one.score && `It was right on ${one.score.right} of ${one.score.of} in its test.`]),
    one.folder !== node.folder && h("div.row", button("Restore", () => deploy(one, one.folder))));
  return [
    h("p", h("strong", nameOf(running))),
    quiet(node.judge),
    running.model && h("p", download(node.folder)),
    back && h("div.row", button(`Roll back to: ${nameOf(back)}`, () => change("roll_back", {}, "Rolled back."))),
    history.length > 0 && [h("h3", "Deployments, the newest first"), h("ul", history.map(line))],
  ];
}

function result(judge, node) {
  const sure = () => confirm("This judge did not pass its test. Let it decide what the robot does next?");
  const items = (lines = []) => h("ul", lines.flat().filter(Boolean).map((line) => h("li", line)));
  const suspect = ({ id, reason }) => h("span", h("a", { href: linkTo(id) }, "One example"), ` may have the wrong label. ${reason}`);
  const wrong = (ids = []) => ids.length > 0 && h("span", "It was wrong about these: ",
    ids.slice(0, LINKED).map((id, n) => [n > 0 && ", ", h("a", { href: linkTo(id) }, `attempt ${n + 1}`)]), ids.length > LINKED && ", and more");
  return [
    h("p", judge.deploy ? badge(judge.measured ? "good" : "warning", "It passed its test") : badge("bad", "It did not pass its test"),
      h("span.quiet", ` ${nameOf(judge)}`)),
    h("p", h("strong", judge.conclusion)),
    items(judge.objections),
    judge.requests?.length > 0 && h("div.suggestion", h("h3", "What to do next"), items(judge.requests), h("a", { href: "#show" }, "Record them now")),
    judge.lacks.length > 0 && h("p.problem", `The running judge knows what this one lacks: ${judge.lacks.join("; ")}.`),
    judge.left_out.length > 0 && h("p", `These need more demonstrations, so it does not know them: ${judge.left_out.join("; ")}.`),
    h("div.row.choices", judge.folder === node?.folder ? badge("good", "It is running")
      : [button(judge.deploy ? "Deploy" : "Deploy anyway", () => (judge.deploy || sure()) && deploy(judge, judge.name),
        { kind: judge.deploy ? "main" : "plain", disabled: !node }), shadowButton(judge, judge.name, node)]),
    h("p", "It knows only these tasks:"),
    judge.tasks.map((task) => [
      h("h3", `${task.instruction}, from ${task.demonstrations} demonstrations`),
      items([wrong(task.wrong), task.suspects.map(suspect), task.notes, task.watched_from && "It can follow a running attempt."]),
    ]),
    h("details", h("summary", "The figures of its test"),
      table(["Judge", "Right", "Share, 95% interval"],
        judge.scores.map((score) => [score.judge, `${score.right} of ${score.of}`, score.of > 0 && estimate(score.accuracy, score.accuracy_interval)])),
      items([judge.comparison, judge.notes]),
      judge.tasks.map((task) => [h("h3", task.instruction), items([task.tests, task.promise])])),
    h("p", download(judge.name)),
  ];
}
