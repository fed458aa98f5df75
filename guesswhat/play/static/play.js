// What is shown changes all at once, and only to what the server has sent. Its `place` is kept in the tab's history:
// the mode, the picture's number, the settings of Watch, and the game's id. So a reload, and Back, find the game again.
import { $, $$ } from "./board.js";
import { draw } from "./page.js";
import { call, loadScene } from "./server.js";

let project, shown;
let pending = null; // the work that is waited for; `place` is where it leads, and a move has none

// Later work takes the place of earlier work, whose reply is then dropped.
async function act(place, work, isNewEntry = false) {
  const mine = (pending = { place });
  document.body.ariaBusy = "true";
  const { message = "", ...next } = await work().catch((error) => ({ message: error.message }));
  if (pending !== mine) return;
  if (next.place) {
    const isAsked = next.game?.turn > shown?.game?.turn && next.game.boards[0].dialogue.at(-1)?.[0] === $("#asking input").value;
    if (isAsked || next.place.id !== shown?.place.id) $("#asking").reset();
    shown = next;
  }
  if (shown) {
    history[next.place && isNewEntry ? "pushState" : "replaceState"](shown.place, "", `#${shown.place.number}`);
    draw(project, shown, choose);
  }
  $("#error").textContent = message;
  $("#retry").hidden = Boolean(shown);
  pending = null;
  document.body.ariaBusy = "false";
}

async function open(place) {
  const { mode, number, target, methods, seeds, temperature } = place;
  const scene = number === shown?.scene.number ? shown.scene : await loadScene(number);
  let [game, message] = [null, ""];
  if (place.id) {
    game = await call(`games/${place.id}`).catch((error) => { if (error.status !== 404) throw error; });
    if (!game) message = "The server no longer has that game, so this is a new one.";
  }
  if (!game && mode !== "watch") game = await call("games", { mode, scene: number });
  else if (!game && target !== null) game = await call("games", { mode, scene: number, target, methods, seeds, temperature });
  return { place: { ...place, id: game?.id }, scene, game, message };
}

function go(changes, isNewEntry = false) {
  if (!shown || (pending && !pending.place)) return;
  const place = { ...(pending ?? shown).place, id: undefined, ...changes };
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

function choose(index) {
  if (shown.place.mode !== "watch") move({ move: "choose", object: index });
  else if (!pending || pending.place?.number === shown.place.number) go({ target: index });
}

function otherScene() {
  const [count, now] = [project.scenes, shown?.place.number ?? 0];
  return (now + 1 + Math.floor(Math.random() * (count - 1))) % count;
}

// Show what the address and the history's entry name.
function follow() {
  const [kept, address] = [history.state, location.hash.slice(1)];
  act(null, async () => {
    project ??= await call("arena");
    const isKnown = /^\d+$/.test(address) && Number(address) < project.scenes;
    const complaint = address && !isKnown ? `There is no picture ${address}. Use #0 to #${project.scenes - 1}.` : "";
    if (complaint && shown) throw new Error(complaint);
    const number = isKnown ? Number(address) : otherScene();
    if (kept?.number === number && kept.methods.every((name, side) => project.seeds[name]?.includes(kept.seeds[side]))) return open(kept);
    const methods = [0, 1].map((side) => project.methods[Math.min(side, project.methods.length - 1)]);
    const usual = { mode: "oracle", methods, seeds: methods.map((name) => project.seeds[name][0]), temperature: 0 };
    const next = await open({ ...(shown?.place ?? usual), number, target: null, id: undefined });
    return { ...next, message: complaint };
  });
}

for (const button of $$("[data-mode]")) {
  const { mode } = button.dataset;
  button.onclick = () => {
    if (mode !== shown?.place.mode) go({ mode, target: null }, true);
    else if (pending?.place && pending.place.mode !== mode) go(shown.place);
  };
}
for (const button of $$("[data-answer]")) button.onclick = () => move({ move: "answer", answer: button.dataset.answer });
$("#next").onclick = () => shown && go({ number: otherScene(), target: null }, true);
$("#undo").onclick = () => move({ move: "undo" });
$("#save").onclick = () => shown.game.saved || move({ move: "save" });
$("#retry").onclick = follow;
$("#temperature").oninput = (event) => { $("output").textContent = event.target.value; };
$("#watching").onchange = () => {
  const runs = $$(".run").map((run) => $$("select", run).map((select) => select.value));
  const seeds = runs.map(([name, seed], side) => (name === shown.place.methods[side] ? Number(seed) : project.seeds[name][0]));
  go({ methods: runs.map(([name]) => name), seeds, temperature: $("#temperature").valueAsNumber });
};
$("#asking").onsubmit = (event) => {
  event.preventDefault();
  move({ move: "ask", question: $("#asking input").value });
};
document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would click again and again
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  $$("[data-key]").find((button) => button.dataset.key === event.key?.toLowerCase() && !button.closest("[hidden]"))?.click();
};
// The second click of a double click would land on a question that has not been read yet.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, .box")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
addEventListener("popstate", follow); // a change of the address fires it too
addEventListener("pageshow", (event) => event.persisted && follow());
follow();
