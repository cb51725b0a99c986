// The life of the page: the form, joining, the frame loop, and leaving. client/main.go is the other side of `client`.
import { Picture } from "./picture.js";
import { listenToControls, readControls } from "./controls.js";
import { element, limitField, showFrame, clearMatch } from "./text.js";
import { loadClient } from "./load.js";

// A seat is { name, spectate, token, next }. The tab keeps it, so that a reload takes the same place in the match.
// A browser that forbids storage throws, and then a reload only comes back to the form.
const storedSeat = {
  read() { try { return JSON.parse(sessionStorage.seat); } catch { return null; } },
  write(seat) { try { sessionStorage.seat = JSON.stringify(seat); } catch {} },
};

let loading, client, picture;
// seat is null unless the page is in a match, or on its way there.
let seat = null;
let isRunning = false, lastUpdate = 0;
// departure settles once the last goodbye has been sent.
let departure = Promise.resolve();

function showLobby(advice, cause = "") {
  element("advice").textContent = advice;
  element("cause").textContent = cause;
  element("match").hidden = true;
  element("lobby").hidden = false;
}

function showMatch() {
  element("match").classList.toggle("watching", seat.spectate);
  element("switch").textContent = seat.spectate ? "Play" : "Watch";
  element("lobby").hidden = true;
  element("match").hidden = false;
  element("stage").focus();
}

// load fetches the client once. After a failure it tries again.
function load() {
  loading ??= loadClient(element("progress"), stopped).then((loaded) => {
    client = loaded;
    limitField(element("name"), client.cutName);
    limitField(element("line"), client.cutLine);
  }, (error) => {
    loading = null;
    throw error;
  });
  return loading;
}

// stopped is for a client that has crashed. The stored seat stays, for the reload.
function stopped() {
  seat = loading = null;
  isRunning = false;
  showLobby("The game stopped. Reload the page to go on.", "The browser's console may say why.");
}

async function join(wanted) {
  if (seat) return;
  seat = wanted;
  element("name").value = (wanted.next ?? wanted).name;
  showLobby(client ? "Joining…" : "Loading the game…");
  try {
    picture ??= new Picture(document.querySelector("canvas"));
  } catch (error) {
    return end("This browser cannot draw the game. Switch on its graphics acceleration, or try another browser.", error.message);
  }
  try {
    await Promise.all([load(), departure]);
  } catch (error) {
    seat = null;
    return showLobby("Could not load the game. The server may be down: check your connection, and try again.", error.message);
  }
  if (seat !== wanted) return;
  showLobby("Joining…");
  const failure = client.join(client.cutName(wanted.name), wanted.spectate, wanted.token ?? "", (token) => {
    wanted.token = token;
    storedSeat.write(wanted);
  });
  if (failure) return end("Could not join: this page does not suit the server. Reload it.", failure);
  isRunning = true;
}

// end says goodbye if the client has not ended already, and goes back to the form. If the server may still be keeping
// the place, so does the tab.
function end(advice, cause, mayReturn = false) {
  if (isRunning) departure = new Promise(client.leave);
  seat = null;
  isRunning = false;
  if (!mayReturn) storedSeat.write(null);
  clearMatch();
  showLobby(advice, cause);
}

function leave() {
  if (isRunning) end("You have left the match.");
}

function moveTo(wanted) {
  leave();
  join(wanted);
}

function update(isSeen) {
  if (!isRunning) return;
  lastUpdate = performance.now();
  const stage = isSeen ? picture.fit() : {};
  const [json, vertices] = client.update(JSON.stringify({ ...readControls(), ...stage }));
  const frame = JSON.parse(json);
  if (frame.End) return end(frame.End.Advice, frame.End.Error, frame.End.MayReturn);
  if (frame.Admitted && seat.next) return moveTo(seat.next);
  if (frame.Admitted && element("match").hidden) showMatch();
  showFrame(frame);
  if (isSeen) picture.draw(vertices);
}

function onFrame() {
  requestAnimationFrame(onFrame);
  update(true);
}
requestAnimationFrame(onFrame);

// A hidden tab gets no frames, and its timers may fire only once a minute. A worker's are left alone.
new Worker("ticker.js").onmessage = () => {
  if (performance.now() - lastUpdate > 80) update(false);
};

// A page that goes may be reloading, so it asks the server to keep its place.
addEventListener("pagehide", () => {
  if (isRunning) client.suspend();
  isRunning = false;
  if (seat) end("", "", true);
});
addEventListener("pageshow", (event) => {
  if (event.persisted && storedSeat.read()) join(storedSeat.read());
});

element("join").addEventListener("submit", (event) => {
  event.preventDefault();
  join(seatFor(element("name").value, event.submitter === element("watch")));
});
element("leave").addEventListener("click", leave);
element("switch").addEventListener("click", () => moveTo({ name: seat.name, spectate: !seat.spectate }));
element("more").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") === "false");
});
element("say").addEventListener("submit", (event) => {
  event.preventDefault();
  if (element("line").value.trim()) client.say(element("line").value);
  element("line").value = "";
  element("stage").focus();
});
listenToControls(leave);

// seatFor is the stored seat, if there is one. If another is asked for, the stored one is taken only to give it up,
// since it would stand idle and might be the last place on the server.
function seatFor(name, spectate) {
  const stored = storedSeat.read(), asked = { name, spectate };
  if (!stored) return asked;
  return { ...stored, next: stored.name === name && stored.spectate === spectate ? null : asked };
}

// ?name=NAME skips the form. It is taken out of the address, which can then be reloaded or passed to a friend.
const query = new URLSearchParams(location.search);
if (query.has("name")) {
  history.replaceState(null, "", location.pathname);
  join(seatFor(query.get("name"), query.has("spectate")));
} else if (storedSeat.read()) {
  join(storedSeat.read());
} else {
  load().catch(() => {}); // while the player types a name; Play tries again, and explains a failure
}
