"use strict";
// The sorting desk. An image is its position in data.names. Users' text only ever goes into textContent and
// attributes. The script that follows, sorting_stored.js or sorting_served.js, brings `work` and `paint`.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("sorting-data").textContent);
const PAGE = 240;
// In place of a class: not fitted or not answered; and put aside by the person.
const NONE = -1, LEFT_OUT = -2;
// In milliseconds. A second tap this soon after an answer was not meant for the next image.
const DOUBLE_TAP = 300;
const thousands = (n) => n.toLocaleString("en");
const images = (n) => `${thousands(n)} image${n === 1 ? "" : "s"}`;

// The work keeps these current. A class that was merged into another has the name null; one not yet named has "".
let names, classOf, moved, doubtful, typicalFirst;

const classes = () => [...names.keys()].filter((id) => names[id] !== null);
const nameOf = (id) => (id === LEFT_OUT ? "Left out" : names[id] || `cluster ${id}`);
const tidy = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
const isLeftOut = (name) => /^left out( of training)?$/i.test(name);
const named = (name) => (isLeftOut(name) ? LEFT_OUT : classes().find((id) => nameOf(id).toLowerCase() === name.toLowerCase()));

function warn(text, ...more) {
  $("warning").replaceChildren(text, ...more);
  $("warning").hidden = !text;
}

// ---- Pictures and choices

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const picture = (image) => paint(element("span", { className: "picture" }), image);

// For each class, its pictured images, the typical first; and how many files it holds.
let members, sizes;

function tally() {
  members = new Map([...classes(), LEFT_OUT].map((id) => [id, []]));
  sizes = new Map([...members.keys()].map((id) => [id, 0]));
  for (const image of typicalFirst) members.get(classOf[image]).push(image);
  for (const image of data.names.keys()) {
    const id = work.classOfFile(image);
    if (id !== NONE) sizes.set(id, sizes.get(id) + 1);
  }
}

function classButton(id, nPictures, onclick) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = data.colours[id] ?? "var(--grey)";
  const words = element("span", { className: "words" }, element("b", {}, nameOf(id)), element("small", {}, swatch, thousands(sizes.get(id))));
  const button = element("button", { className: "class", title: nameOf(id), onclick }, ...members.get(id).slice(0, nPictures).map(picture), words);
  button.dataset.id = id;
  return button;
}

const isSecondClick = (event) => event.detail === 2 && event.pointerType !== "touch";

// Fill `holder` with a box to type in and a button for each of `ids`. `choose` gets a class and the steps that make it.
function offer(holder, ids, choose, { allowNew = true, current = NONE, keys = new Map() } = {}) {
  const list = element("div", { className: "choices" });
  const prompt = allowNew ? "Type to find a class, or to add one" : "Type to find a class";
  const filter = element("input", { className: "filter", placeholder: prompt, ariaLabel: prompt, maxLength: 100, autocomplete: "off" });
  filter.oninput = () => {
    const typed = tidy(filter.value), exact = named(typed);
    // Only the start of a word counts, or typing a new class "shirt" would pick "t-shirt".
    const found = ids.filter((id) => ` ${nameOf(id)}`.toLowerCase().includes(` ${typed.toLowerCase()}`));
    found.sort((a, b) => (b === exact) - (a === exact));
    list.replaceChildren(...found.map((id) => {
      const button = classButton(id, 1, (event) => isSecondClick(event) || choose(id, []));
      button.ariaCurrent = id === current;
      if (keys.has(id)) button.append(element("kbd", { className: "keys" }, keys.get(id)));
      return button;
    }));
    // Enter takes the first choice, which must be what was typed.
    if (typed && allowNew && exact === undefined) {
      list.prepend(element("button", { onclick: () => choose(names.length, [["name", names.length, typed]]) }, `New class “${typed}”`));
    }
    if (typed && (found[0] === exact || list.children.length === 1 || (allowNew && exact === undefined))) list.firstChild?.classList.add("target");
  };
  filter.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !tidy(filter.value)) return;
    event.preventDefault();
    list.querySelector(".target")?.click();
  };
  filter.oninput();
  holder.replaceChildren(filter, list);
  return filter;
}

// On a touch screen, a focused box would raise a keyboard over the choices.
const focusToType = (box) => matchMedia("(pointer: coarse)").matches || box.focus({ preventScroll: true });

function ask(title, ids, choose, options) {
  $("chooser-title").textContent = title;
  const filter = offer($("chooser-choices"), ids, (...choice) => { $("chooser").close(); choose(...choice); }, options);
  $("chooser").showModal();
  focusToType(filter);
}

// ---- What is on screen

const view = { reviewing: false, id: 0, limit: PAGE, listed: [], selected: new Set(), anchor: 0, cursor: 0 };

function draw() {
  tally();
  $("undo").disabled = !work.canUndo();
  $("redo").disabled = !work.canRedo();
  $("to-review").textContent = work.reviewTitle();
  $("to-sort").ariaCurrent = $("review").hidden = !view.reviewing;
  $("to-review").ariaCurrent = $("sort").hidden = view.reviewing;
  if (view.reviewing) return drawReview();
  if (!members.has(view.id)) view.id = classes()[0] ?? LEFT_OUT;
  drawClasses();
  drawGrid();
  if ($("viewer").open) enlarge(view.cursor);
}

function drawClasses() {
  const ids = [...members.keys()].filter((id) => id !== LEFT_OUT || sizes.get(id) || id === view.id);
  $("classes").replaceChildren(...ids.map((id) => {
    const button = classButton(id, 3, () => open(id));
    button.ariaCurrent = id === view.id;
    button.ondragover = (event) => { event.preventDefault(); button.classList.add("target"); };
    button.ondragleave = () => button.classList.remove("target");
    button.ondrop = (event) => { event.preventDefault(); move([...view.selected], id, []); };
    return button;
  }));
  $("name").value = view.id === LEFT_OUT ? "Left out of training" : names[view.id];
  $("name").placeholder = `Name cluster ${view.id}`;
  $("name").disabled = view.id === LEFT_OUT;
  $("merge").disabled = view.id === LEFT_OUT || classes().length < 2;
}

function drawGrid() {
  const hadFocus = $("grid").contains(document.activeElement), size = sizes.get(view.id);
  view.listed = [...members.get(view.id)];
  if ($("order").value === "doubtful") view.listed.reverse();
  view.selected = new Set(view.listed.filter((image) => view.selected.has(image)));
  const hidden = size - view.listed.length, shown = view.listed.slice(0, view.limit);
  $("count").textContent = images(size) + (hidden ? `, of which ${thousands(hidden)} are copies or not pictured` : "")
    + (shown.some((image) => doubtful.has(image)) ? ". A “?” marks a doubtful label." : ".");
  // Leaving the name box draws again, and new tiles would swallow a click that had begun on an old one.
  const look = `${view.id} ${shown} ${moved.size}`;
  if (look !== view.look) $("grid").replaceChildren(...shown.map((image, at) => {
    const name = data.names[image], className = doubtful.has(image) && !moved.has(image) ? "photo doubtful" : "photo";
    const tile = element("div", { className, title: name, role: "option", tabIndex: -1, draggable: true }, picture(image), element("small", {}, name.split("/").pop()));
    tile.onclick = (event) => select(at, event.shiftKey);
    tile.ondblclick = () => enlarge(at);
    tile.ondragstart = (event) => {
      if (!view.selected.has(image)) selectOnly([image]);
      event.dataTransfer.setData("text/plain", images(view.selected.size));
    };
    return tile;
  }));
  view.look = look;
  $("more").hidden = view.listed.length <= view.limit;
  $("more").textContent = `Show more (${thousands(view.listed.length - view.limit)} to go)`;
  point(view.cursor, hadFocus);
  drawSelection();
}

function drawSelection() {
  [...$("grid").children].forEach((tile, at) => { tile.ariaSelected = view.selected.has(view.listed[at]); });
  $("selection").hidden = !view.selected.size;
  $("n-selected").textContent = `${thousands(view.selected.size)} selected`;
}

// A digit for each of the first classes: its own name, if that is one.
function answerKeys() {
  const keys = new Map(classes().filter((id) => /^\d$/.test(nameOf(id))).map((id) => [id, nameOf(id)]));
  const free = [..."1234567890"].filter((key) => ![...keys.values()].includes(key));
  for (const id of classes()) if (!keys.has(id) && free.length) keys.set(id, free.shift());
  return keys;
}

function drawReview() {
  const { image, marked, place, hint } = work.question();
  $("review").classList.toggle("done", image === null);
  $("review-place").textContent = place;
  $("review-hint").textContent = hint;
  if (image === null) return;
  paint($("review-picture"), image);
  const filter = offer($("review-choices"), [...classes(), LEFT_OUT], answer, { current: marked, keys: answerKeys() });
  if (!classes().length) focusToType(filter);
}

// ---- What the person does

function showTopOfDesk() {
  if ($("desk").getBoundingClientRect().top < 0) $("desk").scrollIntoView();
}

function open(id) {
  Object.assign(view, { id, limit: PAGE, selected: new Set(), anchor: 0, cursor: 0 });
  draw();
  $("classes").querySelector("[aria-current=true]").focus({ preventScroll: true });
  showTopOfDesk();
}

// Make one tile the grid's stop for the Tab key.
function point(at, focus) {
  const tiles = $("grid").children;
  tiles[view.cursor]?.setAttribute("tabindex", -1);
  view.cursor = Math.max(0, Math.min(at, tiles.length - 1));
  tiles[view.cursor]?.setAttribute("tabindex", 0);
  if (focus) tiles[view.cursor]?.focus({ preventScroll: true });
}

function select(at, range) {
  if (range) {
    view.listed.slice(Math.min(at, view.anchor), Math.max(at, view.anchor) + 1).forEach((image) => view.selected.add(image));
  } else {
    if (!view.selected.delete(view.listed[at])) view.selected.add(view.listed[at]);
    view.anchor = at;
  }
  point(at, true);
  drawSelection();
}

function selectOnly(chosen) {
  view.selected = new Set(chosen);
  drawSelection();
}

function move(chosen, id, steps) {
  if (id === view.id || !chosen.length) return drawClasses();
  work.act([...steps, ["move", chosen, id]], `Moved ${images(chosen.length)} to “${steps[0]?.[2] ?? nameOf(id)}”.`);
  if (!$("viewer").open) point(view.cursor, true);
}

function askWhereTo(chosen) {
  const others = [...members.keys()].filter((id) => id !== view.id);
  ask(`Move ${images(chosen.length)} to`, others, (id, steps) => move(chosen, id, steps));
}

function merge(into) {
  const from = view.id;
  view.id = into;
  work.act([["merge", from, into]], `Merged “${nameOf(from)}” into “${nameOf(into)}”.`);
}

function rename() {
  const name = tidy($("name").value), same = named(name || `cluster ${view.id}`);
  if (name === names[view.id]) return;
  if (same !== undefined && same !== view.id) merge(same);
  else work.act([["name", view.id, name]], name ? `Named “${name}”.` : "Name removed.");
}

function showMore() {
  view.limit += PAGE;
  drawGrid();
}

function enlarge(at) {
  if (!view.listed.length) return $("viewer").close();
  if (at >= view.limit) showMore();
  point(at, false);
  const image = view.listed[view.cursor];
  paint($("viewer-picture"), image);
  $("viewer-name").textContent = data.names[image];
  if (!$("viewer").open) $("viewer").showModal();
}

function answer(id, steps) {
  work.answer(id, steps);
  if (!["click", "pointerup"].includes(window.event?.type) || !window.event.isTrusted) return;
  $("review-choices").disabled = true;
  setTimeout(() => { $("review-choices").disabled = false; }, DOUBLE_TAP);
}

function show(reviewing) {
  view.reviewing = reviewing;
  draw();
  showTopOfDesk();
  document.activeElement.blur();
}

function answerKey(event) {
  const command = event.ctrlKey || event.metaKey || event.altKey;
  if (!view.reviewing || command || event.repeat || !$("review") || event.target.tagName === "INPUT" || work.question().image === null) return;
  const byKey = [...answerKeys()].find(([, key]) => key === event.key)?.[0], { guess } = work.question();
  if (byKey !== undefined) answer(byKey, []);
  else if (event.key === "Enter" && guess !== NONE && event.target.tagName !== "BUTTON") answer(guess, []);
  else if (event.key === "Delete") answer(LEFT_OUT, []);
  else if (event.key === "ArrowRight") work.skip();
  // A letter goes on into the box.
  else if (/^\p{L}$/u.test(event.key)) return $("review-choices").firstChild.focus();
  else return;
  event.preventDefault();
}

function gridKey(event) {
  const across = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  const command = event.ctrlKey || event.metaKey;
  if (step) {
    if (view.cursor + step >= view.limit) showMore();
    if (event.shiftKey && !view.selected.size) select(view.cursor, false);
    point(view.cursor + step, true);
    document.activeElement.scrollIntoView({ block: "nearest" });
    if (event.shiftKey) select(view.cursor, true);
  } else if (event.key === " ") select(view.cursor, event.shiftKey);
  else if (event.key === "Enter") enlarge(view.cursor);
  else if (event.key === "Escape") selectOnly([]);
  else if (event.key === "a" && command) selectOnly(view.listed);
  else if (event.key.toLowerCase() === "m" && !command) askWhereTo(view.selected.size ? [...view.selected] : [view.listed[view.cursor]]);
  else return;
  event.preventDefault();
}

function viewerKey(event) {
  const button = { ArrowLeft: "viewer-back", ArrowRight: "viewer-next", m: "viewer-move" }[event.key];
  if (!button) return;
  event.preventDefault();
  $(button).click();
}

function undoKey(event) {
  // A name that has been entered is no longer being typed.
  const entered = event.target === $("name") && (view.id === LEFT_OUT || $("name").value === names[view.id]);
  const typing = event.target.tagName === "INPUT" && event.target.value && !entered;
  if (typing || $("chooser").open || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? work.redo : work.undo)();
}

const CLICKS = {
  undo: () => work.undo(),
  redo: () => work.redo(),
  more: showMore,
  "to-sort": () => show(false),
  "to-review": () => show(true),
  "review-next": () => work.skip(),
  merge: () => ask(`Merge “${nameOf(view.id)}” into`, classes().filter((id) => id !== view.id), merge, { allowNew: false }),
  "select-all": () => selectOnly(view.listed),
  clear: () => selectOnly([]),
  move: () => askWhereTo([...view.selected]),
  enlarge: () => enlarge(view.selected.has(view.listed[view.cursor]) ? view.cursor : view.listed.findIndex((image) => view.selected.has(image))),
  "viewer-back": () => enlarge(view.cursor - 1),
  "viewer-next": () => enlarge(view.cursor + 1),
  "viewer-move": () => askWhereTo([view.listed[view.cursor]]),
};
for (const [id, onclick] of Object.entries(CLICKS)) $(id).onclick = () => onclick();
// Enter takes a guess, and must not press again the button that was last clicked.
$("desk").addEventListener("click", (event) => view.reviewing && event.detail && event.target.closest("button")?.blur());
$("name").onchange = rename;
// Leaving the name box redraws the list, which would swallow a click that had begun on it.
$("classes").onmousedown = (event) => {
  const button = event.target.closest(".class");
  if (!button || document.activeElement !== $("name")) return;
  event.preventDefault();
  $("name").blur();
  open(Number(button.dataset.id));
};
$("order").onchange = () => { Object.assign(view, { limit: PAGE, anchor: 0, cursor: 0 }); drawGrid(); };
$("grid").onkeydown = gridKey;
$("viewer").onkeydown = viewerKey;
$("viewer").onclose = () => point(view.cursor, true);
document.addEventListener("keydown", undoKey);
document.addEventListener("keydown", answerKey);
