// The form loads this page again with ?name=..., and that starts the game.
"use strict";

const query = new URLSearchParams(location.search);
const element = (id) => document.getElementById(id);

// say shows text on the page. It may hold a server's or a player's words, so it never becomes markup.
function say(text) {
  element("status").textContent = text;
  element("lobby").hidden = false;
}

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path}: ${response.status} ${response.statusText}`);
  return response;
}

async function play() {
  say("Loading the game…");
  const go = new Go();
  const [settings, { instance }] = await Promise.all([
    get("settings.json").then((response) => response.json()),
    WebAssembly.instantiateStreaming(get("arena.wasm"), go.importObject),
  ]);
  let reason = "The game stopped. The browser's console may say why.";
  // client/main.go reads this.
  globalThis.arena = {
    ...settings,
    socket: new URL("play", location.href).href.replace(/^http/, "ws"),
    name: query.get("name"),
    spectate: query.has("spectate"),
    started() {
      element("lobby").hidden = true;
      document.querySelector("canvas").focus();
    },
    ended(why) { reason = why; },
  };
  await go.run(instance);
  // Ebitengine's listeners outlive the program, and would throw at each key.
  go._resume = () => {};
  say(reason);
}

if (query.has("name")) {
  element("name").value = query.get("name");
  play().catch((error) => say(`Could not load the game: ${error.message}`));
}
