// The view, its link and its controls. Users' text only ever goes into `textContent`.
"use strict";

const SWITCHES = { h: "heat", t: "truth", d: "found" };
const CHOICES = ["backbone", "scorer", "region", "scale", "sort"];
const KEPT_SERIES = 8;
const loaded = new Map();
const waiting = new Map();
const lastOf = new Map(); // Each backbone's scorer and block.
const viewer = new Viewer((slice) => ready() && change({ slice }));
let index;
let view = {};
let shown = null; // The series and the slices of the view that is drawn.
let drawing = 0;
let linking;

// The scripts under data/ call these.
const received = {
  index(data) {
    index = data;
    start();
  },
  series(data) {
    waiting.get(data.id)?.(data);
  },
};

function load(id) {
  if (!loaded.has(id)) {
    if (loaded.size >= KEPT_SERIES) loaded.delete(loaded.keys().next().value);
    loaded.set(id, new Promise((resolve) => {
      waiting.set(id, resolve);
      const script = Object.assign(document.createElement("script"), { src: `data/${id}.js` });
      script.onload = script.onerror = () => {
        resolve(null); // Unless the script has answered.
        waiting.delete(id);
        script.remove();
      };
      document.head.append(script);
    }));
  }
  return loaded.get(id);
}

const words = (name) => name.replaceAll("_", " ");
const among = (value, known) => (known.includes(value) ? value : known[0]);
const nearest = (value, known) => known.reduce((best, one) => (Math.abs(one - value) < Math.abs(best - value) ? one : best));
const backbone = () => index.backbones.find((one) => one.name === view.backbone);
const maps = () => backbone()?.maps.filter((one) => one.scorer === view.scorer) ?? [];
const map = () => maps().find((one) => one.block === view.block);
const best = () => backbone()?.best.find((one) => one.scorer === view.scorer && one.region === view.region);
const entry = () => index.series.find((one) => one.id === view.series);

function sorts() {
  return [
    ["name", "by name"],
    ...(index.backbones.length ? [["auroc", "lowest AUROC first"]] : []),
    ...(index.series.some((one) => one.dice !== null) ? [["dice", "lowest Dice first"]] : []),
  ];
}

// Takes the nearest view that exists, since a link may be typed, or be of an earlier run. But never another patient.
function settle() {
  view.series ||= index.series[0].id;
  view.sort = among(view.sort, sorts().map(([value]) => value));
  for (const name of Object.values(SWITCHES)) view[name] = view[name] !== false;
  if (!index.backbones.length) return;
  view.backbone = among(view.backbone, index.backbones.map((one) => one.name));
  view.scorer = among(view.scorer, backbone().maps.map((one) => one.scorer));
  view.region = among(view.region, index.regions);
  view.scale = among(view.scale, ["slice", "cohort"]);
  const blocks = maps().map((one) => one.block);
  view.block = nearest(view.block || (best()?.block ?? blocks.at(-1)), blocks);
}

function readLink() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  view = Object.fromEntries(["series", ...CHOICES].map((name) => [name, given[name]]));
  for (const name of ["slice", "block", "candidate"]) view[name] = /^\d+$/.test(given[name]) ? Number(given[name]) : undefined;
  for (const name of Object.values(SWITCHES)) view[name] = given[name] !== "false";
  show();
}

function writeLink() {
  const link = `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== undefined))}`;
  // Browsers refuse an address that changes as fast as a wheel turns.
  clearTimeout(linking);
  linking = setTimeout(() => history.replaceState(null, "", link), 150);
}

function change(changes) {
  if (changes.series && changes.series !== view.series) Object.assign(view, { slice: undefined, candidate: undefined });
  lastOf.set(view.backbone, { scorer: view.scorer, block: view.block });
  Object.assign(view, lastOf.get(changes.backbone), changes);
  return show();
}

function nameOf(one) {
  const own = index.series.filter((other) => other.patient === one.patient);
  const which = own.length > 1 ? ` (${own.indexOf(one) + 1}${one.modality ? `, ${one.modality}` : ""})` : "";
  return index.patients[one.patient] + which;
}

function showList() {
  const aurocs = map()?.patients[view.region];
  const measure = { auroc: (one) => aurocs?.[one.patient] ?? null, dice: (one) => one.dice }[view.sort] ?? (() => null);
  const listed = index.series.filter((one) => one.name.toLowerCase().includes(sought()));
  listed.sort((a, b) => (measure(a) ?? 2) - (measure(b) ?? 2));
  const label = (one) => (measure(one) === null ? one.name : `${fixed(measure(one))}  ${one.name}`);
  fill($("series"), listed.map((one) => [one.id, label(one)]), view.series);
  fill($("sort"), sorts(), view.sort);
  const missing = index.total - index.series.length;
  $("listed").textContent = `${listed.length} of ${index.total} series.${missing ? ` ${missing} did not fit into explorer.max_mb.` : ""}`;
}

function showScores() {
  const [own, blocks] = [backbone(), maps()];
  const name = (one) => (one.name === "none" ? "no model (controls)" : one.name);
  fill($("backbone"), index.backbones.map((one) => [one.name, name(one)]), view.backbone);
  fill($("scorer"), [...new Set(own.maps.map((one) => one.scorer))].map((one) => [one, words(one)]), view.scorer);
  fill($("region"), index.regions.map((one) => [one, one === "all" ? "all patches" : `the ${words(one)}`]), view.region);
  $("scale").value = view.scale;
  const at = blocks.indexOf(map());
  Object.assign($("block"), { max: blocks.length - 1, value: at, disabled: blocks.length < 2 });
  const text = view.block ? `Block ${view.block}${view.block === best()?.block ? " (best)" : ""}` : "No blocks";
  $("block-name").textContent = $("block").ariaValueText = text;
  const points = blocks.map((one) => ({
    block: one.block,
    cohort: one.auroc[view.region] ?? [],
    patient: one.patients[view.region]?.[entry()?.patient] ?? null,
  }));
  drawCurve($("curve"), points, at, { auroc: best()?.control_auroc });
  const [auroc, low, high] = points[at].cohort;
  $("auroc").textContent = [
    !Number.isFinite(auroc) ? "No AUROC can be computed here."
      : `The cohort's AUROC is ${fixed(auroc)}${low === null ? "" : ` (95% interval ${fixed(low)} to ${fixed(high)})`}.`,
    points[at].patient === null ? "" : `This patient's is ${fixed(points[at].patient)}.`,
    Number.isFinite(best()?.control_auroc) ? `The best control, ${words(best().control)}, has ${fixed(best().control_auroc)}.` : "",
  ].join(" ");
}

function heatOf(slice) {
  const own = backbone();
  const levels = own && levelsOf(slice, index.backbones.indexOf(own), own.maps.indexOf(map()), own.grid ** 2);
  if (!levels?.some(Boolean)) return null;
  const scores = scoresOf(levels, map().span);
  return { scores, grid: own.grid, range: view.scale === "slice" ? rangeOf(scores) : map().colours, colours: index.colours };
}

function remarks(series, slice, heat) {
  const own = entry();
  const scored = shown.scored.length;
  return [
    backbone() && !heat && (scored ? `The study scored ${scored} other slice${scored > 1 ? "s" : ""} of this series: press s.` : "The study scored no slice of this series."),
    !own.labelled ? "This series has no mask." : !slice.truth && "No lesion is marked here.",
    index.detector && slice.found === undefined && "The detector has not read this series.",
    own.dice !== null && `The detector's outline of this series has a Dice of ${fixed(own.dice)}.`,
    series.count > 1 && slice.dice !== undefined && `On this slice it is ${fixed(slice.dice)}.`,
    slice.picture.clipped && "This slice was stored for the study's own window only, to save room.",
    shown.slices.length < series.count && `${series.count - shown.slices.length} slices did not fit into explorer.max_mb.`,
  ].filter(Boolean).join(" ");
}

async function show() {
  const turn = ++drawing;
  document.body.ariaBusy = "true";
  clearTimeout(linking);
  settle();
  showList();
  if (backbone()) showScores();
  for (const name of Object.values(SWITCHES)) $(name).checked = view[name];
  const series = entry() && (await load(view.series));
  if (turn !== drawing) return;
  if (!series) {
    shown = null;
    viewer.show(null);
    $("title").textContent = entry()?.name ?? "No such series";
    $("status").textContent = entry() ? `The file data/${view.series}.js is missing or damaged. Run the target explorer again.`
      : "This link is of a series that the explorer does not hold. Choose one from the list.";
  } else {
    const slices = Object.keys(series.slices).map(Number);
    shown = { series, slices, scored: slices.filter((one) => series.slices[one].scores.some(Boolean)) };
    view.slice = nearest(view.slice ?? series.start, slices);
    await viewer.decode(series.slices[view.slice].picture);
    if (turn !== drawing) return;
    showSlice(series, series.slices[view.slice]);
  }
  writeLink();
  document.body.ariaBusy = "false";
}

function showSlice(series, slice) {
  const heat = heatOf(slice);
  const candidate = series.candidates.find((one) => one.rank === view.candidate && one.slice === view.slice);
  $("title").textContent = entry().name;
  $("status").textContent = remarks(series, slice, heat);
  ["low", "high"].forEach((id, at) => ($(id).textContent = heat ? heat.range[at].toPrecision(3) : ""));
  const options = candidates().map((one) => [one.rank, `${one.rank}: score ${fixed(one.score)}${series.count > 1 ? `, slice ${one.slice}` : ""}${one.passes ? ", passes" : ""}`]);
  fill($("candidate"), [["", options.length ? "choose" : "none"], ...options], candidate?.rank ?? "");
  const having = (name) => shown.slices.filter((at) => series.slices[at][name]);
  viewer.show({
    series,
    slices: shown.slices,
    index: view.slice,
    picture: slice.picture,
    outlines: { found: view.found && slice.found, truth: view.truth && slice.truth },
    marks: { truth: having("truth"), found: having("found") },
    under: view.heat && heat ? (pen, opacity, scale) => drawHeat(pen, opacity, scale, heat, series.square) : null,
    over: view.found && candidate ? (pen, scale) => drawCandidate(pen, scale, candidate) : null,
  });
}

const candidates = () => shown?.series.candidates.filter((one) => shown.slices.includes(one.slice)) ?? [];
const following = (known, value) => known.find((one) => one > (value ?? -1)) ?? known[0];
const ready = () => shown?.series.id === view.series;
const stepBlock = (by) => backbone() && change({ block: stepped(maps().map((one) => one.block), view.block, by) });
const stepSeries = (by) => $("series").length && change({ series: neighbour(view.series, by) });

function goToCandidate(rank) {
  const candidate = candidates().find((one) => one.rank === rank);
  return ready() && change(candidate ? { candidate: rank, slice: candidate.slice, found: true } : { candidate: undefined });
}

const KEYS = {
  ...viewer.keys,
  ArrowRight: () => stepBlock(1),
  ArrowLeft: () => stepBlock(-1),
  j: () => stepSeries(1),
  k: () => stepSeries(-1),
  s: () => ready() && shown.scored.length && change({ slice: following(shown.scored, view.slice) }),
  c: () => goToCandidate(following(candidates().map((one) => one.rank), view.candidate)),
  ...Object.fromEntries(Object.entries(SWITCHES).map(([key, name]) => [key, () => change({ [name]: !view[name] })])),
};

function start() {
  $("cohort").textContent = `Cohort: ${index.cohort}`;
  for (const one of index.series) one.name = nameOf(one);
  const order = new Intl.Collator(undefined, { numeric: true });
  index.series.sort((a, b) => order.compare(a.name, b.name));
  for (const element of document.querySelectorAll(".depth")) element.hidden = !index.backbones.length;
  for (const element of document.querySelectorAll(".detector")) element.hidden = !index.detector;
  $("colours").getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(index.colours.flatMap((one) => [...one, 255])), 256), 0, 0);
  for (const name of CHOICES) $(name).onchange = () => change({ [name]: $(name).value });
  for (const name of Object.values(SWITCHES)) $(name).onchange = () => change({ [name]: $(name).checked });
  bindList((id) => index.series.find((one) => one.id === id).name, showList, (series) => change({ series }));
  $("block").oninput = () => change({ block: maps()[$("block").value].block });
  $("curve").onclick = (event) => change({ block: maps()[blockUnder($("curve"), event, maps().length)].block });
  $("candidate").onchange = () => goToCandidate(Number($("candidate").value));
  bindKeys(KEYS);
  addEventListener("hashchange", readLink);
  readLink();
}
