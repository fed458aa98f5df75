// Let the person correct a photo's objects before a game: drop a box, restore a dropped box, or draw a new one.
import { objectName } from "./board.js";
import { $, $$, addElement } from "./dom.js";

const SHORTEST_DRAG_PX = 6; // a shorter drag is taken for a click, and adds no box

// A mouse can always draw. A finger or a pen also scrolls, so it draws only while the button "Draw a box" is pressed.
export function canFingerDraw() {
  return $("#draw").ariaPressed === "true";
}

export function letFingerDraw(isAllowed) {
  $("#draw").ariaPressed = isAllowed;
}

// Make a board that board.js has drawn editable. `changeObjects` is called with the whole new list of objects.
export function makeEditable(node, scene, changeObjects) {
  $$(".objects button", node).forEach((button, index) => {
    button.textContent = `Drop ${objectName(scene, index)}`;
    button.ariaDisabled = false;
    button.onclick = () => changeObjects(scene.objects.filter((_, other) => other !== index));
  });

  for (const object of scene.dropped.toReversed()) { // the one that was dropped last comes first
    const button = addElement($(".dropped", node), "button", `Restore ${object.category}`);
    button.onclick = () => changeObjects([...scene.objects, object]);
  }

  const picture = $(".scene", node);
  picture.classList.add("drawing");
  picture.onpointerdown = (start) => {
    if (start.button !== 0 || !start.isPrimary) return; // only the main button, or the first finger, draws
    if (start.pointerType !== "mouse" && !canFingerDraw()) return; // the browser scrolls the page instead
    start.preventDefault();
    followDrag(picture, scene, start, (box) => {
      letFingerDraw(false);
      const category = $("#category").value.trim();
      changeObjects([...scene.objects, { category, box }]);
    });
  };
}

// Show an outline while the pointer moves. At the end, call `addBox` with [x, y, width, height] in the photo's own pixels.
function followDrag(picture, scene, start, addBox) {
  picture.setPointerCapture(start.pointerId);
  const frame = picture.getBoundingClientRect();
  const outline = addElement(picture, "div", "", "box target");

  function stretchTo(event) {
    const [x, width] = span(start.x - frame.x, event.x - frame.x, frame.width);
    const [y, height] = span(start.y - frame.y, event.y - frame.y, frame.height);
    outline.style.left = `${x}px`;
    outline.style.top = `${y}px`;
    outline.style.width = `${width}px`;
    outline.style.height = `${height}px`;
    return { x, y, width, height };
  }

  function finish(event) {
    if (event.pointerId !== start.pointerId) return; // a second finger does not end the drag
    const { x, y, width, height } = stretchTo(event);
    outline.remove();
    picture.onpointermove = null;
    picture.onpointerup = null;
    picture.onpointercancel = null;
    if (event.type === "pointercancel" || Math.min(width, height) < SHORTEST_DRAG_PX) return;
    const [photoWidth] = scene.size;
    const scale = photoWidth / frame.width;
    addBox([x, y, width, height].map((value) => Math.round(10 * value * scale) / 10)); // to a tenth of a pixel
  }

  stretchTo(start);
  picture.onpointermove = (event) => {
    if (event.pointerId === start.pointerId) stretchTo(event);
  };
  picture.onpointerup = finish;
  picture.onpointercancel = finish;
}

// Return the start and the length of the stretch between two coordinates, cut to lie between 0 and `limit`.
function span(from, to, limit) {
  const cut = (value) => Math.max(0, Math.min(value, limit));
  const low = cut(Math.min(from, to));
  const high = cut(Math.max(from, to));
  return [low, high - low];
}
