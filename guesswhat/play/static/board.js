// One questioner's picture, objects and dialogue. Text from the data goes in through textContent alone.
const SMALL_PX = 48; // a label would hide much of a box whose side is shorter

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const nameOf = (scene, index) => `${scene.objects[index].category} ${index + 1}`;
export const playerOf = (board) => (board.seed === null ? board.title : `${board.title}, seed ${board.seed}`);
export const verdictOf = (scene, game, board) => `${nameOf(scene, board.guess)}: ${board.guess === game.target ? "right" : "wrong"}.`;

export function element(tag, text, parent, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// `choose` takes an object's index, and is null while none can be chosen.
export function drawBoard(scene, game, board, choose) {
  const node = $("template").content.firstElementChild.cloneNode(true);
  const [width, height] = scene.size;
  const picture = $(".scene", node);
  node.classList.toggle("choosing", Boolean(choose));
  picture.append(scene.picture.cloneNode());
  picture.style.setProperty("--shape", width / height);
  scene.objects.forEach(({ box: [x, y, w, h] }, index) => {
    const box = element("div", "", picture, "box");
    box.classList.toggle("guess", index === board?.guess);
    box.classList.toggle("target", index === game?.target);
    Object.assign(box.style, {
      left: `${100 * x / width}%`, top: `${100 * y / height}%`, width: `${100 * w / width}%`, height: `${100 * h / height}%`,
      zIndex: Math.round(1000 * (2 - Math.min(1, Math.sqrt(w * h / width / height)))), // small boxes on top, to be clicked
    });
    box.style.setProperty("--belief", board?.belief?.[index] ?? 0);
    element("span", index + 1, picture, "label");
    const button = element("button", `${nameOf(scene, index)} `, $(".objects", node));
    if (board?.belief) element("small", `${Math.round(100 * board.belief[index])}%`, button);
    button.ariaDisabled = !choose; // a disabled button would lose the focus
    if (choose) box.onclick = button.onclick = () => choose(index);
  });
  if (!board) return node;
  $("h2", node).textContent = playerOf(board);
  for (const [question, answer] of board.dialogue) element("b", answer, element("li", `${question} `, $("ol", node)));
  if (!game.moves.length) $(".result", node).textContent = `Guessed ${verdictOf(scene, game, board)}`;
  return node;
}

const overlap = (a, b) =>
  Math.max(0, Math.min(a.right, b.right) - Math.max(a.left, b.left)) * Math.max(0, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
const clamp = (value, most) => Math.max(0, Math.min(value, most));

// Each number goes to the place at its box's edge where it covers least of the small objects and the other numbers.
export function placeLabels(picture) {
  const frame = picture.getBoundingClientRect();
  const boxes = $$(".box", picture).map((box) => {
    const { x, y, width, height } = box.getBoundingClientRect();
    return new DOMRect(x - frame.x, y - frame.y, width, height);
  });
  const labels = $$(".label", picture);
  const area = (box) => Math.max(1, box.width * box.height);
  const isSmall = (box) => Math.min(box.width, box.height) < SMALL_PX;
  const taken = boxes.filter(isSmall);
  for (const index of [...boxes.keys()].sort((a, b) => area(boxes[a]) - area(boxes[b]))) {
    const [box, { width, height }] = [boxes[index], labels[index].getBoundingClientRect()];
    const [xs, ys] = [[box.left, box.right - width], [box.top, box.bottom - height]];
    const places = [
      ...(isSmall(box) ? [] : ys.flatMap((y) => xs.map((x) => [x, y]))),
      ...[box.top - height, box.bottom].flatMap((y) => xs.map((x) => [x, y])),
      ...[...ys, box.top - height, box.bottom].flatMap((y) => [box.left - width, box.right].map((x) => [x, y])),
    ].map(([x, y]) => new DOMRect(clamp(x, frame.width - width), clamp(y, frame.height - height), width, height));
    const cost = (place) => taken.reduce((sum, other) => sum + overlap(place, other) / area(other), 0);
    const best = places.reduce((a, b) => (cost(b) < cost(a) - 0.001 ? b : a));
    taken.push(best);
    Object.assign(labels[index].style, { left: `${best.x}px`, top: `${best.y}px` });
  }
}
