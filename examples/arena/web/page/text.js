// Shows the match's text in the document. Much of it is other people's words, so none of it ever becomes markup, and
// each piece is in a <bdi>, where text that runs from right to left cannot reorder its neighbours.

export const element = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);

const chatLines = 50;

// make returns a new element. A string among its children becomes a text node.
function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

// showEach keeps one child of parent for each item.
function showEach(parent, items, create, show) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  items.forEach((item, i) => show(parent.children[i] ?? parent.appendChild(create()), item));
}

function showNames(names) {
  showEach(element("names"), names, () => make("div", "", make("bdi", "")), (plate, name) => {
    setText(plate.firstChild, name.Text);
    plate.classList.toggle("mine", name.Mine);
    plate.style.color = name.Colour;
    plate.style.transform = `translate(clamp(50%, ${name.X}px, 100cqw - 50%), ${name.Y}px)`; // within the stage;
  });
}

function showGauge(gauge, i) {
  const { style } = all(".gauge i")[i];
  style.color = gauge.Colour;
  style.setProperty("--full", `${gauge.Percent}%`);
}

// makeNotice is for the server's own lines, of which some start with a player's name.
function makeNotice(text) {
  const [, name, news] = text.match(/^(.*)( joined| left)$/s) ?? [];
  return name ? make("p", "server", make("bdi", "", name), news) : make("p", "server", text);
}

// The log grows to show the whole of its newest line, however that wraps.
const newestLine = new ResizeObserver(([{ target }]) => {
  element("chat").style.minHeight = `${target.offsetHeight}px`;
});

// dimChatOverPlayer lets the player see themselves through the log. They stand just below their name.
function dimChatOverPlayer() {
  const reach = 40, name = document.querySelector("#names .mine")?.getBoundingClientRect();
  const covers = (line) => {
    const { left, right, top, bottom } = line.getBoundingClientRect();
    return left < name.right && right > name.left && top < name.bottom + reach && bottom > name.top;
  };
  element("chat").classList.toggle("dim", Boolean(name) && [...element("chat").children].some(covers));
}

function showLine({ From, Text, Spectator }) {
  const line = From ? make("p", "", make("bdi", "from", From), ": ", make("bdi", "", Text)) : makeNotice(Text);
  if (Spectator) line.prepend(make("span", "badge", "spectator"));
  element("chat").append(line);
  newestLine.disconnect();
  newestLine.observe(line);
  if (element("chat").children.length > chatLines) element("chat").firstChild.remove();
}

function showScores(scores) {
  const create = () => make("tr", "", make("td", "", make("i", ""), make("bdi", "")), make("td", ""), make("td", ""));
  showEach(element("scores"), scores, create, (row, score) => {
    const [{ children: [dot, name] }, knockOuts, falls] = row.cells;
    row.classList.toggle("mine", score.Mine);
    dot.style.color = score.Colour;
    setText(name, score.Name);
    setText(knockOuts, score.Score);
    setText(falls, score.Falls);
  });
}

function showPanel(panel) {
  element("notice").hidden = !panel.Headline;
  setText(element("headline"), panel.Headline);
  setText(element("detail"), panel.Detail);
  setText(element("ahead"), panel.Ahead);
  setText(element("behind"), panel.Behind);
  showScores(panel.Scores ?? []);
  dimChatOverPlayer();
  panel.Curves.forEach((curve, i) => {
    setText(all(".graph output")[i], curve.Label);
    all(".graph polyline")[i].setAttribute("points", curve.Points);
  });
}

// showFrame takes a window.Frame, with the name of the transport and the reason for it.
export function showFrame(frame) {
  showNames(frame.Names ?? []);
  frame.Gauges?.forEach(showGauge);
  frame.Chat?.forEach(showLine);
  if (frame.Panel) showPanel(frame.Panel);
  setText(element("transport"), frame.Transport);
  setText(element("fallback"), frame.Fallback);
}

export function clearMatch() {
  for (const id of ["names", "scores", "chat"]) element(id).replaceChildren();
}

// limitField keeps a field within the server's own limit, by trimming what was put in. A maxlength does the same, but counts
// UTF-16 units. cut takes the text before and after the caret, and returns what may stay of the first.
// Text that an input method is still composing is left alone.
export function limitField(field, cut) {
  const trimAt = (caret) => {
    const after = field.value.slice(caret), kept = cut(field.value.slice(0, caret), after);
    if (kept + after === field.value) return;
    field.value = kept + after;
    field.setSelectionRange(kept.length, kept.length);
  };
  const trim = (event) => {
    if (!event.isComposing) trimAt(field.selectionEnd);
  };
  field.oninput = trim;
  field.addEventListener("compositionend", trim);
  trimAt(field.value.length);
}
