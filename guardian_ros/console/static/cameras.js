// The live pictures, and the attempt that is open.

import { address } from "./api.js";
import { badge, h, pause, percent, quiet, show, words } from "./parts.js";

/** Keeps `element` filled with the node's cameras. */
export function showCameras(element, { node }) {
  const cameras = node?.health.filter(({ kind }) => kind === "camera");
  show(element, cameras?.map(({ name, level }) => [name, level]), () => {
    if (!cameras) return quiet("There are no live pictures without a node.");
    return cameras.length ? cameras.map(camera) : quiet("The node lists no camera.");
  });
}

export function camera({ name, level }) {
  const screen = h("canvas", { width: 320, height: 240, role: "img", ariaLabel: `Camera ${name}` });
  const caption = h("figcaption", name, " ", level !== "ok" && badge("warning", "Check it"));
  pause(0).then(() => follow(name, screen));
  return h(level === "problem" ? "figure.stale" : "figure", screen, caption);
}

async function follow(name, screen) {
  while (screen.isConnected) {
    await Promise.allSettled([pause(200), document.hidden || draw(name, screen)]);
  }
}

async function draw(name, screen) {
  const response = await fetch(address("camera", { name }));
  if (response.status !== 200) return;
  const picture = await createImageBitmap(await response.blob());
  Object.assign(screen, { width: picture.width, height: picture.height });
  screen.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
}

export function openAttempt(attempt) {
  if (!attempt) return quiet("No attempt is open.");
  const { subtask, elapsed_s: elapsed, share, done, warning, reasoning } = attempt;
  return [
    h("p.instruction", subtask),
    h("progress", { ariaLabel: "Progress", ...(share === null ? {} : { value: share }) }),
    h("p", `${elapsed.toFixed(0)} s`, share !== null && ` · ${percent(share)} `,
      done && badge("good", "Looks done"), warning && badge("warning", words(warning))),
    reasoning && quiet(reasoning),
  ];
}
