// The explorer's own layers: a heat map and a candidate. They are drawn in pixels of the upright slice.
"use strict";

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

// `square` is the x, y, width and height over which the patches lie.
function drawHeat(pen, opacity, scale, { scores, grid, range: [low, high], colours }, [left, top, width, height]) {
  const cells = new ImageData(grid, grid);
  scores.forEach((score, patch) => {
    if (score !== null) cells.data.set([...colours[Math.round(255 * clamp((score - low) / (high - low || 1), 0, 1))], 255 * opacity], 4 * patch);
  });
  const small = new OffscreenCanvas(grid, grid);
  small.getContext("2d").putImageData(cells, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(small, left, top, width, height);
  const [least, most] = rangeOf(scores);
  if (!(most > least && opacity)) return;
  const hottest = scores.indexOf(most);
  const [across, down] = [width / grid, height / grid];
  pen.rect(left + (hottest % grid) * across, top + Math.floor(hottest / grid) * down, across, down);
  pen.scale(1 / scale[0], 1 / scale[1]); // So that all four sides are as thick.
  Object.assign(pen, { strokeStyle: "#ff00ff", lineWidth: 2 }).stroke();
}

function drawCandidate(pen, scale, candidate) {
  pen.translate(candidate.x, candidate.y);
  pen.scale(1 / scale[0], 1 / scale[1]);
  Object.assign(pen, { strokeStyle: colourOf("found"), lineWidth: 2 });
  for (const [x, y] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) pen.stroke(new Path2D(`M${18 * x} ${18 * y}l${14 * x} ${14 * y}`));
}
