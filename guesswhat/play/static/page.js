// Draw the whole page from the state that state.js holds and describes: the `arena`, and what is `shown`.
// The elements hold no state of their own, except for what the person is typing or drawing.
import { drawBoard, guessAndVerdict, objectName, playerName } from "./board.js";
import { letFingerDraw, makeEditable } from "./boxes.js";
import { $, $$, addElement } from "./dom.js";
import { placeLabels } from "./labels.js";

const help = $("#help"); // it moves from board to board, so it is not always in the document

// `choose` is called with the index of a clicked object, and `changeObjects` with a photo's corrected objects.
export function draw(arena, shown, choose, changeObjects) {
  const { place, scene, game } = shown;
  const focused = document.activeElement;
  const focusedObject = $$(".objects button").indexOf(focused);

  $("#prompt").textContent = promptText(arena, shown);
  drawControls(arena, shown);
  drawNotes(arena, scene);
  drawWatchSettings(arena, place);

  let boards = [];
  if (game) boards = game.boards;
  else if (scene) boards = [null]; // the picture alone
  const canChoose = place.mode === "watch" || game?.moves.includes("choose");
  const nodes = boards.map((board) => drawBoard(scene, game, board, canChoose ? choose : null));
  $("main").replaceChildren(...nodes);
  if (scene && place.mode === "boxes") makeEditable($("main"), scene, changeObjects);
  if (game?.moves.includes("ask")) drawHelp(arena, game);
  $$(".scene").forEach(placeLabels);

  // The element that had the keyboard's focus may have been replaced or hidden. If so, give the focus to another.
  if (focusedObject >= 0) {
    const successor = $$(".objects button")[focusedObject] ?? $("#prompt");
    successor.focus({ preventScroll: true });
  } else if (!focused.isConnected || focused.closest("[hidden]")) {
    $("#prompt").focus({ preventScroll: true });
  }
}

// Show the settings of the mode Watch: a method and a seed for each of its two sides, and the temperature.
export function drawWatchSettings(arena, place) {
  $$(".run").forEach((run, side) => {
    const [methodSelect, seedSelect] = $$("select", run);
    const method = place.methods[side];
    fillSelect(methodSelect, arena.methods, method, (name) => arena.titles[name]);
    fillSelect(seedSelect, arena.seeds[method], place.seeds[side], (seed) => `seed ${seed}`);
  });
  const isPlanner = place.methods.map((method) => arena.planners.includes(method));
  $("#planner-note").hidden = !isPlanner.some(Boolean);
  $("#temperature").disabled = isPlanner.every(Boolean);

  const isBeingDragged = $("#temperature").classList.contains("held");
  if (!isBeingDragged) {
    $("#temperature").value = place.temperature;
    $("output").textContent = place.temperature;
  }
}

function fillSelect(select, values, selected, textOf) {
  select.replaceChildren();
  for (const value of values) {
    const option = addElement(select, "option", textOf(value));
    option.value = value;
  }
  select.value = selected;
}

// Show only the controls that can be used now.
function drawControls(arena, { place, scene, game }) {
  for (const button of $$("[data-mode]")) button.ariaPressed = button.dataset.mode === place.mode;
  $("nav").hidden = !scene;
  $("[data-mode=boxes]").hidden = !scene?.photo;
  $("#again").hidden = !game;
  $("#next").hidden = !arena.scenes;

  $("#answers").hidden = !game?.moves.includes("answer");
  $("#asking").hidden = !game?.moves.includes("ask");
  $("#undo").hidden = !game?.can_undo;
  $("#save").hidden = !game || game.moves.length > 0;
  $("#save").ariaDisabled = Boolean(game?.saved);
  $("#save").textContent = `${game?.saved ? "Saved" : "Save"} to ${arena.file}`;

  $("#watching").hidden = place.mode !== "watch" || !scene;
  $("#editing").hidden = place.mode !== "boxes" || !scene;
  if ($("#editing").hidden) letFingerDraw(false);
  $("#start").ariaDisabled = Boolean(scene?.fault);
  if (!$("datalist option")) {
    for (const category of arena.categories) addElement($("datalist"), "option", category);
  }

  $("#legend").hidden = !scene;
  $("#shade").hidden = place.mode === "ask"; // only an agent has a belief to shade the boxes by
}

// Show, below the dialogue, what the Oracle can be asked.
function drawHelp(arena, game) {
  $(".talk").append(help);
  help.hidden = false;
  $("#asking input").placeholder = game.examples.length ? `For example: ${game.examples[0]}` : "";
  $("#examples").replaceChildren();
  for (const example of game.examples) {
    const button = addElement($("#examples"), "button", example);
    button.onclick = () => {
      $("#asking input").value = example;
      $("#asking input").focus();
    };
  }
  $("#no-pixels").hidden = arena.oracle_sees_pixels;
  $("summary", help).textContent = `The ${arena.words.length} words that the Oracle knows`;
  $("#words").textContent = arena.words.join(", ");
}

function drawNotes(arena, scene) {
  $("#warning").textContent = scene?.warning ?? "";
  let whichPicture = "";
  if (scene?.photo) whichPicture = `Your photo ${scene.photo}. `;
  else if (scene) whichPicture = `Test picture ${scene.number}. `;
  $("footer").textContent = `${whichPicture}The agents were trained on ${arena.data}.`;
}

// Return the line that tells the person what has happened, and what to do next.
function promptText(arena, { place, scene, game }) {
  if (!scene) return "Upload a photo to play on. It stays on the machine that runs `guesswhat play`.";
  if (place.mode === "boxes") {
    return 'Drop any wrong box. To add a box, type its category, press "Draw a box", and drag over the object.';
  }
  if (!game) {
    return "Pick a target, and watch two agents look for it. The report shows each method's first seed at temperature 0.";
  }
  if (game.moves.length === 0) return resultText(scene, game);
  const [board] = game.boards;
  return place.mode === "oracle" ? oraclePrompt(scene, board) : questionerPrompt(board, arena.max_questions);
}

function resultText(scene, game) {
  const sentences = [`The target was ${objectName(scene, game.target)}.`];
  for (const board of game.boards) {
    const comma = board.seed === null ? "" : ","; // as in "REINFORCE, seed 0, guessed"
    sentences.push(`${playerName(board)}${comma} guessed ${guessAndVerdict(scene, game, board)}`);
  }
  return sentences.join(" ");
}

function oraclePrompt(scene, board) {
  if (!board.question) return `The agent guesses ${objectName(scene, board.guess)}. Which object was yours?`;
  const asked = board.dialogue.length;
  const question = `Question ${asked + 1}: ${board.question}`;
  return asked === 0 ? `Pick an object in secret. ${question}` : question;
}

function questionerPrompt(board, maxQuestions) {
  const asked = board.dialogue.length;
  if (asked === 0) {
    return [
      "Ask about the secret target, and then pick it.",
      "The Oracle is a learned model and can be wrong. Ask about one fact at a time.",
      `Like the agent, you have ${maxQuestions} questions.`,
    ].join(" ");
  }
  const [, answer] = board.dialogue.at(-1);
  const sentences = [answer === "N/A" ? "The answer is N/A, which means neither Yes nor No." : `The answer is ${answer}.`];
  if (board.ignored_questions.length) {
    sentences.push(`The Oracle answers one question at a time, so it ignored "${board.ignored_questions.join(" ")}"`);
  }
  if (asked < maxQuestions) sentences.push(`You have ${maxQuestions - asked} of ${maxQuestions} questions left.`);
  else sentences.push(`That was the last of your ${maxQuestions} questions. Now pick an object.`);
  return sentences.join(" ");
}
