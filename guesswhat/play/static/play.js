// What is shown changes all at once, and only to what the server has sent. Its `place` is kept in the tab's history:
// the mode, the picture's number, the settings of Watch, and the game's id. So a reload, and Back, find the game again.
// The mode `boxes` comes before a game on a photo. Until there is a picture, the number is null.
import { $, $$ } from "./board.js";
import { draw, drawSettings } from "./page.js";
import { call, loadScene } from "./server.js";

let project, shown;
let pending = null; // the work that is waited for; `place` is where it leads, if that is known
let queued = []; // what was asked for meanwhile, and is done after it
let depth = history.state?.depth ?? 0; // of the history's entry that holds what is shown
let returned = null; // while the page itself steps through the history: what to call when it is there

// Later work takes the place of earlier work, whose reply is then dropped.
async function act(place, work, isNewEntry = false) {
  const mine = (pending = { place, isNewEntry });
  document.body.ariaBusy = "true";
  const { message = "", ...next } = await work().catch((error) => ({ message: error.message }));
  if (pending !== mine) return;
  const away = (history.state?.depth ?? depth) - depth;
  if (!next.place && shown && away) { // Back has failed, and the entry that it led to must stay as it is
    await new Promise((resolve) => { returned = resolve; history.go(-away); });
    if (pending !== mine) return;
  }
  if (next.place) {
    const isAsked = next.game?.turn > shown?.game?.turn && next.game.boards[0].dialogue.at(-1)?.[0] === $("#asking input").value;
    if (isAsked || next.place.id !== shown?.place.id) $("#asking").reset();
    shown = next;
  }
  if (shown) {
    const isPushed = Boolean(next.place && isNewEntry);
    depth = (history.state?.depth ?? depth + 1) + isPushed;
    history[isPushed ? "pushState" : "replaceState"]({ ...shown.place, depth }, "", `#${shown.place.number ?? ""}`);
    draw(project, shown, choose, changeBoxes);
  }
  $("#error").textContent = message || (shown?.scene?.fault ?? "");
  $("#retry").hidden = Boolean(shown);
  pending = null;
  document.body.ariaBusy = "false";
  for (const action of queued.splice(0)) action();
}

async function open(place) {
  const { number, target, methods, seeds, temperature } = place;
  if (number === null) return { place, scene: null, game: null };
  const scene = number === shown?.scene?.number ? shown.scene : await loadScene(number);
  const isToEdit = scene.photo && (scene.fault || place.isNewPicture || place.mode === "boxes");
  const mode = isToEdit ? "boxes" : place.mode === "boxes" ? "oracle" : place.mode;
  let [game, message] = [null, ""];
  if (place.id) {
    game = await call(`games/${place.id}`).catch((error) => { if (error.status !== 404) throw error; });
    if (!game) message = "The server no longer has that game, so this is a new one.";
  }
  if (!game && (mode === "oracle" || mode === "ask")) game = await call("games", { mode, scene: number });
  else if (!game && mode === "watch" && target !== null) game = await call("games", { mode, scene: number, target, methods, seeds, temperature });
  return { place: { ...place, mode, isNewPicture: false, id: game?.id }, scene, game, message };
}

// A game that is left gets an entry of its own, so that Back finds it. `changes` may be a function of the place.
function go(changes, isNewEntry = Boolean(pending?.isNewEntry || shown?.game)) {
  if (!shown) return;
  if (pending && !pending.place) return void queued.push(() => go(changes));
  const from = (pending ?? shown).place;
  const place = { ...from, id: undefined, ...(typeof changes === "function" ? changes(from) : changes) };
  drawSettings(project, place);
  act(place, () => open(place), isNewEntry);
}

// `turn` makes the server refuse a move on a game that has gone on meanwhile. A move whose reply was lost may have
// been made, so after any failure the game is fetched again.
function move(body) {
  if (pending) return;
  const { game, place } = shown;
  act(null, async () => {
    try {
      return { ...shown, game: await call(`games/${game.id}`, { ...body, turn: game.turn }) };
    } catch (error) {
      const now = await open(place).catch(() => { throw error; });
      const wasMade = !error.status && now.game.turn > game.turn;
      return { ...now, message: now.message || (wasMade ? "" : error.message) };
    }
  });
}

function undo(id) {
  if (pending) queued.push(() => undo(id));
  else if (shown.game?.id === id && shown.game.can_undo) move({ move: "undo" });
}

function choose(index) {
  const { mode, number } = shown.place;
  if (mode !== "watch") move({ move: "choose", object: index });
  else if (pending && !pending.place) queued.push(() => shown.place.mode === mode && shown.place.number === number && choose(index));
  else if (!pending || pending.place.number === number) go({ target: index });
}

// An upload and a change of the boxes each make a new scene.
function openNew(request, isNewEntry) {
  act(null, async () => open({ ...shown.place, number: (await request()).number, mode: "boxes", target: null, id: undefined }), isNewEntry);
}

function changeBoxes(objects) {
  if (!pending) openNew(() => call(`scenes/${shown.place.number}`, { objects }), false);
}

function otherScene() {
  const [count, now] = [project.scenes, shown?.place.number ?? 0];
  if (!count) return null;
  return now < count ? (now + 1 + Math.floor(Math.random() * (count - 1))) % count : Math.floor(Math.random() * count);
}

// Show what the address and the history's entry name.
function follow() {
  const [kept, address] = [history.state, location.hash.slice(1)];
  queued = [];
  act(null, async () => {
    project ??= await call("arena");
    let complaint = "";
    if (kept && `${kept.number ?? ""}` === address && kept.methods.every((name, side) => project.seeds[name]?.includes(kept.seeds[side]))) {
      const found = await open(kept).catch((error) => { if (error.status !== 404) throw error; });
      if (found) return found;
      complaint = "The server no longer has that photo.";
    }
    const isKnown = /^\d+$/.test(address) && Number(address) < project.scenes;
    const advice = project.scenes ? `Use #0 to #${project.scenes - 1}.` : "Upload a photo.";
    if (address && !isKnown && !complaint) {
      complaint = `There is no picture ${address}. ${advice}`;
      if (shown) throw new Error(complaint);
    }
    const methods = [0, 1].map((side) => project.methods[Math.min(side, project.methods.length - 1)]);
    const usual = { mode: "oracle", methods, seeds: methods.map((name) => project.seeds[name][0]), temperature: 0 };
    const place = { ...(shown?.place ?? usual), number: isKnown ? Number(address) : otherScene(), isNewPicture: true, target: null, id: undefined };
    const next = await open(place).catch((error) => { // one bad file in a folder must not shut the page
      if (shown || error.status !== 400) throw error;
      complaint = error.message;
      return open({ ...place, number: null });
    });
    return { ...next, message: complaint };
  });
}

for (const button of $$("[data-mode]")) {
  const { mode } = button.dataset;
  button.onclick = () => {
    if (mode !== shown?.place.mode) go({ mode, target: null }, true);
    else if (pending?.place && pending.place.mode !== mode) go(shown.place, false);
  };
}
for (const button of $$("[data-answer]")) button.onclick = () => move({ move: "answer", answer: button.dataset.answer });
$("#next").onclick = () => shown && go({ number: otherScene(), isNewPicture: true, target: null }, true);
$("#again").onclick = () => go({ target: null }, true);
$("#start").onclick = () => go({ mode: "oracle", target: null }, true);
$("#undo").onclick = () => undo(shown.game.id);
$("#save").onclick = () => shown.game.saved || move({ move: "save" });
$("#retry").onclick = follow;
$("#upload").onclick = () => $("#photo").click();
$("#photo").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (!file || !shown) return;
  openNew(() => {
    if (file.size > project.largest_photo) throw new Error(`${file.name} is too large: a photo may have ${project.largest_photo / 1e6} MB.`);
    return call(`photos?name=${encodeURIComponent(file.name)}`, file);
  }, true);
};
$("#temperature").oninput = ({ target }) => {
  target.classList.add("held");
  $("output").textContent = target.value;
};
$("#temperature").onchange = ({ target }) => {
  target.classList.remove("held");
  go({ temperature: target.valueAsNumber });
};
$$(".run").forEach((run, side) => {
  const [method, seed] = $$("select", run);
  method.onchange = ({ target: { value } }) =>
    go(({ methods, seeds }) => ({ methods: methods.with(side, value), seeds: seeds.with(side, project.seeds[value][0]) }));
  seed.onchange = ({ target: { value } }) =>
    go(({ methods, seeds }) => (project.seeds[methods[side]].includes(Number(value)) ? { seeds: seeds.with(side, Number(value)) } : {}));
});
$("#asking").onsubmit = (event) => {
  event.preventDefault();
  move({ move: "ask", question: $("#asking input").value });
};
document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would click again and again
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  $$("[data-key]").find((button) => button.dataset.key === event.key?.toLowerCase() && !button.closest("[hidden]"))?.click();
};
// The second click of a double click would land on a question that has not been read yet. Only Undo may be repeated.
let clicked = null;
addEventListener("click", (event) => {
  const [before, now] = [clicked, event.target.closest("button, .box")];
  if (event.detail < 2) clicked = now;
  if (event.detail < 2 || !now || (now === before && now.id === "undo")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
addEventListener("popstate", () => { // a change of the address fires it too
  (returned ?? follow)();
  returned = null;
});
addEventListener("pageshow", (event) => event.persisted && follow());
follow();
