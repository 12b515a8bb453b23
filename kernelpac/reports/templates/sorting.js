"use strict";
// The sorting desk of a cluster report. An image is its position in data.names. Users' text only ever
// goes into textContent and attributes. datasets/images/sorted_labels.py reads the file that this saves.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("sorting-data").textContent);
const PAGE = 240;
// In place of a class: not fitted or not answered; and put aside by the person.
const NONE = -1, LEFT_OUT = -2;
const STORAGE_KEY = `kernelpac-sorting-${data.key}`;
const originals = new Map(data.copies);
const cells = new Map(data.pictured.map((image, cell) => [image, cell]));
const doubtful = new Set(data.doubtful);
const thousands = (n) => n.toLocaleString("en");
const images = (n) => `${thousands(n)} image${n === 1 ? "" : "s"}`;

// ---- The work: a list of actions, replayed over the clusters. Undo drops the last; a reload reads the list.

let actions = [], undone = [];
// A class that was merged into another has the name null; one not yet named has "".
let names, classOf, moved;

const STEPS = {
  name(id, name) { names[id] = name; },
  merge(from, into) {
    classOf = classOf.map((id) => (id === from ? into : id));
    names[from] = null;
  },
  move(chosen, into) {
    for (const image of chosen) { classOf[image] = into; moved.add(image); }
  },
};

function apply(action) {
  for (const [step, ...values] of action) STEPS[step](...values);
}

function replay() {
  names = data.colours.map(() => "");
  classOf = Int32Array.from(data.clusters);
  moved = new Set();
  actions.forEach(apply);
}

function act(action, message) {
  actions.push(action);
  undone = [];
  apply(action);
  changed(message);
}

function shift(from, to, message) {
  if (!from.length) return;
  const action = from.pop();
  to.push(action);
  replay();
  const [step, chosen] = action.at(-1);
  if (step === "move" && data.review.includes(chosen[0])) view.question = data.review.indexOf(chosen[0]);
  changed(message);
}
const undo = () => shift(actions, undone, "Undone.");
const redo = () => shift(undone, actions, "Redone.");

function changed(message) {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(actions));
  } catch {
    $("not-kept").hidden = false;
  }
  $("status").textContent = message;
  draw();
}

function restore() {
  try {
    actions = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    $("not-kept").hidden = false;
  }
  undone = [];
  replay();
}

const classes = () => [...names.keys()].filter((id) => names[id] !== null);
const nameOf = (id) => (id === LEFT_OUT ? "Left out" : names[id] || `cluster ${id}`);
const tidy = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
const named = (name) => classes().find((id) => nameOf(id).toLowerCase() === name.toLowerCase());
const unanswered = () => data.review.filter((image) => classOf[image] === NONE);

// ---- labels.csv

function csvCell(text) {
  // The apostrophe keeps a spreadsheet from running the cell, and is taken off again on reading.
  const inert = /^['\s=+\-@＝＋－＠]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function labelsCsv() {
  const asked = new Map(data.review.map((image, at) => [image, `review ${at + 1} of ${data.review.length}`]));
  const rows = data.names.map((name, image) => {
    const fitted = data.clusters[image] !== NONE;
    const shown = fitted ? originals.get(image) ?? image : image;
    const origin = fitted ? (moved.has(shown) ? "moved" : "cluster") : asked.get(image) ?? "withheld";
    return [name, classOf[shown] < 0 ? "" : nameOf(classOf[shown]), origin, ...(data.groups ? [data.groups[image]] : []), ...Object.values(data.features)];
  });
  const header = ["item", "label", "origin", ...(data.groups ? ["group"] : []), ...Object.keys(data.features)];
  return [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}

function save() {
  const href = URL.createObjectURL(new Blob(["\ufeff", labelsCsv()], { type: "text/csv" }));
  element("a", { href, download: "labels.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const open = unanswered().length;
  $("status").textContent = open ? `Saved, with ${thousands(open)} unanswered: they count as errors.` : "Saved labels.csv.";
}

// ---- Pictures and choices

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const sheetStyles = document.head.appendChild(element("style")).sheet;
const styledSheets = new Set();

function paint(target, image) {
  const { columns } = data, cell = cells.get(image), sheet = Math.floor(cell / columns ** 2);
  if (!styledSheets.has(sheet)) {
    styledSheets.add(sheet);
    sheetStyles.insertRule(`[data-sheet="${sheet}"] { background-image: url(${data.sheets[sheet]}); background-size: ${100 * columns}%; }`);
  }
  const percent = (at) => `${(100 * (at % columns)) / Math.max(columns - 1, 1)}%`;
  target.dataset.sheet = sheet;
  target.style.backgroundPosition = `${percent(cell)} ${percent(Math.floor(cell / columns))}`;
  return target;
}
const picture = (image) => paint(element("span", { className: "picture" }), image);

// For each class, its pictured images, the typical first; and how many files it holds.
let members, sizes;

function tally() {
  members = new Map([...classes(), LEFT_OUT].map((id) => [id, []]));
  sizes = new Map([...members.keys()].map((id) => [id, 0]));
  for (const image of data.typicalFirst) members.get(classOf[image]).push(image);
  data.clusters.forEach((cluster, image) => {
    const id = classOf[originals.get(image) ?? image];
    if (cluster !== NONE) sizes.set(id, sizes.get(id) + 1);
  });
}

function classButton(id, nPictures, onclick) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = data.colours[id] ?? "#8993a1";
  const words = element("span", { className: "words" }, element("b", {}, nameOf(id)), element("small", {}, swatch, thousands(sizes.get(id))));
  const button = element("button", { className: "class", title: nameOf(id), onclick }, ...members.get(id).slice(0, nPictures).map(picture), words);
  button.dataset.id = id;
  return button;
}

// Fill `holder` with a box to type in and a button for each of `ids`. `choose` gets a class and the steps that make it.
function offer(holder, ids, choose, { allowNew = true, current = NONE } = {}) {
  const list = element("div", { className: "choices" });
  const prompt = allowNew ? "Type to find a class, or to add one" : "Type to find a class";
  const filter = element("input", { className: "filter", placeholder: prompt, ariaLabel: prompt, maxLength: 100, autocomplete: "off" });
  filter.oninput = () => {
    const typed = tidy(filter.value), exact = named(typed);
    // Only the start of a word counts, or typing a new class "shirt" would pick "t-shirt".
    const found = ids.filter((id) => ` ${nameOf(id)}`.toLowerCase().includes(` ${typed.toLowerCase()}`));
    found.sort((a, b) => (b === exact) - (a === exact));
    list.replaceChildren(...found.map((id) => {
      const button = classButton(id, 1, () => choose(id, []));
      button.ariaCurrent = id === current;
      return button;
    }));
    if (typed && allowNew && exact === undefined) {
      list.append(element("button", { onclick: () => choose(names.length, [["name", names.length, typed]]) }, `New class “${typed}”`));
    }
    if (typed) list.firstChild?.classList.add("target");
  };
  filter.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !tidy(filter.value)) return;
    event.preventDefault();
    list.firstChild?.click();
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

const view = { reviewing: false, id: 0, limit: PAGE, listed: [], selected: new Set(), anchor: 0, cursor: 0, question: 0 };

function draw() {
  tally();
  $("undo").disabled = !actions.length;
  $("redo").disabled = !undone.length;
  $("to-review").textContent = `Review ${thousands(data.review.length - unanswered().length)}/${thousands(data.review.length)}`;
  $("to-sort").ariaCurrent = $("review").hidden = !view.reviewing;
  $("to-review").ariaCurrent = $("sort").hidden = view.reviewing;
  if (view.reviewing) return drawReview();
  if (!members.has(view.id)) view.id = classes()[0];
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
    + (shown.some((image) => doubtful.has(image)) ? ". A “?” marks a label that another sample of images could change." : ".");
  $("grid").replaceChildren(...shown.map((image, at) => {
    const name = data.names[image], className = doubtful.has(image) && !moved.has(image) ? "photo doubtful" : "photo";
    const tile = element("div", { className, title: name, role: "option", tabIndex: -1, draggable: true }, picture(image), element("small", {}, name.split("/").pop()));
    tile.onclick = (event) => select(at, event.shiftKey);
    tile.ondblclick = () => enlarge(at);
    tile.ondragstart = (event) => {
      if (!view.selected.has(image)) select(at, false);
      event.dataTransfer.setData("text/plain", images(view.selected.size));
    };
    return tile;
  }));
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

function drawReview() {
  const image = data.review[view.question], typing = $("review-choices").contains(document.activeElement);
  paint($("review-picture"), image);
  $("review-place").textContent = `${thousands(view.question + 1)} of ${thousands(data.review.length)}`;
  $("review-back").disabled = !view.question;
  $("review-next").disabled = view.question === data.review.length - 1;
  $("review-next").textContent = classOf[image] === NONE ? "Skip" : "Next";
  const inOrder = classes().sort((a, b) => nameOf(a).localeCompare(nameOf(b), undefined, { numeric: true }));
  const filter = offer($("review-choices"), inOrder, answer, { current: classOf[image] });
  if (typing) focusToType(filter);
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
  act([...steps, ["move", chosen, id]], `Moved ${images(chosen.length)} to “${steps[0]?.[2] ?? nameOf(id)}”.`);
  if (!$("viewer").open) point(view.cursor, true);
}

function askWhereTo(chosen) {
  const others = [...members.keys()].filter((id) => id !== view.id);
  ask(`Move ${images(chosen.length)} to`, others, (id, steps) => move(chosen, id, steps));
}

function merge(into) {
  const from = view.id;
  view.id = into;
  act([["merge", from, into]], `Merged “${nameOf(from)}” into “${nameOf(into)}”.`);
}

function rename() {
  const name = tidy($("name").value), same = named(name || `cluster ${view.id}`);
  if (name === names[view.id]) return;
  if (same !== undefined && same !== view.id) merge(same);
  else act([["name", view.id, name]], name ? `Named “${name}”.` : "Name removed.");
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
  const image = data.review[view.question], open = unanswered().filter((other) => other !== image);
  const next = open.find((other) => data.review.indexOf(other) > view.question) ?? open[0] ?? image;
  view.question = data.review.indexOf(next);
  const message = open.length ? `Labelled “${steps[0]?.[2] ?? nameOf(id)}”.` : "All answered. Save labels.csv.";
  act([...steps, ["move", [image], id]], message);
}

function show(changes) {
  Object.assign(view, changes);
  draw();
  showTopOfDesk();
  if (view.reviewing) focusToType($("review-choices").firstChild);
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
  const typing = event.target.tagName === "INPUT" && event.target.value;
  if (typing || $("chooser").open || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? redo : undo)();
}

const CLICKS = {
  undo, redo, save,
  more: showMore,
  "to-sort": () => show({ reviewing: false }),
  "to-review": () => show({ reviewing: true, question: Math.max(0, data.review.indexOf(unanswered()[0])) }),
  "review-back": () => show({ question: view.question - 1 }),
  "review-next": () => show({ question: view.question + 1 }),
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
// The same report in another tab must not overwrite this one's work with an older list.
addEventListener("storage", (event) => {
  if (event.key === STORAGE_KEY) { restore(); draw(); }
});

restore();
$("status").textContent = actions.length ? "Your earlier work is restored." : "";
$("desk").hidden = false;
draw();
