// The review page's tools. Each turns a drag or a click into an edit, as `edits.py` reads it.
"use strict";

const HINTS = {
  box: "Drag a rough box around a lesion, or click on it. Further boxes add further lesions.",
  add: "Click on what the outline lacks, or on another lesion.",
  remove: "Click on what the outline has too much. Or drag a box around a lesion to remove it whole.",
  paint: "Drag to add to the outline on this slice.",
  erase: "Drag to take from the outline on this slice.",
  move: "Drag to move the enlarged image.",
};
const LEAST_DRAG = 4; // pixels of the screen. Less is a click.

// `send` takes the edit, and its promise ends when the answer is shown.
class Tools {
  name;
  #points = null;
  #sent = new Set();

  constructor(viewer, send) {
    Object.assign(this, { viewer, send });
    for (const name of Object.keys(HINTS)) $(name).onclick = () => this.choose(name);
    this.choose("box");
  }

  get drawing() {
    return Boolean(this.#points);
  }

  choose(name) {
    if ($(name).disabled) return;
    this.name = name;
    this.viewer.tool = name === "move" ? null : this;
    for (const other of Object.keys(HINTS)) $(other).ariaPressed = String(other === name);
    $("hint").textContent = HINTS[name];
    $("keep-row").hidden = name !== "box";
    $("radius-row").hidden = !this.#brushes(name);
    $("stage").classList.toggle("drawing", name !== "move");
  }

  down(point) {
    this.#points = [point];
    this.viewer.draw();
  }

  move(point) {
    if (this.#brushes(this.name)) this.#points.push(point);
    else this.#points[1] = point;
    this.viewer.draw();
  }

  cancel() {
    this.#points = null;
    this.viewer.draw();
  }

  async up() {
    const edit = this.#edit();
    this.#points = null;
    this.#sent.add(edit);
    await this.send(edit);
    this.#sent.delete(edit);
    this.viewer.draw();
  }

  // What is being drawn, and what has no answer yet.
  draw(pen, [across, down]) {
    pen.scale(1 / across, 1 / down);
    for (const { tool, points, radius } of [...this.#sent, ...(this.#points ? [this.#edit()] : [])]) {
      const places = points.map(([x, y]) => [x * across, y * down]);
      const strokeStyle = ["erase", "remove", "drop"].includes(tool) ? "#ff5c5ca0" : "#ffd60aa0";
      const boxed = tool === "box" || tool === "drop";
      Object.assign(pen, { strokeStyle, lineCap: "round", lineJoin: "round", lineWidth: radius ? 2 * radius * across : boxed ? 2 : 8 });
      if (boxed) pen.strokeRect(...places[0], places[1][0] - places[0][0], places[1][1] - places[0][1]);
      else pen.stroke(new Path2D(`M${places[0]}l0.01 0L${places.join(" ")}`));
    }
  }

  #brushes(name) {
    return name === "paint" || name === "erase";
  }

  #edit() {
    const { scale, window, field } = this.viewer;
    const points = this.#points.map((point) => point.map((value) => Math.round(100 * value) / 100));
    if (this.#brushes(this.name)) return { tool: this.name, points, radius: $("radius").value / scale[0] };
    const dragged = points[1] && Math.hypot(...scale.map((factor, axis) => factor * (points[1][axis] - points[0][axis]))) >= LEAST_DRAG;
    if (dragged && this.name === "remove") return { tool: "drop", points };
    if (dragged) return { tool: "box", points, window, keep: $("keep").checked };
    return { tool: this.name === "box" ? "add" : this.name, points: [points[0]], window, field };
  }
}
