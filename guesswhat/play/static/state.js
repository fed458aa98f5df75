// What the page shows, and every way to change it. play.js calls the exported functions, and page.js draws the result.
//
// `arena` is the server's reply to /api/arena: its methods and their seeds, its number of scenes, and so on.
// `shown` is { place, scene, game }. It changes all at once, and only to what the server has sent.
//   `scene` is a picture with its objects, and `game` is the server's view of a game. Either may be null.
//   `place` is all that is needed to load those two again. It is kept in the tab's history, so that a reload, and Back,
//   find the game again. It has:
//     mode          "oracle", "watch" or "ask"; or "boxes", in which a photo's objects are corrected before a game
//     number        the scene's number, or null until there is a picture
//     id            the game's id, or undefined if a new game is to be started
//     isNewPicture  true while another picture is being loaded, so that a photo opens in the mode "boxes"
//     target, methods, seeds, temperature    the settings of the mode "watch"
import { $ } from "./dom.js";
import { draw, drawWatchSettings } from "./page.js";
import { call, loadScene, unlessGone } from "./server.js";

export let arena;
export let shown;

// The update that waits for the server, as { place, isNewEntry, earlierErrors }. Its `place` is null if not yet known.
let pending = null;
let queued = []; // a function for each thing that the person did meanwhile, to be called when that update has ended
let depth = history.state?.depth ?? 0; // the position in the tab's history of the entry that holds what is shown
let onReturn = null; // while the page itself steps through the history: the function to call when it has arrived

// What the person can do.

// Go to another place, with a new game. `changes` has the fields of the place that differ, or is a function that
// returns them, given the place. By default, a game that is left keeps its entry in the history, so that Back finds it.
export function go(changes, isNewEntry = Boolean(pending?.isNewEntry || shown?.game)) {
  if (!shown) return;
  if (pending && !pending.place) {
    queued.push(() => go(changes));
    return;
  }
  const from = (pending ?? shown).place;
  const changed = typeof changes === "function" ? changes(from) : changes;
  const place = { ...from, id: undefined, ...changed };
  drawWatchSettings(arena, place);
  update(() => load(place), { place, isNewEntry });
}

// Start a game in another mode, on the same picture.
export function switchMode(mode) {
  if (mode !== shown?.place.mode) {
    go({ mode, target: null }, true);
  } else if (pending?.place && pending.place.mode !== mode) {
    go(shown.place, false); // the person takes back a switch that is still on its way, and keeps the game
  }
}

export function nextPicture() {
  if (shown) go({ number: randomOtherScene(), isNewPicture: true, target: null }, true);
}

// Send a move, such as { move: "answer", answer: "Yes" }. `onFailure` is called if the move was not made.
export function move(body, onFailure = () => {}) {
  if (pending) return;
  const { game, place } = shown;
  update(async () => {
    try {
      // `turn` makes the server refuse the move if the game has gone on meanwhile.
      const after = await call(`games/${game.id}`, { ...body, turn: game.turn });
      return { ...shown, game: after };
    } catch (error) {
      // A move whose reply was lost may have been made, so the game is fetched again.
      const now = await load(place).catch(() => null);
      const wasMade = !error.status && now !== null && now.game.turn > game.turn;
      if (!wasMade) onFailure();
      if (!now) throw error;
      const message = wasMade ? "" : error.message;
      return { ...now, message: now.message || message };
    }
  });
}

// Send a typed question. If a reply is still pending, the question is sent after that reply.
export function ask(gameId, question) {
  if (pending) queued.push(() => ask(gameId, question));
  else if (shown.game?.id === gameId) move({ move: "ask", question }, () => giveBack(question));
}

// Put a question that was not asked back into the text box, unless the person has begun another one there.
// The text is selected, so that typing replaces it and is not joined to it.
function giveBack(question) {
  const input = $("#asking input");
  if (input.value) return;
  input.value = question;
  input.select();
}

// Take back the last answer. Like a question, an undo waits for any pending reply, so that every quick click counts.
export function undo(gameId) {
  if (pending) queued.push(() => undo(gameId));
  else if (shown.game?.id === gameId && shown.game.can_undo) move({ move: "undo" });
}

// Send a photo to the server, and show the objects that are detected in it.
export function upload(file) {
  openNewScene(true, () => {
    if (file.size > arena.largest_photo) {
      throw new Error(`${file.name} is too large: a photo may have ${arena.largest_photo / 1e6} MB at most.`);
    }
    return call(`photos?name=${encodeURIComponent(file.name)}`, file);
  });
}

// Replace the objects of the photo that is shown.
function changeObjects(objects) {
  if (!pending) openNewScene(false, () => call(`scenes/${shown.place.number}`, { objects }));
}

// Show a photo's boxes, once `request` has made the scene. An upload and a change of the boxes each make a new scene.
function openNewScene(isNewEntry, request) {
  update(async () => {
    const from = shown.place;
    const { number } = await request();
    return load({ ...from, number, mode: "boxes", target: null, id: undefined });
  }, { isNewEntry });
}

// A click on an object picks the target in the mode "watch", and otherwise ends the game.
function choose(index) {
  const { mode, number } = shown.place;
  if (mode !== "watch") {
    move({ move: "choose", object: index });
  } else if (pending && !pending.place) {
    queued.push(() => {
      if (shown.place.mode === mode && shown.place.number === number) choose(index);
    });
  } else if (!pending || pending.place.number === number) {
    go({ target: index });
  }
}

// The tab's history.

// Respond to Back, Forward or an edited address, unless `update` itself has stepped through the history.
export function onHistoryStep() {
  if (onReturn) onReturn();
  else followAddress();
  onReturn = null;
}

// Show what the history's entry holds, or else a new game on the picture that the address names, as in /#12.
export function followAddress() {
  const entry = history.state;
  const address = location.hash.slice(1);
  queued = [];
  update(async () => {
    arena ??= await call("arena");
    const restored = canRestore(entry, address) ? await unlessGone(load(entry)) : null;
    return restored ?? loadAddress(address);
  });
}

// Tell whether a history entry still applies. The address may have been edited, or the server may have other runs now.
function canRestore(entry, address) {
  if (!entry || `${entry.number ?? ""}` !== address) return false;
  return entry.methods.every((method, side) => arena.seeds[method]?.includes(entry.seeds[side]));
}

// Load a new game on the picture that the address names. If it names none, take a random picture.
async function loadAddress(address) {
  if (!address) return loadPicture(randomOtherScene());
  // Only the server knows the numbers of the uploads, so it is asked about every number.
  const named = /^\d+$/.test(address) ? await unlessGone(loadPicture(Number(address))) : null;
  if (named) return named;

  const advice = arena.scenes ? `Use #0 to #${arena.scenes - 1}, or upload a photo.` : "Upload a photo.";
  const message = `There is no picture ${address}. If it was an upload, the server no longer has it. ${advice}`;
  if (shown) throw new Error(message); // the game that is shown stays
  return { ...(await loadPicture(randomOtherScene())), message };
}

// Load a new game on the scene with this number, in the present mode.
async function loadPicture(number) {
  const place = { ...(shown?.place ?? defaultPlace()), number, isNewPicture: true, target: null, id: undefined };
  try {
    return await load(place);
  } catch (error) {
    if (shown || error.status !== 400) throw error;
    // One bad file in a folder of photos must not make the page unusable, so the page opens without a picture.
    return { ...(await load({ ...place, number: null })), message: error.message };
  }
}

// Return the settings with which the page first opens.
function defaultPlace() {
  const methods = [arena.methods[0], arena.methods[1] ?? arena.methods[0]];
  const seeds = methods.map((method) => arena.seeds[method][0]);
  return { mode: "oracle", methods, seeds, temperature: 0 };
}

// Return the number of a random scene, other than the one shown if there is a choice; or null if there is no scene.
function randomOtherScene() {
  const count = arena.scenes;
  if (!count) return null;
  const current = shown?.place.number ?? 0;
  const isUpload = current >= count;
  if (isUpload) return Math.floor(Math.random() * count);
  const step = 1 + Math.floor(Math.random() * (count - 1));
  return (current + step) % count;
}

// Loading and showing.

// Return { place, scene, game, message } for a place. A game is started if the place has none.
async function load(place) {
  if (place.number === null) return { place, scene: null, game: null };
  const scene = place.number === shown?.scene?.number ? shown.scene : await loadScene(place.number);

  let { mode } = place;
  if (scene.photo && (scene.fault || place.isNewPicture)) mode = "boxes";
  if (!scene.photo && mode === "boxes") mode = "oracle"; // a test picture's objects cannot be changed

  let game = null;
  let message = "";
  if (place.id) {
    game = await unlessGone(call(`games/${place.id}`));
    if (!game) message = "The server no longer has that game, so this is a new one.";
  }
  game ??= await startGame(mode, place);
  return { place: { ...place, mode, isNewPicture: false, id: game?.id }, scene, game, message };
}

// Return a new game, or null while the person has yet to correct the boxes or to pick a target.
async function startGame(mode, { number, target, methods, seeds, temperature }) {
  if (mode === "oracle" || mode === "ask") return call("games", { mode, scene: number });
  if (mode === "watch" && target !== null) return call("games", { mode, scene: number, target, methods, seeds, temperature });
  return null;
}

// Wait for `work`, which returns what `load` does, and show its result. If it fails, show only its error.
// A later update takes the place of an earlier one, whose result is then dropped.
async function update(work, { place = null, isNewEntry = false } = {}) {
  const thisUpdate = { place, isNewEntry, earlierErrors: [] };
  pending = thisUpdate;
  document.body.ariaBusy = "true";
  const { message = "", ...next } = await work().catch((error) => ({ message: error.message }));
  if (pending !== thisUpdate) return;

  const hasSucceeded = Boolean(next.place);
  const stepsAway = (history.state?.depth ?? depth) - depth;
  if (!hasSucceeded && shown && stepsAway !== 0) {
    // Back or Forward has failed. Return from the entry that it led to, so that that entry is not overwritten.
    await new Promise((resolve) => {
      onReturn = resolve;
      history.go(-stepsAway);
    });
    if (pending !== thisUpdate) return;
  }

  if (hasSucceeded) {
    const isAnotherGame = next.place.id !== shown?.place.id;
    if (isAnotherGame) $("#asking").reset();
    shown = next;
  }
  if (shown) {
    writeHistory(hasSucceeded && isNewEntry);
    draw(arena, shown, choose, changeObjects);
  }
  const errors = [...new Set([...thisUpdate.earlierErrors, message])].filter(Boolean);
  $("#error").textContent = errors.join(" ") || (shown?.scene?.fault ?? "");
  $("#retry").hidden = Boolean(shown);

  pending = null;
  document.body.ariaBusy = "false";
  const actions = queued;
  queued = [];
  for (const action of actions) action();
  // If a queued action has begun the next update, that update must not erase these errors before they are read.
  if (pending) pending.earlierErrors = errors;
}

// Keep the place that is shown in the tab's history, and its scene's number in the address.
function writeHistory(isNewEntry) {
  depth = history.state?.depth ?? depth + 1; // an entry has no state if the person has just typed its address
  if (isNewEntry) depth += 1;
  const entry = { ...shown.place, depth };
  const address = `#${shown.place.number ?? ""}`;
  if (isNewEntry) history.pushState(entry, "", address);
  else history.replaceState(entry, "", address);
}
