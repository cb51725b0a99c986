// The life of the page: the form, joining, the frame loop, and leaving. client/main.go is the other side of `client`.
import { Picture } from "./picture.js";
import { listenToControls, readControls } from "./controls.js";
import { element, limitField, showFrame, clearMatch } from "./text.js";
import { loadClient } from "./load.js";

// resumeWindow is how many milliseconds the server keeps a place for a player who has gone.
const resumeWindow = 30_000;

// A session is { name, spectate, token, lastSeen, next }. The tab keeps it, so that a reload takes the same place in the
// match. A browser that forbids storage throws, and then a reload only comes back to the form.
const storedSession = {
  read() { try { return JSON.parse(sessionStorage.session); } catch { return null; } },
  write(session) { try { sessionStorage.session = JSON.stringify(session); } catch {} },
};

// resumableSession is the stored session, unless its place is gone. Its token would then join as a new player.
function resumableSession() {
  const stored = storedSession.read();
  return Date.now() - stored?.lastSeen < resumeWindow ? stored : null;
}

// remember stores a session that the server is known to have now.
function remember(session) {
  session.lastSeen = Date.now();
  storedSession.write(session);
}

let loading, client, picture;
// session is null unless the page is in a match, or on its way there.
let session = null;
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
  element("match").classList.toggle("watching", session.spectate);
  element("switch").textContent = session.spectate ? "Play" : "Watch";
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

// stopped is for a client that has crashed. The stored session stays, for the reload.
function stopped() {
  session = loading = null;
  isRunning = false;
  showLobby("The game stopped. Reload the page to go on.", "The browser's console may say why.");
}

async function join(wanted) {
  if (session) return;
  session = wanted;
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
    session = null;
    return showLobby("Could not load the game. The server may be down: check your connection, and try again.", error.message);
  }
  if (session !== wanted) return;
  showLobby("Joining…");
  const failure = client.join(client.cutName(wanted.name, ""), wanted.spectate, wanted.token ?? "", (token) => {
    wanted.token = token;
    remember(wanted);
  });
  if (failure) return end("Could not join: this page does not suit the server. Reload it.", failure);
  isRunning = true;
}

// end says goodbye if the client has not ended already, and goes back to the form. If the server may still be keeping
// the place, so does the tab. Otherwise it keeps only the name.
function end(advice, cause, mayReturn = false) {
  if (isRunning) departure = new Promise(client.leave);
  session = null;
  isRunning = false;
  if (!mayReturn) storedSession.write({ name: element("name").value });
  clearMatch();
  showLobby(advice, cause);
  element("play").focus();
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
  // A session with a next one is only there to be given up, so a refusal does as well as a welcome.
  if (session.next && (frame.End ? !frame.End.MayReturn : frame.Admitted)) return moveTo(session.next);
  if (frame.End) return end(frame.End.Advice, frame.End.Error, frame.End.MayReturn);
  if (frame.Connected && Date.now() - session.lastSeen > 1000) remember(session);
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
  if (session) end("", "", true);
});
addEventListener("pageshow", (event) => {
  if (event.persisted && resumableSession()) join(resumableSession());
});

element("join").addEventListener("submit", (event) => {
  event.preventDefault();
  join(sessionFor(element("name").value, event.submitter === element("watch")));
});
element("leave").addEventListener("click", leave);
element("switch").addEventListener("click", () => moveTo({ name: session.name, spectate: !session.spectate }));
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

// sessionFor is the stored session, if it can be resumed. If another is asked for, the stored one is taken only to give it up,
// since it would stand idle and might be the last place on the server.
function sessionFor(name, spectate) {
  const stored = resumableSession(), asked = { name, spectate };
  if (!stored) return asked;
  return { ...stored, next: stored.name === name && stored.spectate === spectate ? null : asked };
}

// ?name=NAME and ?spectate skip the form. They are taken out of the address, which can then be reloaded or passed to a friend.
const query = new URLSearchParams(location.search);
if (query.has("name") || query.has("spectate")) {
  history.replaceState(null, "", location.pathname);
  join(sessionFor(query.get("name") ?? "", query.has("spectate")));
} else if (resumableSession()) {
  join(resumableSession());
} else {
  element("name").value ||= storedSession.read()?.name ?? "";
  load().catch(() => {}); // while the player types a name; Play tries again, and explains a failure
}
