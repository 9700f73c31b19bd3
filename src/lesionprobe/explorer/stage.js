// Draws one slice with its layers. Places are in pixels of the upright slice.
"use strict";

const HEAT_OPACITY = 0.5;

// The levels (patches) of one map of a slice, or null if the slice was not scored. Level 0 is no score.
function levelsOf(slice, backboneNumber, mapNumber, patches) {
  const packed = slice.scores[backboneNumber];
  if (!packed) return null;
  const bytes = atob(packed);
  return Array.from({ length: patches }, (_, patch) => {
    const at = 2 * (mapNumber * patches + patch);
    return bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1);
  });
}

// The scores of the patches, with null for padding.
function scoresOf(levels, [low, high]) {
  return levels.map((level) => (level ? low + ((level - 1) / 65534) * (high - low) : null));
}

function rangeOf(scores) {
  const given = scores.filter((score) => score !== null);
  return [given.reduce((a, b) => Math.min(a, b), Infinity), given.reduce((a, b) => Math.max(a, b), -Infinity)];
}

// `heat` is null, or has the scores, the grid, the range of the colours and the colours.
function drawStage(canvas, series, picture, { heat, truth, found, candidate }) {
  const frame = canvas.parentElement;
  const width = Math.floor(Math.min(frame.clientWidth, frame.clientHeight * series.aspect));
  const height = Math.round(width / series.aspect);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [across, down] = [width / series.width, height / series.height];
  const style = getComputedStyle(canvas);
  pen.drawImage(picture, 0, 0, width, height);
  if (heat) drawHeat(pen, heat, series.square.map((value, at) => value * (at % 2 ? down : across)));
  Object.assign(pen, { lineWidth: 2, lineCap: "square" });
  for (const [edges, colour] of [[found, "--found"], [truth, "--truth"]]) {
    if (!edges) continue;
    const path = new Path2D();
    path.addPath(new Path2D(edges), new DOMMatrix().scale(across, down));
    pen.strokeStyle = style.getPropertyValue(colour);
    pen.stroke(path);
  }
  if (candidate) {
    pen.strokeStyle = style.getPropertyValue("--found");
    for (const [x, y] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      const [left, top] = [candidate.x * across, candidate.y * down];
      pen.stroke(new Path2D(`M${left + 18 * x} ${top + 18 * y}l${14 * x} ${14 * y}`));
    }
  }
  Object.assign(pen, { fillStyle: "#b4b9c0", font: "14px system-ui, sans-serif", textAlign: "center" });
  [...series.sides].forEach((letter, at) => pen.fillText(letter, at ? width - 10 : 10, height / 2));
}

function drawHeat(pen, { scores, grid, range: [low, high], colours }, [left, top, width, height]) {
  const cells = new ImageData(grid, grid);
  scores.forEach((score, patch) => {
    if (score === null) return;
    const share = Math.min(Math.max((score - low) / (high - low || 1), 0), 1);
    cells.data.set([...colours[Math.round(255 * share)], 255 * HEAT_OPACITY], 4 * patch);
  });
  const small = Object.assign(document.createElement("canvas"), { width: grid, height: grid });
  small.getContext("2d").putImageData(cells, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(small, left, top, width, height);
  const [least, most] = rangeOf(scores);
  if (!(most > least)) return;
  const hottest = scores.indexOf(most);
  const [across, down] = [width / grid, height / grid];
  Object.assign(pen, { strokeStyle: "#ff00ff", lineWidth: 2 });
  pen.strokeRect(left + (hottest % grid) * across, top + Math.floor(hottest / grid) * down, across, down);
}
