// How far a judge can be trusted: its measured errors, and how a shadow judge compares with it.

import { badge, count, estimate, h, quiet, table } from "./parts.js";

const STANDINGS = {
  better: ["good", "It is better than the running judge"],
  worse: ["bad", "It is worse than the running judge"],
  laxer: ["warning", "It is right more often, but passes more failures"],
  unsettled: ["unsure", "It is too early to say which is better"],
};

export function errorTable({ steps }) {
  if (!steps.length) return quiet("No step has had a PASS or a FAIL yet.");
  const error = ({ wrong, labels, needed, share, share_interval: bounds }) => [
    labels > 0 && estimate(share, bounds),
    h("span.quiet", labels ? `${wrong} of ${labels}. ` : "Not measured. ", needed ? `About ${count(needed, "more label")} would settle it.` : "Settled."),
  ];
  return [
    table(["Task", "PASS, but it had failed", "FAIL, but it had worked", "Judge"],
      steps.map((step) => [step.task, error(step.pass), error(step.fail), step.judge])),
    quiet("Only labels of the ", h("a", { href: "#review?queue=sample" }, "random sample"),
      " count. A share is settled when its 95% interval is ten points wide."),
  ];
}

export const comparison = ({ standing, compared, disputed, labelled, fixed, broken }) => [
  h("p.wraps", badge(...STANDINGS[standing])),
  h("p", `It decides nothing. It has seen ${count(compared, "attempt")}, and `,
    h("a", { href: "#history?shown=disputed" }, `disagrees on ${disputed}`), ". ",
    labelled > 0 && `Of the ${labelled} with a label, it was right on ${fixed} and the running judge on ${broken}. `,
    disputed > labelled && h("a", { href: "#review" }, "Label the rest")),
];
