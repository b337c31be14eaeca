// Show it: name a task, and mark where each demonstration starts and ends.

import { address, get, post } from "./api.js";
import { linkTo, truthBadge } from "./attempt.js";
import { showCameras } from "./cameras.js";
import { labeller } from "./labels.js";
import { badge, button, card, complain, count, field, fill, h, quiet, say, show } from "./parts.js";
import { coverage } from "./steps.js";

const WANTED = 10;

export function showPage() {
  const cameras = h("div.pictures");
  const [controls, clock, kept, known] = [h("div"), h("p"), h("div"), h("datalist", { id: "tasks" })];
  const task = h("input", {
    value: sessionStorage.task ?? "", maxLength: 2000, placeholder: "put the block in the tray",
    oninput: () => { sessionStorage.task = task.value; },
    onchange: () => list().catch(complain),
    onkeydown: (event) => {
      if (event.key === " " && !task.value.trim()) event.preventDefault();
    },
    onkeyup: ({ key }) => {
      if (key === "Enter") controls.querySelector("button").focus();
    },
  });
  task.setAttribute("list", known.id);
  const steps = h("div");
  let seen, state;

  async function list() {
    const [{ attempts, tasks }, lesson] = await Promise.all([
      get("history", { shown: "demonstration", task: task.value }), get("lesson", { task: task.value }),
    ]);
    fill(known, tasks.map(({ instruction }) => h("option", { value: instruction })));
    show(steps, lesson.steps, (named) => named.length > 0 && card("What still needs showing", coverage(named)));
    show(kept, task.value.trim() ? [attempts, lesson.tasks[0]] : [[]], (found) => gallery(...found));
  }

  const send = (path, body, done) => async () => {
    fill(clock, badge("other", "One moment"));
    try {
      await post(`demonstration/${path}`, body());
      if (done) say(done);
    } finally {
      state = await get("state");
      draw(true);
    }
    await list();
  };
  const end = (success) => send("end", () => ({ success, labeller: labeller() }), "Saved.");

  function draw(finished = false) {
    if (document.body.ariaBusy === "true" && !finished) return;
    const { open, lost, tasks } = state.demonstration;
    if (open) task.value = open.task;
    else if (!seen) task.value ||= tasks[0] ?? "";
    task.disabled = Boolean(open);
    if (open && !state.node) fill(clock, badge("bad", "Not recording"), " The node has stopped. Unless it only lost touch, this demonstration is lost.");
    else if (open) fill(clock, badge("warning", `Recording, ${open.elapsed_s.toFixed(0)} s`));
    else fill(clock, badge("other", "Not recording"), lost && ` The node stopped during a demonstration of "${lost}", which is lost. Show it again.`);
    show(controls, [Boolean(open), Boolean(state.node)], () => open ? [
      h("div.row.choices", button("✓ End: it worked", end(true), { key: "Space", kind: "main" })),
      h("div.row", button("✕ End: it failed", end(false), { key: "F" }),
        button("Discard", send("discard", () => ({}), "Discarded."), { key: "Escape" })),
    ] : h("div.row.choices",
      button("Start", send("start", () => ({ task: task.value })), { key: "Space", kind: "main", disabled: !state.node }),
      tasks.length > 0 && button("Start one that fails", send("start", () => ({ task: task.value, failing: true })), { disabled: !state.node })));
  }

  const advice = quiet();
  return {
    content: h("div.columns",
      h("div", card("Cameras", cameras), card("Demonstrations of this task", kept)),
      h("div", h("div.first", card("Record a demonstration",
        field("The task, in the planner's words", task), known, clock, controls, advice)), steps)),
    update(latest) {
      state = latest;
      showCameras(cameras, state);
      draw();
      show(advice, state.demonstration.tasks.toSorted(), (steps) => steps.length
        ? ["The simulated arm shows the step when you press Start, and then goes on doing it. End it when the arm is still. It knows these:",
          h("span.row", steps.map((step) => button(step, () => { task.value = sessionStorage.task = step; return list(); })))]
        : "Type the task and press Enter. Start before the robot moves, and end once the result is in view. Vary what will vary in use, such as where things start.");
      if (seen === (seen = JSON.stringify([state.newest, state.labels]))) return;
      return state.newest ? list() : show(kept, [[]], () => gallery([]));
    },
  };
}

function gallery(attempts, { successes = 0, missing = 1 } = {}) {
  if (!attempts.length) return quiet(`None yet. Record ${WANTED} that work, if you can.`);
  const thumbnail = ({ id, cameras: [camera], success }) =>
    h("div",
      h("a", { href: linkTo(id) },
        camera && h("img", { src: address("frame", { id, camera, side: 320 }), alt: "Its end" }),
        truthBadge(success) || badge("unsure", "No label")),
      h("div.row", button("Remove", async () => {
        await post("label", { id, success: null, labeller: labeller() });
        say("Removed. The next teaching leaves it out, and History still has it.");
      })));
  return [
    h("progress", { value: successes, max: WANTED, ariaLabel: "Demonstrations" }),
    h("p", `${count(successes, "good example")}. `, missing ? `Teaching needs ${missing} more.`
      : [successes < WANTED ? `That will do, and ${WANTED} are better. ` : "", h("a", { href: "#teach" }, "Teach the judge")]),
    h("div.thumbnails", attempts.map(thumbnail)),
  ];
}
