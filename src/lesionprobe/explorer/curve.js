// Draws AUROC against block: the cohort's with its interval, one patient's, and the strongest control.
"use strict";

const PLOT = { left: 34, right: 310, top: 24, bottom: 160 };

function blockPlace(at, count) {
  return PLOT.left + ((at + 0.5) / count) * (PLOT.right - PLOT.left);
}

// `points` have a block, the cohort's [AUROC, low, high] and the patient's AUROC. Any value may be null.
function drawCurve(svg, points, current, control) {
  const values = [control?.auroc, ...points.flatMap((point) => [...point.cohort, point.patient])];
  const lowest = Math.floor(10 * Math.min(0.5, ...values.filter(Number.isFinite))) / 10;
  const x = (at) => blockPlace(at, points.length);
  const y = (value) => PLOT.bottom - ((value - lowest) / (1 - lowest)) * (PLOT.bottom - PLOT.top);
  const places = (pick) => points.flatMap((point, at) => (Number.isFinite(pick(point)) ? [`${x(at)},${y(pick(point))}`] : []));
  svg.replaceChildren();
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
  };
  const level = (value, kind) => add("line", { class: kind, x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) });
  for (let tenth = 10; tenth >= 10 * lowest - 1e-9; tenth -= lowest < 0.35 ? 2 : 1) {
    level(tenth / 10, "axis");
    add("text", { x: PLOT.left - 6, y: y(tenth / 10) + 4, "text-anchor": "end" }, (tenth / 10).toFixed(1));
  }
  points.forEach((point, at) => {
    if (at % Math.ceil(points.length / 12) === 0) add("text", { x: x(at), y: PLOT.bottom + 14, "text-anchor": "middle" }, point.block || "");
  });
  add("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 28, "text-anchor": "middle" }, "AUROC by block");
  add("polygon", { class: "band", points: [...places((point) => point.cohort[1]), ...places((point) => point.cohort[2]).reverse()].join(" ") });
  const own = places((point) => point.patient);
  const legend = [["cohort", "cohort"], ...(own.length ? [["patient", "this patient"]] : [])];
  if (Number.isFinite(control?.auroc)) {
    level(control.auroc, "control");
    legend.push(["control", "best control"]);
  }
  add("polyline", { class: "cohort", points: places((point) => point.cohort[0]).join(" ") });
  add("polyline", { class: "patient", points: own.join(" ") });
  if (Number.isFinite(points[current].cohort[0])) add("circle", { class: "here", cx: x(current), cy: y(points[current].cohort[0]), r: 4 });
  let left = PLOT.left;
  for (const [kind, text] of legend) {
    add("line", { class: kind, x1: left, x2: left + 16, y1: 8, y2: 8 });
    add("text", { x: left + 20, y: 12 }, text);
    left += 34 + 5.6 * text.length;
  }
}

// The number of the block that lies under a pointer.
function blockUnder(svg, event, count) {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  return Math.min(Math.max(Math.floor(((x - PLOT.left) / (PLOT.right - PLOT.left)) * count), 0), count - 1);
}
