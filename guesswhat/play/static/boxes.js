// Before a game on a photo: drop a box, or drag a new one. Boxes are in the photo's own pixels.
import { $, $$, element, nameOf } from "./board.js";

const LEAST_PX = 6; // a shorter drag is a click

// `change` takes the new list of objects.
export function makeEditable(node, scene, change) {
  $$(".objects button", node).forEach((button, index) => {
    Object.assign(button, { textContent: `Drop ${nameOf(scene, index)}`, ariaDisabled: false });
    button.onclick = () => change(scene.objects.filter((_, other) => other !== index));
  });
  const picture = $(".scene", node);
  picture.classList.add("drawing");
  picture.onpointerdown = (start) => {
    if (start.button) return;
    start.preventDefault();
    picture.setPointerCapture(start.pointerId);
    const [frame, outline] = [picture.getBoundingClientRect(), element("div", "", picture, "box target")];
    const span = (a, b, origin, length) => {
      const [low, high] = [Math.min(a, b), Math.max(a, b)].map((end) => Math.max(0, Math.min(end - origin, length)));
      return [low, high - low];
    };
    const dragged = (event) => {
      const [[x, w], [y, h]] = [span(start.x, event.x, frame.x, frame.width), span(start.y, event.y, frame.y, frame.height)];
      Object.assign(outline.style, { left: `${x}px`, top: `${y}px`, width: `${w}px`, height: `${h}px` });
      return [x, y, w, h];
    };
    dragged(start);
    picture.onpointermove = dragged;
    picture.onpointerup = picture.onpointercancel = (event) => {
      const box = dragged(event);
      outline.remove();
      picture.onpointermove = picture.onpointerup = picture.onpointercancel = null;
      if (event.type === "pointercancel" || Math.min(box[2], box[3]) < LEAST_PX) return;
      const scale = scene.size[0] / frame.width;
      const added = { category: $("#category").value.trim(), box: box.map((value) => Math.round(10 * value * scale) / 10) };
      change([...scene.objects, added]);
    };
  };
}
