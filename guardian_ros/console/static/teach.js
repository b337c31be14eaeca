// Teach: what there is to learn from, how the new judge did, and deploying it.

import { get, post } from "./api.js";
import { linkTo } from "./attempt.js";
import { badge, button, card, estimate, fill, h, quiet, say, show, table, when } from "./parts.js";

export function teachPage() {
  const [lesson, controls, progress, running, results] = [1, 2, 3, 4, 5].map(() => h("div"));
  let seen, state;

  async function load() {
    const [{ tasks }, { judges, deployed }] = await Promise.all([get("lesson"), get("judges")]);
    const node = state.node && { judge: state.node.judge, folder: state.node.judge_folder };
    show(lesson, tasks, readiness);
    show(running, [node, deployed, judges.length], () => runningJudge(node, deployed, judges));
    show(results, [judges, node], () => [
      judges.length ? card("The newest judge", result(judges[0], node)) : null,
      judges.length > 1 && card("Earlier judges", judges.slice(1).map((judge) =>
        h("details", h("summary", when(judge.time), judge.folder === node?.folder && " (running)"), result(judge, node)))),
    ]);
  }

  return {
    content: h("div.columns",
      h("div", card("Teach a new judge", lesson, controls, progress), results),
      h("div", card("The running judge", running))),
    update(latest) {
      const { teaching, node, newest } = (state = latest);
      const busy = teaching?.state === "running";
      show(controls, busy, () => h("div.row.choices", busy
        ? button("Cancel", () => post("teach/cancel"), { key: "C" })
        : button("Teach", () => post("teach"), { key: "T", kind: "main" })));
      fill(progress, teaching && going(teaching));
      if (seen !== (seen = JSON.stringify([teaching?.state, teaching?.began, node?.judge_folder, newest]))) return load();
    },
  };
}

function readiness(tasks) {
  if (!tasks.length) return quiet("There is nothing to teach from yet. Open ", h("a", { href: "#show" }, "Show it"), ".");
  return table(["Task", "Worked", "Failed", "Kept apart", "Ready"], tasks.map((task) => [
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

const change = (path, body, done) => async () => {
  say("The node is loading the judge and trying it. It goes on judging meanwhile.");
  await post(path, body);
  say(done);
};

function runningJudge(node, deployed, judges) {
  if (!node) return quiet("There is no node to deploy to.");
  const nameOf = (folder) => {
    const ours = judges.find((judge) => judge.folder === folder);
    return ours ? `the judge of ${when(ours.time)}` : folder ? `the judge "${folder}"` : "no taught judge";
  };
  const fromHere = deployed?.judge === node.folder;
  return [
    h("p", h("strong", node.judge)),
    quiet(`The node has ${nameOf(node.folder)}.`),
    fromHere && [
      node.folder && quiet("To keep it after a restart, put this in the node's config:", h("code", `judge: ${JSON.stringify(node.folder)}`)),
      h("div.row", button(`Roll back to ${nameOf(deployed.previous)}`, change("roll_back", {}, "Rolled back."))),
    ],
  ];
}

function result(judge, node) {
  const deploy = change("deploy", { name: judge.name }, "Deployed. The node now judges with it.");
  const sure = () => confirm("This judge did not pass its test. Let it decide what the robot does next?") && deploy();
  const items = (lines) => h("ul", lines.flat().map((line) => h("li", line)));
  const suspect = ({ id, reason }) => h("span", h("a", { href: linkTo(id) }, "One demonstration"), ` was left out. ${reason}`);
  return [
    h("p", judge.deploy ? badge("good", "It passed its test") : badge("bad", "It did not pass its test"),
      h("span.quiet", ` Taught ${when(judge.time)}`)),
    items(judge.objections),
    table(["Judge", "Right", "Share, 95% interval"],
      judge.scores.map((score) => [score.judge, `${score.right} of ${score.of}`, estimate(score.accuracy, score.accuracy_interval)])),
    quiet(judge.comparison),
    h("div.row.choices", judge.folder === node?.folder ? badge("good", "It is running")
      : button(judge.deploy ? "Deploy" : "Deploy anyway", judge.deploy ? deploy : sure, { kind: judge.deploy ? "main" : "plain", disabled: !node })),
    h("p", "It knows only the tasks below, whatever the judge before it knew.",
      judge.left_out.length > 0 && h("strong", ` It does not know: ${judge.left_out.join("; ")}.`)),
    judge.tasks.map((task) => [
      h("h3", `${task.instruction}, from ${task.demonstrations} demonstrations`),
      items([task.tests, task.promise, task.watched_from ? "It can follow a running attempt." : [], task.notes, task.suspects.map(suspect)]),
    ]),
  ];
}
