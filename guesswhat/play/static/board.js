// Draw one questioner's board for page.js: the picture with a box on each object, a button for each, and the dialogue.
// `scene` is a picture with its objects, and `game` and `board` are as `view` in modes.py describes them.
import { $, addElement } from "./dom.js";

export function objectName(scene, index) {
  return `${scene.objects[index].category} ${index + 1}`;
}

// Return the name of a board's questioner. A board without a seed is the person's own.
export function playerName(board) {
  return board.seed === null ? board.title : `${board.title}, seed ${board.seed}`;
}

// Return, for example, "cat 2: right."
export function guessAndVerdict(scene, game, board) {
  const verdict = board.guess === game.target ? "right" : "wrong";
  return `${objectName(scene, board.guess)}: ${verdict}.`;
}

// Return a new element for the board. Before a game, `game` and `board` are null, and only the scene is drawn.
// `choose` is called with the index of an object that is clicked; it is null while none can be chosen.
export function drawBoard(scene, game, board, choose) {
  const node = $("template").content.firstElementChild.cloneNode(true);
  node.classList.toggle("choosing", Boolean(choose));

  const [width, height] = scene.size;
  const picture = $(".scene", node);
  picture.append(scene.picture.cloneNode());
  picture.style.setProperty("--shape", width / height);

  for (const index of scene.objects.keys()) {
    const box = addBox(picture, scene, index);
    box.classList.toggle("guess", index === board?.guess);
    box.classList.toggle("target", index === game?.target);
    box.style.setProperty("--belief", board?.belief?.[index] ?? 0);
    addElement(picture, "span", index + 1, "label"); // labels.js places it

    const button = addElement($(".objects", node), "button", `${objectName(scene, index)} `);
    if (board?.belief) addElement(button, "small", `${Math.round(100 * board.belief[index])}%`);
    button.ariaDisabled = !choose; // a button that is really disabled would lose the focus
    if (choose) {
      box.onclick = () => choose(index);
      button.onclick = () => choose(index);
    }
  }
  if (board) drawDialogue(node, scene, game, board);
  return node;
}

// Add an object's box. Its place is in percent, so that it follows the size of the picture.
function addBox(picture, scene, index) {
  const [pictureWidth, pictureHeight] = scene.size;
  const [x, y, width, height] = scene.objects[index].box;
  const box = addElement(picture, "div", "", "box");
  box.style.left = `${100 * x / pictureWidth}%`;
  box.style.top = `${100 * y / pictureHeight}%`;
  box.style.width = `${100 * width / pictureWidth}%`;
  box.style.height = `${100 * height / pictureHeight}%`;
  // Small boxes lie on top of large ones, so that each can be clicked.
  const relativeSize = Math.min(1, Math.sqrt(width * height / pictureWidth / pictureHeight));
  box.style.zIndex = Math.round(1000 * (2 - relativeSize));
  return box;
}

function drawDialogue(node, scene, game, board) {
  $("h2", node).textContent = playerName(board);
  for (const [question, answer] of board.dialogue) {
    const item = addElement($("ol", node), "li", `${question} `);
    addElement(item, "b", answer);
  }
  const isOver = game.moves.length === 0;
  if (isOver) $(".result", node).textContent = `Guessed ${guessAndVerdict(scene, game, board)}`;
}
