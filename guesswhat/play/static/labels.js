// Place the objects' numbers on a picture that board.js has drawn, so that they hide as little as possible.
// All rectangles are DOMRects, in pixels from the picture's top left corner.
import { $$ } from "./dom.js";

const SMALL_SIDE_PX = 48; // a label would hide much of a box with a shorter side
const LEAST_GAIN = 0.001; // a less preferred place is taken only if it hides at least this much less

// Move each number to the place at its box's edge where it covers least of the small objects and the other numbers.
export function placeLabels(picture) {
  const frame = picture.getBoundingClientRect();
  const labels = $$(".label", picture);
  const boxes = $$(".box", picture).map((box) => {
    const { x, y, width, height } = box.getBoundingClientRect();
    return new DOMRect(x - frame.x, y - frame.y, width, height);
  });

  const toKeepVisible = boxes.filter(isSmall);
  const smallestFirst = [...boxes.keys()].sort((a, b) => area(boxes[a]) - area(boxes[b]));
  for (const index of smallestFirst) {
    const label = labels[index];
    const places = possiblePlaces(boxes[index], label.getBoundingClientRect(), frame);
    let best = places[0];
    for (const place of places) {
      if (hiddenShare(place, toKeepVisible) < hiddenShare(best, toKeepVisible) - LEAST_GAIN) best = place;
    }
    toKeepVisible.push(best);
    label.style.left = `${best.x}px`;
    label.style.top = `${best.y}px`;
  }
}

// Return the places for a label, the preferred ones first: in the box's corners, above or below it, and beside it.
function possiblePlaces(box, label, frame) {
  const insideX = [box.left, box.right - label.width];
  const insideY = [box.top, box.bottom - label.height];
  const outsideX = [box.left - label.width, box.right];
  const outsideY = [box.top - label.height, box.bottom];

  const places = [];
  function addPlaces(xs, ys) {
    for (const y of ys) {
      for (const x of xs) {
        const left = clamp(x, frame.width - label.width);
        const top = clamp(y, frame.height - label.height);
        places.push(new DOMRect(left, top, label.width, label.height));
      }
    }
  }
  if (!isSmall(box)) addPlaces(insideX, insideY);
  addPlaces(insideX, outsideY);
  addPlaces(outsideX, insideY);
  addPlaces(outsideX, outsideY);
  return places;
}

// Return the sum, over the rectangles, of the share of each that a label at this place would hide.
function hiddenShare(place, rectangles) {
  let sum = 0;
  for (const rectangle of rectangles) sum += overlap(place, rectangle) / area(rectangle);
  return sum;
}

function overlap(a, b) {
  const width = Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const height = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  return Math.max(0, width) * Math.max(0, height);
}

function area(box) {
  return Math.max(1, box.width * box.height);
}

function isSmall(box) {
  return Math.min(box.width, box.height) < SMALL_SIDE_PX;
}

function clamp(value, highest) {
  return Math.max(0, Math.min(value, highest));
}
