// Drawing on the live pictures where the next judge is to look, and where it never is.

import { camera } from "./cameras.js";
import { button, field, fill, h, placed, quiet, show } from "./parts.js";

const KINDS = { region: "Judge only here", ignore: "Never judge here" };
const KEPT = { region: "regions", ignore: "ignored" };
const LEAST_SIDE = 0.02;

/** By kind and camera, the boxes that take the place of the running judge's at the next teaching. */
export const marks = () => JSON.parse(sessionStorage.marks ?? '{"region": {}, "ignore": {}}');

export function regionEditor() {
  const kind = h("select", Object.entries(KINDS).map(([value, text]) => h("option", { value }, text)));
  const pictures = h("div.pictures");
  let judge, layers = [];

  const boxesOf = (of, view) => marks()[of][view] ?? judge?.[KEPT[of]][view] ?? [];
  const outline = (of, box) => placed(h(`div.box.${of}`, h("span", KINDS[of])), box);

  function draw() {
    for (const [view, layer] of layers) fill(layer, Object.keys(KINDS).map((of) => boxesOf(of, view).map((box) => outline(of, box))));
  }

  function set(of, view, boxes) {
    const all = marks();
    all[of][view] = boxes;
    sessionStorage.marks = JSON.stringify(all);
    draw();
  }

  function drawable(part) {
    const [figure, layer] = [camera(part), h("div.layer")];
    const at = ({ clientX, clientY }) => {
      const { left, top, width, height } = layer.getBoundingClientRect();
      return [(clientX - left) / width, (clientY - top) / height].map((share) => Number(Math.min(1, Math.max(0, share)).toFixed(3)));
    };
    layer.onpointerdown = (down) => {
      const from = at(down);
      const to = (event) => [Math.min, Math.max].flatMap((pick) => at(event).map((share, axis) => pick(share, from[axis])));
      const growing = layer.appendChild(outline(kind.value, to(down)));
      layer.setPointerCapture(down.pointerId);
      layer.onpointermove = (event) => placed(growing, to(event));
      layer.onpointerup = layer.onpointercancel = (event) => {
        layer.onpointermove = layer.onpointerup = layer.onpointercancel = null;
        const box = to(event);
        const drawn = event.type === "pointerup" && Math.min(box[2] - box[0], box[3] - box[1]) >= LEAST_SIDE;
        if (drawn) set(kind.value, part.name, [...boxesOf(kind.value, part.name), box]);
        else draw();
      };
    };
    figure.prepend(h("div", figure.firstChild, layer));
    figure.append(h("div.row", button(`Clear ${part.name}`, () => Object.keys(KINDS).forEach((of) => set(of, part.name, [])))));
    layers.push([part.name, layer]);
    return figure;
  }

  const content = h("details", h("summary", "Mark where to look"),
    quiet("Drag a box on a picture. The next judge keeps the boxes. With none, it finds its own places."),
    field("The next box means", kind), pictures);

  function update(node, running) {
    const cameras = content.open ? node?.health.filter((part) => part.kind === "camera") ?? [] : [];
    show(pictures, [cameras.map(({ name }) => name), running?.regions, running?.ignored], () => {
      [judge, layers] = [running, []];
      const figures = cameras.map(drawable);
      draw();
      return figures.length ? figures : quiet("There is no live picture to draw on.");
    });
  }

  return { content, update };
}
