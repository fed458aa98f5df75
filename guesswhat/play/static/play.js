// Each tab keeps its own game. Text from the data or the keyboard goes in through textContent alone.
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
let project, number, scene, game, target;
let mode = "oracle";
let queue = Promise.resolve();

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, body && post);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// One request at a time, in the order of the clicks.
function act(work) {
  document.body.ariaBusy = "true";
  const mine = (queue = queue.then(work).then(
    () => { $("#error").textContent = ""; draw(); },
    (error) => { $("#error").textContent = error.message; },
  ).then(() => { if (queue === mine) document.body.ariaBusy = "false"; }));
}

async function start() {
  const methods = $$("select").map((select) => select.value);
  const wish = mode === "watch" ? { target, methods, temperature: $("[type=range]").valueAsNumber } : {};
  game = mode === "watch" && target === undefined ? null : await call("games", { mode, scene: number, ...wish });
}

async function show(wanted) {
  scene = await call(`scenes/${wanted}`);
  [number, target] = [wanted, undefined];
  history.replaceState(null, "", `#${number}`);
  await start();
}

async function move(body) {
  if (body.move === "save" || game?.moves.includes(body.move)) game = await call(`games/${game.id}`, body);
}

function choose(index) {
  act(() => {
    if (mode !== "watch") return move({ move: "choose", object: index });
    target = index;
    return start();
  });
}

function element(tag, text, parent) {
  const made = parent.appendChild(document.createElement(tag));
  made.textContent = text;
  return made;
}

const name = (index) => `${scene.objects[index].category} ${index + 1}`;

function prompt() {
  if (mode === "watch") return "Pick a target, and watch two methods look for it. At temperature 0 they play as in the report.";
  const [board] = game.boards;
  if (!game.moves.length) return `The target was ${name(game.target)}.`;
  if (mode === "oracle" && !board.question) return `It guesses ${name(board.guess)}. Which object was yours?`;
  if (mode === "oracle") return `${board.dialogue.length ? "" : "Pick an object in secret. "}The agent asks: ${board.question}`;
  const unknown = board.unknown_words.length ? `The Oracle does not know: ${board.unknown_words.join(", ")}. ` : "";
  return unknown + (game.moves.includes("ask") ? "Ask about the secret object, and pick it when you know." : "Now pick an object.");
}

function drawBoard(board) {
  const node = $("template").content.firstElementChild.cloneNode(true);
  const [width, height] = scene.size;
  const choosing = mode === "watch" || game.moves.includes("choose");
  node.classList.toggle("choosing", choosing);
  $("img", node).src = `/api/scenes/${number}/picture`;
  $("img", node).style.setProperty("--shape", width / height);
  scene.objects.forEach(({ box: [x, y, w, h] }, index) => {
    const share = board.belief ? `${Math.round(100 * board.belief[index])}%` : "";
    const box = element("div", "", $(".scene", node));
    box.className = "box";
    box.classList.toggle("guess", index === board.guess);
    box.classList.toggle("target", index === game?.target);
    Object.assign(box.style, {
      left: `${100 * x / width}%`, top: `${100 * y / height}%`, width: `${100 * w / width}%`, height: `${100 * h / height}%`,
      zIndex: Math.round(1000 * (2 - w * h / width / height)), // small boxes on top, where they can be clicked
    });
    box.style.setProperty("--belief", board.belief?.[index] ?? 0);
    element("span", share ? `${index + 1}: ${share}` : index + 1, box);
    const button = element("button", name(index), $(".objects", node));
    button.disabled = !choosing;
    if (choosing) box.onclick = button.onclick = () => choose(index);
  });
  $("h2", node).textContent = board.player;
  for (const [question, answer] of board.dialogue) element("b", answer, element("li", `${question} `, $("ol", node)));
  if (game && !game.moves.length) {
    $(".result", node).textContent = `Guessed ${name(board.guess)}: ${board.guess === game.target ? "right" : "wrong"}.`;
  }
  return node;
}

function draw() {
  for (const button of $$("[data-mode]")) button.ariaPressed = button.dataset.mode === mode;
  $("#prompt").textContent = prompt();
  $("#answers").hidden = !game?.moves.includes("answer");
  $("#asking").hidden = !game?.moves.includes("ask");
  $("#watching").hidden = mode !== "watch";
  $("#save").hidden = !game || game.moves.length > 0;
  $("#save").disabled = game?.saved;
  $("#save").textContent = `${game?.saved ? "Saved" : "Save"} to ${project.file}`;
  $("main").replaceChildren(...(game?.boards ?? [{ player: "", dialogue: [] }]).map(drawBoard));
}

const anyScene = () => Math.floor(Math.random() * project.scenes);
for (const button of $$("[data-mode]")) button.onclick = () => act(() => { mode = button.dataset.mode; return start(); });
for (const button of $$("[data-answer]")) button.onclick = () => act(() => move({ move: "answer", answer: button.dataset.answer }));
$("#next").onclick = () => act(() => show(anyScene()));
$("#save").onclick = () => act(() => move({ move: "save" }));
$("#watching").onchange = () => act(start);
$("[type=range]").oninput = (event) => { $("output").textContent = event.target.value; };
$("#asking").onsubmit = (event) => {
  event.preventDefault();
  const question = $("#asking input").value;
  event.target.reset();
  act(() => move({ move: "ask", question }));
};
document.onkeydown = (event) => {
  if ($("#answers").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  $$("[data-key]").find((button) => button.dataset.key === event.key.toLowerCase())?.click();
};

act(async () => {
  project = await call("arena");
  $("footer").textContent = `The agents were trained on ${project.data}. A box's shade is the Guesser's belief.`;
  $$("select").forEach((select, place) => {
    for (const method of project.methods) element("option", method, select);
    select.selectedIndex = Math.min(place, project.methods.length - 1);
  });
  const linked = Number.parseInt(location.hash.slice(1));
  await show(linked >= 0 && linked < project.scenes ? linked : anyScene());
});
