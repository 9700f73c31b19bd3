// The viewer of the explorer and of the review page. Places are in pixels of the upright slice.
"use strict";

const $ = (id) => document.getElementById(id);
const fixed = (value) => value.toFixed(2);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const stepped = (known, value, by) => known[clamp(known.indexOf(value) + by, 0, known.length - 1)];

const WHEEL_STEP = 50; // pixels of scrolling for one slice
const SCREEN = `
  <div id="frame">
    <canvas id="stage" role="img" aria-labelledby="title status" tabindex="0"></canvas>
    <div id="zoom">
      <button id="zoom-out" aria-label="Zoom out">−</button><button id="zoom-in" aria-label="Zoom in">+</button><button id="fit">Fit</button>
    </div>
  </div>
  <label class="slider" id="slice-row"><span id="slice-name"></span><input id="slice" type="range" min="0"><canvas id="marks" height="2"></canvas></label>`;
const DISPLAY = `
  <label class="slider"><span id="level-name"></span><input id="level" type="range" min="-1" max="2.5" step="0.005" value="0.5"></label>
  <label class="slider"><span id="width-name"></span><input id="width" type="range" min="-5" max="3" step="0.025" value="0"></label>
  <label class="slider"><span>Overlay</span><input id="opacity" type="range" min="0" max="1" step="0.01" value="0.5"></label>
  <button id="reset">Reset the display</button>`;

// `onSlice` is called with the slice that the user asks for.
class Viewer {
  tool = null; // With `down`, `move`, `up` and `cancel`, it takes the pointer. Without one, dragging pans.
  #shown = null;
  #wanted; // The slice that was last asked for, which may not be shown yet.
  #zoom = 1;
  #centre = [0.5, 0.5]; // in shares of the slice
  #decoded = new WeakMap();
  #painted = {};
  #pointers = new Map();
  #dragging = null;
  #scrolled = 0;

  constructor(onSlice) {
    this.onSlice = onSlice;
    $("screen").insertAdjacentHTML("beforeend", SCREEN);
    $("display").innerHTML = DISPLAY;
    const stage = $("stage");
    for (const id of ["level", "width", "opacity"]) $(id).oninput = () => this.draw();
    $("slice").oninput = () => this.#shown && onSlice(this.#shown.slices[$("slice").value]);
    $("zoom-in").onclick = () => this.zoomBy(1.5);
    $("zoom-out").onclick = () => this.zoomBy(1 / 1.5);
    $("fit").onclick = () => this.zoomBy(0);
    $("reset").onclick = () => {
      for (const id of ["level", "width", "opacity"]) $(id).value = $(id).defaultValue;
      this.zoomBy(0);
    };
    stage.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    stage.onpointerdown = (event) => this.#onDown(event);
    stage.onpointermove = (event) => this.#onMove(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#onUp(event);
    stage.oncontextmenu = (event) => event.preventDefault();
    new ResizeObserver(() => this.draw()).observe($("frame"));
  }

  get keys() {
    const zoomIn = () => this.zoomBy(1.5);
    return { ArrowUp: () => this.step(1), ArrowDown: () => this.step(-1), "+": zoomIn, "=": zoomIn, "-": () => this.zoomBy(1 / 1.5), 0: () => this.zoomBy(0) };
  }

  // The brightness that is shown as black and as white. The study's own window runs from 0 to 1.
  get window() {
    const [level, width] = [Number($("level").value), 2 ** $("width").value];
    return [level - width / 2, level + width / 2];
  }

  // The share of the slice's side that is in view.
  get field() {
    return 1 / this.#zoom;
  }

  // Pixels of the screen for one pixel of the slice, across and down.
  get scale() {
    const [{ series }, frame] = [this.#shown, $("frame")];
    const width = this.#zoom * Math.min(frame.clientWidth, frame.clientHeight * series.aspect);
    return [width / series.width, width / series.aspect / series.height];
  }

  // Must have ended before `show` is given that picture.
  async decode(picture) {
    if (this.#decoded.has(picture)) return;
    const image = Object.assign(new Image(), { src: picture.url });
    await image.decode();
    const pen = new OffscreenCanvas(image.width, image.height).getContext("2d", { willReadFrequently: true });
    pen.drawImage(image, 0, 0);
    this.#decoded.set(picture, pen.getImageData(0, 0, image.width, image.height));
  }

  // `shown` is null, or has the `series`, the `slices` that there are, the one at `index`, and its `picture`.
  // Its `outlines` are SVG paths, and its `marks` lists of slices, both by the name of a colour.
  // `under(pen, opacity, scale)` and `over(pen, scale)` may draw more, in pixels of the slice.
  show(shown) {
    if (shown?.series.id !== this.#shown?.series.id) [this.#zoom, this.#centre] = [1, [0.5, 0.5]];
    [this.#shown, this.#wanted] = [shown, shown?.index];
    $("slice-row").hidden = !(shown?.series.count > 1);
    if (shown) {
      Object.assign($("slice"), { max: shown.slices.length - 1, value: shown.slices.indexOf(shown.index) });
      $("slice-name").textContent = $("slice").ariaValueText = `Slice ${shown.index} (0 to ${shown.series.count - 1})`;
      const pen = Object.assign($("marks"), { width: shown.slices.length }).getContext("2d");
      Object.entries(shown.marks).forEach(([colour, indices], row, rows) => {
        pen.fillStyle = colourOf(colour);
        for (const index of indices) pen.fillRect(shown.slices.indexOf(index), row, 1, 2 / rows.length);
      });
    }
    this.draw();
  }

  step(by) {
    if (!(this.#shown?.slices.length > 1)) return;
    this.#wanted = stepped(this.#shown.slices, this.#wanted, by);
    this.onSlice(this.#wanted);
  }

  // The place under the pointer `at` stays there.
  zoomBy(factor, at) {
    if (!this.#shown) return;
    const before = at && this.#place(at);
    this.#zoom = clamp(this.#zoom * factor, 1, Math.max(this.#shown.series.width, this.#shown.series.height, 64) / 16);
    this.#pan(at ? this.#place(at).map((value, axis) => value - before[axis]) : [0, 0]);
  }

  draw() {
    const [stage, frame] = [$("stage"), $("frame")];
    Object.assign(stage, { width: frame.clientWidth * devicePixelRatio, height: frame.clientHeight * devicePixelRatio });
    if (!this.#shown) return;
    const { series, picture, outlines, under, over } = this.#shown;
    const [pen, opacity, onScreen] = [stage.getContext("2d"), Number($("opacity").value), this.#transform()];
    const inSlice = new DOMMatrix().scale(devicePixelRatio).multiply(onScreen);
    pen.setTransform(inSlice);
    // Enlarged far, pixels stay squares, so that an outline's edge can be judged against them.
    Object.assign(pen, { imageSmoothingEnabled: this.#zoom === 1 || onScreen.a < 6, imageSmoothingQuality: "high" });
    pen.drawImage(this.#windowed(picture), 0, 0, series.width, series.height);
    under?.(pen, opacity, this.scale);
    pen.setTransform(new DOMMatrix().scale(devicePixelRatio));
    Object.assign(pen, { lineWidth: 2, lineCap: "square", globalAlpha: Math.min(2 * opacity, 1) });
    const stroke = (edges, colour) => {
      const path = new Path2D();
      path.addPath(new Path2D(edges), onScreen);
      pen.strokeStyle = colourOf(colour);
      pen.stroke(path);
    };
    for (const [colour, edges] of Object.entries(outlines)) if (edges) stroke(edges, colour);
    pen.globalAlpha = 1;
    Object.assign(pen, { fillStyle: colourOf("muted"), font: "14px system-ui, sans-serif", textAlign: "center" });
    [...series.sides].forEach((letter, at) => pen.fillText(letter, at ? frame.clientWidth - 10 : 10, frame.clientHeight / 2));
    pen.setTransform(inSlice);
    over?.(pen, this.scale);
    const [[black, white], [low, high]] = [this.window, series.limits];
    const rounded = (value) => Number(value.toPrecision(3));
    $("level-name").textContent = `Level ${rounded(low + ((black + white) / 2) * (high - low))}`;
    $("width-name").textContent = `Window ${rounded((white - black) * Math.abs(high - low))}`;
  }

  #windowed(picture) {
    const [black, white] = this.window;
    const painted = this.#painted;
    if (painted.picture === picture && painted.black === black && painted.white === white) return painted.canvas;
    const [{ data, width, height }, [low, high]] = [this.#decoded.get(picture), picture.span];
    const greys = Uint8ClampedArray.from({ length: picture.top + 1 }, (_, level) => (255 * (low + (level / picture.top) * (high - low) - black)) / (white - black));
    const shown = new Uint8ClampedArray(data.length).fill(255);
    for (let at = 0; at < data.length; at += 4) {
      if (picture.top > 255) shown[at] = shown[at + 1] = shown[at + 2] = greys[256 * data[at] + data[at + 1]];
      else for (let channel = at; channel < at + 3; channel++) shown[channel] = greys[data[channel]];
    }
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d").putImageData(new ImageData(shown, width), 0, 0);
    this.#painted = { picture, black, white, canvas };
    return canvas;
  }

  #transform() {
    const [{ series }, frame] = [this.#shown, $("frame")];
    const centred = new DOMMatrix().translate(frame.clientWidth / 2, frame.clientHeight / 2);
    return centred.scale(...this.scale).translate(-this.#centre[0] * series.width, -this.#centre[1] * series.height);
  }

  #place({ clientX, clientY }) {
    const { left, top } = $("stage").getBoundingClientRect();
    const { x, y } = this.#transform().inverse().transformPoint({ x: clientX - left, y: clientY - top });
    return [x, y];
  }

  // Moves the slice by that many of its pixels, as far as it still fills the frame.
  #pan(shift) {
    const [{ series }, frame] = [this.#shown, $("frame")];
    const [sides, room] = [[series.width, series.height], [frame.clientWidth, frame.clientHeight]];
    this.#centre = this.#centre.map((share, axis) => {
      const margin = Math.min(room[axis] / this.scale[axis] / sides[axis] / 2, 0.5);
      return clamp(share - shift[axis] / sides[axis], margin, 1 - margin);
    });
    this.draw();
  }

  // A trackpad's pinch comes as a wheel with Ctrl.
  #onWheel(event) {
    if (!this.#shown) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_STEP : 1);
    if (event.ctrlKey || event.metaKey || this.#shown.series.count < 2) {
      return this.zoomBy(2 ** clamp(-pixels / (event.ctrlKey ? 70 : 200), -0.5, 0.5), event);
    }
    this.#scrolled = pixels * this.#scrolled < 0 ? pixels : this.#scrolled + pixels;
    if (Math.abs(this.#scrolled) < WHEEL_STEP) return;
    this.#scrolled = 0;
    this.step(-Math.sign(pixels));
  }

  #onDown(event) {
    if (!this.#shown) return;
    $("stage").setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
    this.#dragging?.cancel(); // A second finger makes it a pinch.
    this.#dragging = this.#pointers.size === 1 && event.button === 0 ? this.tool : null;
    this.#dragging?.down(this.#place(event));
  }

  #onMove(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before || !this.#shown) return;
    this.#pointers.set(event.pointerId, event);
    if (this.#dragging) return this.#dragging.move(this.#place(event));
    const other = [...this.#pointers.values()].find((one) => one !== event);
    const apart = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
    if (other) this.zoomBy(apart(event) / apart(before), other);
    else this.#pan(this.#place(event).map((value, axis) => value - this.#place(before)[axis]));
  }

  #onUp(event) {
    this.#pointers.delete(event.pointerId);
    this.#dragging?.[event.type === "pointerup" ? "up" : "cancel"]();
    this.#dragging = null;
  }
}

const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// Rebuilt only when it has changed, so that a list keeps its scroll.
function fill(select, options, value) {
  const content = JSON.stringify(options);
  if (select.content !== content) select.replaceChildren(...options.map(([key, text]) => new Option(text, key)));
  select.content = content;
  select.value = value;
}

// A control keeps its own keys only if the user has tabbed to it, and not after a click.
function bindKeys(keys) {
  let tabbed = false;
  addEventListener("pointerdown", () => (tabbed = false), true);
  addEventListener("keydown", (event) => {
    tabbed ||= event.key === "Tab";
    const native = event.target.matches("[type=search]") || (tabbed && /^(Arrow|Enter)/.test(event.key) && event.target.matches("select, input, button, summary"));
    const undoing = (event.ctrlKey || event.metaKey) && event.key === "z";
    if (native || (!undoing && (event.ctrlKey || event.metaKey || event.altKey)) || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key](event);
  });
}

// The list of series and its search box. `names` gives each listed id's name, and Enter opens the best fit.
function bindList(names, list, open) {
  $("find").oninput = list;
  $("find").onkeydown = (event) => {
    if (event.key !== "Enter" || !$("series").length) return;
    event.stopPropagation();
    const ids = [...$("series").options].map((one) => one.value);
    open(ids.find((id) => names(id).toLowerCase() === sought()) ?? ids[0]);
    $("stage").focus();
  };
  $("series").onchange = () => open($("series").value);
  const narrow = matchMedia("(max-width: 60rem)");
  (narrow.onchange = () => ($("series").size = narrow.matches ? 1 : 12))();
}

const sought = () => $("find").value.trim().toLowerCase();
const neighbour = (id, by) => stepped([...$("series").options].map((one) => one.value), id, by);
