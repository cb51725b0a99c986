// Reads the keyboard, the mouse, fingers and the panel, as a window.PageControls.
import { element } from "./text.js";

// Keys go by their place on the keyboard, so that W A S D are together in every layout.
const keyActions = {
  KeyW: "Up", ArrowUp: "Up", KeyS: "Down", ArrowDown: "Down", KeyA: "Left", ArrowLeft: "Left", KeyD: "Right", ArrowRight: "Right",
  ShiftLeft: "Sprint", ShiftRight: "Sprint", Space: "Jump", KeyF: "Bolt", KeyE: "Beam",
};
const keySwitches = { Digit1: "Prediction", Digit2: "Smoothing", Digit3: "Interpolation", Digit4: "Ghosts" };
const settings = document.querySelectorAll("#panel input");
// The stick is still within deadZone of its middle, and pushes fully from fullPush on. Both are shares of its radius.
const deadZone = 0.15, fullPush = 0.6;

// held has the action of each key, button or finger that is down. tapped has all that went down since the last
// frame, so that a press between two frames is not lost.
const held = new Map(), tapped = new Set();
let stick = null, pointer = null;

function press(source, action) {
  held.set(source, action);
  tapped.add(action);
}

function releaseAll() {
  held.clear();
  stick = null;
}

export function readControls() {
  const active = new Set([...held.values(), ...tapped]);
  tapped.clear();
  const controls = {
    Push: stick ?? { X: active.has("Right") - active.has("Left"), Y: active.has("Down") - active.has("Up") },
    Sprint: active.has("Sprint"), Jump: active.has("Jump"), Bolt: active.has("Bolt"), Beam: active.has("Beam"),
    Pointer: pointer,
  };
  for (const input of settings) controls[input.name] = input.type === "range" ? input.valueAsNumber : input.checked;
  return controls;
}

// onKeyDown takes only the game's own keys. All others, and any with Ctrl, Alt or Meta, belong to the browser.
function onKeyDown(event, leave) {
  // Safari ends a composition before the key that ends it, and marks that key with 229.
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.metaKey) releaseAll(); // macOS reports no key's release while Meta is down
  if (element("match").hidden || isComposing || event.ctrlKey || event.altKey || event.metaKey) return;
  const [isEnter, isEscape] = ["Enter", "Escape"].map((name) => event.key === name || event.code === name);
  if (event.target === element("line")) {
    if (isEscape) element("stage").focus();
    if (isEnter && event.repeat) event.preventDefault();
    return;
  }
  const isForControl = event.target.matches("button, input") && (isEnter || /^(Space|Arrow)/.test(event.code));
  if (isForControl) return;

  if (keyActions[event.code]) press(event.code, keyActions[event.code]);
  else if (event.repeat) return;
  else if (keySwitches[event.code]) document.getElementsByName(keySwitches[event.code])[0].click();
  else if (isEnter) element("line").focus();
  else if (isEscape) leave();
  else return;
  event.preventDefault();
}

// follow calls move for as long as a pointer that went down on target stays down, wherever it goes, and then end.
function follow(target, move, end) {
  target.addEventListener("pointerdown", (event) => {
    target.setPointerCapture(event.pointerId);
    move(event);
  });
  target.addEventListener("pointermove", (event) => target.hasPointerCapture(event.pointerId) && move(event));
  target.addEventListener("lostpointercapture", end);
  target.addEventListener("contextmenu", (event) => event.preventDefault());
}

function listenToStage(stage) {
  const aim = (event) => { pointer = { X: event.offsetX, Y: event.offsetY }; };
  stage.addEventListener("pointermove", aim);
  follow(stage, (event) => {
    aim(event);
    for (const [button, action] of [[1, "Bolt"], [2, "Beam"]]) {
      if (event.buttons & button) press(button, action);
      else held.delete(button);
    }
  }, () => [1, 2].forEach((button) => held.delete(button)));
}

function listenToStick(base) {
  const knob = base.firstElementChild.style;
  follow(base, (event) => {
    const radius = base.clientWidth / 2, x = event.offsetX / radius - 1, y = event.offsetY / radius - 1;
    const distance = Math.hypot(x, y), scale = distance < deadZone ? 0 : 1 / Math.max(distance, fullPush);
    stick = { X: x * scale, Y: y * scale };
    knob.translate = `${stick.X * fullPush * radius}px ${stick.Y * fullPush * radius}px`;
  }, () => {
    stick = null;
    knob.translate = "";
  });
}

function listenToButton(button) {
  follow(button, () => {
    pointer = null; // a thumb on a button cannot aim, so the client does
    press(button, button.dataset.action);
    button.classList.add("held");
  }, () => {
    held.delete(button);
    button.classList.remove("held");
  });
}

export function listenToControls(leave) {
  addEventListener("keydown", (event) => onKeyDown(event, leave));
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", releaseAll);
  document.addEventListener("visibilitychange", releaseAll);
  listenToStage(element("stage"));
  listenToStick(element("stick"));
  document.querySelectorAll("#pad button").forEach(listenToButton);

  const showPad = () => element("match").classList.add("touch");
  if (matchMedia("(pointer: coarse)").matches) showPad();
  addEventListener("pointerdown", (event) => event.pointerType === "touch" && showPad());

  // After a click, the keys go back to the game. A control that was reached with Tab keeps them.
  element("match").addEventListener("click", (event) => {
    if (event.detail > 0 && event.target !== element("line") && getSelection().isCollapsed) element("stage").focus();
  });
  element("panel").addEventListener("input", ({ target }) => {
    if (target.type === "range") target.nextElementSibling.value = target.value + target.dataset.unit;
  });
}
