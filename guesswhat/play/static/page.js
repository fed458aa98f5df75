// Draw the whole page from what is shown. The page itself holds nothing but what is being typed or dragged.
import { $, $$, drawBoard, element, nameOf, placeLabels, playerOf, verdictOf } from "./board.js";
import { makeEditable } from "./boxes.js";

function prompt(project, { place, scene, game }) {
  if (!scene) return "Upload a photo to play on. It stays on the machine that runs `guesswhat play`.";
  if (place.mode === "boxes") return "Drop a wrong box. To add one, type its category and drag over the object.";
  if (!game) return "Pick a target, and watch two runs look for it. At temperature 0, each method's first seed plays as in the report.";
  const [board] = game.boards;
  if (!game.moves.length) {
    const guesses = game.boards.map((each) => `${playerOf(each)}${each.seed === null ? "" : ","} guessed ${verdictOf(scene, game, each)}`);
    return [`The target was ${nameOf(scene, game.target)}.`, ...guesses].join(" ");
  }
  const asked = board.dialogue.length;
  if (place.mode === "oracle") {
    if (!board.question) return `It guesses ${nameOf(scene, board.guess)}. Which object was yours?`;
    return `${asked ? "" : "Pick an object in secret. "}Question ${asked + 1}: ${board.question}`;
  }
  const most = project.max_questions;
  const unknown = board.unknown_words.length ? `The Oracle does not know: ${board.unknown_words.join(", ")}. ` : "";
  if (!asked) return `Ask about the secret object, and pick it when you know. Like the agent, you have ${most} questions.`;
  const next = asked < most ? `You have ${most - asked} of ${most} questions left.` : `That was the last of your ${most} questions. Now pick an object.`;
  return `The answer is ${board.dialogue.at(-1)[1]}. ${unknown}${next}`;
}

function fill(select, options, value) {
  select.replaceChildren();
  for (const [own, text] of options) element("option", text, select).value = own;
  select.value = value;
}

export function drawSettings(project, place) {
  $$(".run").forEach((run, side) => {
    const [method, seed] = $$("select", run);
    fill(method, project.methods.map((name) => [name, project.titles[name]]), place.methods[side]);
    fill(seed, project.seeds[place.methods[side]].map((each) => [each, `seed ${each}`]), place.seeds[side]);
  });
  if (!$("#temperature").classList.contains("held")) $("#temperature").value = $("output").textContent = place.temperature;
}

export function draw(project, shown, choose, changeBoxes) {
  const { place, scene, game } = shown;
  const [focused, focusedObject] = [document.activeElement, $$(".objects button").indexOf(document.activeElement)];
  for (const button of $$("[data-mode]")) button.ariaPressed = button.dataset.mode === place.mode;
  $("#prompt").textContent = prompt(project, shown);
  $("#answers").hidden = !game?.moves.includes("answer");
  $("#asking").hidden = !game?.moves.includes("ask");
  $("#undo").hidden = !game?.can_undo;
  $("#save").hidden = !game || game.moves.length > 0;
  $("#save").ariaDisabled = Boolean(game?.saved);
  $("#save").textContent = `${game?.saved ? "Saved" : "Save"} to ${project.file}`;
  $("#watching").hidden = place.mode !== "watch" || !scene;
  $("#editing").hidden = place.mode !== "boxes" || !scene;
  $("#start").ariaDisabled = Boolean(scene?.fault);
  $("#again").hidden = !game;
  $("#next").hidden = !project.scenes;
  $("[data-mode=boxes]").hidden = !scene?.photo;
  $("nav").hidden = $("#legend").hidden = !scene;
  $("#shade").hidden = place.mode === "ask";
  $("#warning").textContent = scene?.warning ?? "";
  const what = scene ? `${scene.photo ? `Your photo ${scene.photo}` : `Test picture ${scene.number}`}. ` : "";
  $("footer").textContent = `${what}The agents were trained on ${project.data}.`;
  if (!$("datalist option")) for (const name of project.categories) element("option", name, $("datalist"));
  drawSettings(project, place);

  const canChoose = place.mode === "watch" || game?.moves.includes("choose");
  const boards = game?.boards ?? (scene ? [null] : []);
  $("main").replaceChildren(...boards.map((board) => drawBoard(scene, game, board, canChoose ? choose : null)));
  if (scene && place.mode === "boxes") makeEditable($("main"), scene, changeBoxes);
  $$(".scene").forEach(placeLabels);
  if (focusedObject >= 0) ($$(".objects button")[focusedObject] ?? $("#prompt")).focus({ preventScroll: true });
  else if (focused.closest("[hidden]")) $("#prompt").focus({ preventScroll: true });
}

addEventListener("resize", () => $$(".scene").forEach(placeLabels));
