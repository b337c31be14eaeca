// Steps with parameters: naming one, and which of its parts and places still need showing.

import { post } from "./api.js";
import { badge, button, field, h, quiet } from "./parts.js";

/** `changed` is called when a step has been named or removed. */
export function stepNamer(changed) {
  const pattern = h("input", { maxLength: 2000, placeholder: "put the {part} part in slot {slot}" });
  const name = async () => {
    await post("step", { pattern: pattern.value });
    pattern.value = "";
    await changed();
  };
  return h("details", h("summary", "Name a step with parameters"),
    quiet("For parts that go in fixed places. Put a name in braces for each word that changes. Each part and each place then needs five demonstrations, and no pairing needs its own."),
    field("The step's form", pattern), h("div.row", button("Name it", name)));
}

export const coverage = (steps, changed) => steps.map(({ pattern, more, known }) => h("div.wraps",
  h("h3", pattern),
  Object.entries(more).map(([parameter, values]) => h("div.row", `${parameter}:`,
    Object.entries(values).sort().map(([value, n]) => badge(n ? "warning" : "good", n ? `${value} needs ${n} more` : value)),
    !Object.keys(values).length && h("span.quiet", "none shown yet"))),
  changed && !known && h("div.row", button("Remove this step", () => post("step", { pattern, wanted: false }).then(changed)))));
