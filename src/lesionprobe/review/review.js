// The review page. The server holds every step, so this holds only the view. Users' text goes into `textContent`.
"use strict";

const TOKEN = new URLSearchParams(location.search).get("token");
const POLL = 1000; // ms
const KEPT_PICTURES = 64;
const viewer = new Viewer((index) => showSlice(index).catch(report));
const tools = new Tools(viewer, (edit) => sendEdit(edit));
const pictures = new Map(); // Promises, by slice of the image that is shown.
const decided = []; // This tab's decisions, which it can take back.
let state = { series: [], matches: [] };
let current = null;
let slice = 0; // The one on the screen, which a tool draws on.
let outlined = true;
let turn = 0;
let pending = 0;
let chain = Promise.resolve();

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { ...options, headers: { "X-Token": TOKEN } }).catch(() => {
    throw new Error("The server does not answer. Start lesionprobe review again, and open the new address. Your work is saved.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

const askOf = (id, action, body = {}) => ask(`/series/${encodeURIComponent(id)}/${action}`, body);

function report(error) {
  Object.assign($("problem"), { textContent: error?.message ?? "", hidden: !error });
}

// One after another, so that quick strokes all count.
function inTurn(work) {
  pending++;
  document.body.ariaBusy = "true";
  chain = chain.then(async () => {
    report(null);
    try {
      await work();
    } catch (error) {
      if (error.status === 409) await askOf(current.id, "open").then(show, () => {});
      report(error);
    }
    document.body.ariaBusy = String(--pending > 0);
  });
  return chain;
}

// `answer` is a series with its outline, one that is refused, or empty if none is left.
async function show(answer) {
  const same = answer.id === current?.id;
  if (!same) {
    pictures.clear();
    outlined = true;
    if (answer.count && answer.count > 1 !== current?.count > 1) $("keep").checked = answer.count > 1;
  }
  if (answer.picture) pictures.set(answer.start, Promise.resolve(answer.picture));
  current = answer;
  history.replaceState(null, "", answer.id ? `#series=${answer.id}` : "#");
  if (answer.version) await showSlice(same ? slice : answer.start);
  else viewer.show(null);
  $("title").textContent = answer.name ?? "Every image is checked";
  $("status").textContent = [describe(answer), answer.note].filter(Boolean).join(" ");
  $("accept").disabled = $("clear").disabled = !Object.keys(answer.outline ?? {}).length;
  $("healthy").disabled = !answer.version;
  $("undo").disabled = !answer.edits && !decided.length;
  showState();
}

function describe({ id, version, outline, settled, edits, started_from: start }) {
  if (!id) return "lesionprobe run outline now delivers and measures them.";
  if (!version) return "";
  const empty = !Object.keys(outline).length;
  if (settled) return empty ? "It is checked, and healthy." : "It is checked.";
  if (edits) return "You have changed the outline, and not yet accepted it.";
  if (start === "proposal") return empty ? "The detector finds no lesion here." : "This is the detector's proposal.";
  return "There is no proposal yet. Outline any lesion, or mark the image as healthy.";
}

async function showSlice(index) {
  const [own, series] = [++turn, current];
  if (!series?.version) return;
  if (!pictures.has(index)) {
    if (pictures.size >= KEPT_PICTURES) pictures.delete(pictures.keys().next().value);
    pictures.set(index, ask(`/series/${series.id}/${index}`));
  }
  const picture = await pictures.get(index).catch((error) => {
    pictures.delete(index);
    throw error;
  });
  await viewer.decode(picture);
  if (own !== turn || series.id !== current.id) return;
  slice = index;
  const colour = current.settled ? "truth" : "found";
  viewer.show({
    series: current,
    slices: [...Array(current.count).keys()],
    index,
    picture,
    outlines: { [colour]: outlined && current.outline[index] },
    marks: { [colour]: Object.keys(current.outline).map(Number) },
    over: (pen, scale) => tools.draw(pen, scale),
  });
}

function showState() {
  const count = (status) => state.series.filter((one) => one.status === status).length;
  const sign = (one) => ({ checked: "✓", refused: "✗" })[one.status] ?? (one.confidence === null ? "·" : fixed(one.confidence));
  const listed = state.series.filter((one) => one.name.toLowerCase().includes(sought()));
  // A list that moved under the pointer would open another image than the one that was meant.
  if (pending || !$("series").matches(":hover") || !$("series").length) fill($("series"), listed.map((one) => [one.id, `${sign(one)}  ${one.name}`]), current?.id);
  const [checked, total, refused] = [count("checked"), count("checked") + count("unchecked"), count("refused") + state.unread];
  $("checked").textContent = `${checked} of ${total} checked`;
  Object.assign($("done"), { value: checked, max: total || 1 });
  $("matches").replaceChildren(...state.matches.map((dice) => {
    const bar = document.createElement("i");
    bar.style.setProperty("--dice", `${100 * dice}%`);
    return bar;
  }));
  const [mean, several] = [state.matches.reduce((sum, one) => sum + one, 0) / state.matches.length, state.matches.length > 1];
  $("matched").textContent = !state.matches.length ? ""
    : several ? `The last ${state.matches.length} proposals matched what you accepted with a mean Dice of ${fixed(mean)}, and at worst ${fixed(Math.min(...state.matches))}.`
    : `The last proposal matched what you accepted with a Dice of ${fixed(mean)}.`;
  $("working").textContent = [
    state.problem && `No new proposals: ${state.problem}`,
    state.read < state.series.length ? `${state.read} of ${state.series.length} images are read.` : !state.idle && state.learns && "The detector is learning.",
    state.learns === false && "For this anatomy, proposals come only from lesionprobe run outline.",
    refused && `${refused} ${refused > 1 ? "are" : "is"} refused, and lesionprobe run ingest says why.`,
  ].filter(Boolean).join(" ");
}

async function refresh() {
  state = await ask("/state");
  for (const name of ["box", "add", "remove"]) $(name).disabled = !state.refines;
  if ($(tools.name).disabled) tools.choose("paint");
  showState();
}

async function poll() {
  try {
    await refresh();
    const waiting = current?.started_from === "nothing" && !current.edits && !pending && !tools.drawing;
    if (waiting && state.series.find((one) => one.id === current.id).confidence !== null) visit(current.id);
  } catch (error) {
    report(error);
    if (error.status === 403) return;
  }
  setTimeout(poll, POLL);
}

const visit = (id) => inTurn(async () => {
  const answer = await (id ? askOf(id, "open") : ask("/next", {})).catch((error) => {
    if (error.status !== 404) throw error;
    return { id, name: "No such series", note: error.message };
  });
  await show(answer);
});

function sendEdit(edit) {
  const [id, index] = [current.id, slice];
  return inTurn(async () => {
    if (id !== current.id) return;
    outlined = true;
    await show(await askOf(id, "edit", { version: current.version, edit: { ...edit, slice: index } }));
  });
}

// Never while an answer is awaited, nor by a key that is held: nobody would have seen that outline.
function decide(action, event) {
  if (pending || tools.drawing || event.repeat || event.detail > 1 || $(action).disabled) return;
  inTurn(async () => {
    const { saved, version } = await askOf(current.id, action, { version: current.version });
    if (saved) decided.push({ id: current.id, version });
    const [answer] = await Promise.all([ask("/next", {}), refresh()]);
    await show(answer);
  });
}

const undo = () => inTurn(async () => {
  if (current?.edits) return show(await askOf(current.id, "undo", { version: current.version }));
  if (!decided.length) return;
  const { id, version } = decided.pop();
  const answer = await askOf(id, "take_back", { version });
  await refresh();
  await show(answer);
});

const clear = () => $("clear").disabled || sendEdit({ tool: "clear", points: [] });
const linked = () => new URLSearchParams(location.hash.slice(1)).get("series");

$("accept").onclick = (event) => decide("accept", event);
$("healthy").onclick = (event) => decide("healthy", event);
$("undo").onclick = undo;
$("clear").onclick = clear;
bindList((id) => state.series.find((one) => one.id === id).name, showState, visit);
bindKeys({
  ...viewer.keys,
  ...Object.fromEntries(Object.entries({ b: "box", a: "add", r: "remove", p: "paint", e: "erase", m: "move" }).map(([key, name]) => [key, () => tools.choose(name)])),
  Enter: (event) => decide("accept", event),
  n: (event) => decide("healthy", event),
  z: (event) => event.repeat || undo(),
  c: clear,
  j: () => $("series").length && visit(neighbour(current?.id, 1)),
  k: () => $("series").length && visit(neighbour(current?.id, -1)),
  d: () => {
    outlined = !outlined;
    showSlice(slice).catch(report);
  },
});
addEventListener("hashchange", () => visit(linked()));
inTurn(refresh).then(poll);
visit(linked());
