// The script that index.html loads. It connects the controls, the keys and the browser's events to state.js,
// which talks to the server (server.js) and has the page drawn again (page.js).
import { canFingerDraw, letFingerDraw } from "./boxes.js";
import { $, $$ } from "./dom.js";
import { placeLabels } from "./labels.js";
import { arena, ask, followAddress, go, move, nextPicture, onHistoryStep, shown, switchMode, undo, upload } from "./state.js";

// The mode and the picture.

for (const button of $$("[data-mode]")) button.onclick = () => switchMode(button.dataset.mode);
$("#next").onclick = nextPicture;
$("#again").onclick = () => go({ target: null }, true);
$("#start").onclick = () => go({ mode: "oracle", target: null }, true);
$("#draw").onclick = () => letFingerDraw(!canFingerDraw());
$("#retry").onclick = followAddress;
$("#upload").onclick = () => $("#photo").click(); // opens the browser's dialog for a file
$("#photo").onchange = () => {
  const [file] = $("#photo").files;
  $("#photo").value = ""; // so that the same file can be chosen again
  if (file && shown) upload(file);
};

// Moves.

for (const button of $$("[data-answer]")) {
  button.onclick = () => move({ move: "answer", answer: button.dataset.answer });
}
$("#asking").onsubmit = (event) => {
  event.preventDefault();
  const question = $("#asking input").value;
  $("#asking").reset(); // at once, so that whatever is typed before the reply comes is a new question
  ask(shown.game.id, question);
};
$("#undo").onclick = () => undo(shown.game.id);
$("#save").onclick = () => {
  if (!shown.game.saved) move({ move: "save" });
};

// The settings of the mode Watch, which shows two runs side by side. Each change starts a new game.

const slider = $("#temperature");
slider.oninput = () => {
  slider.classList.add("held"); // page.js leaves the slider alone while it is dragged
  $("output").textContent = slider.value;
};
slider.onchange = () => {
  slider.classList.remove("held");
  go({ temperature: slider.valueAsNumber });
};

$$(".run").forEach((run, side) => {
  const [methodSelect, seedSelect] = $$("select", run);
  // A change may have to wait for a reply, so it is given as a function of the place at that later time.
  methodSelect.onchange = () => {
    const method = methodSelect.value;
    const firstSeed = arena.seeds[method][0];
    go((place) => ({ methods: place.methods.with(side, method), seeds: place.seeds.with(side, firstSeed) }));
  };
  seedSelect.onchange = () => {
    const seed = Number(seedSelect.value);
    go((place) => {
      const methodHasSeed = arena.seeds[place.methods[side]].includes(seed);
      return methodHasSeed ? { seeds: place.seeds.with(side, seed) } : {};
    });
  };
});

// Keys and double clicks.

document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would click again and again
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key?.toLowerCase();
  const visibleButtons = $$("[data-key]").filter((button) => !button.closest("[hidden]"));
  visibleButtons.find((button) => button.dataset.key === key)?.click();
};

// The second click of a double click would answer a question that has not been read yet. Only Undo may be repeated.
let firstClicked = null;
addEventListener("click", (event) => {
  const clicked = event.target.closest("button, .box");
  const isFirstClick = event.detail < 2;
  if (isFirstClick) {
    firstClicked = clicked;
    return;
  }
  if (!clicked || (clicked === firstClicked && clicked.id === "undo")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// The browser.

addEventListener("resize", () => $$(".scene").forEach(placeLabels));
addEventListener("popstate", onHistoryStep); // Back, Forward, or a change of the address
addEventListener("pageshow", (event) => {
  if (event.persisted) followAddress(); // the browser has brought the page back from its cache
});
followAddress();
