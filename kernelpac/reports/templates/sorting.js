"use strict";
// The sorting desk. An image is its position in data.names. Users' text only ever goes into textContent and
// attributes. The scripts desk_*.js follow, each with one part of the desk. The last script, sorting_stored.js or
// sorting_served.js, brings `work` and `paint`.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("sorting-data").textContent);
// The tiles that are shown at once. More would make the grid slow to draw.
const PAGE = 240;
// In place of a class: not fitted or not answered;
const NONE = -1;
// or put aside as junk.
const LEFT_OUT = -2;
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

// ---- Pictures and classes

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
  // Only the server can count an image whose class is kept from the page.
  if (work.sizes) return work.sizes().forEach(([id, size]) => sizes.set(id, size));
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

// ---- What is on screen

const view = { reviewing: false, id: 0, limit: PAGE, listed: [], selected: new Set(), anchor: 0, cursor: 0, range: [] };

// A press may first enter a name that was being typed. Drawing then would replace what is pressed, and lose the click.
const press = { isDown: false, owesDrawing: false };

function endPress() {
  press.isDown = false;
  setTimeout(() => press.owesDrawing && draw());
}

function draw() {
  tally();
  $("undo").disabled = !work.canUndo();
  $("redo").disabled = !work.canRedo();
  press.owesDrawing = press.isDown;
  if (press.isDown) return;
  $("to-review").textContent = work.reviewTitle();
  $("to-review").ariaCurrent = view.reviewing;
  $("to-sort").ariaCurrent = !view.reviewing;
  $("review").hidden = !view.reviewing;
  $("sort").hidden = view.reviewing;
  if (view.reviewing) drawReview();
  else drawSorting();
}

function showTopOfDesk() {
  if ($("desk").getBoundingClientRect().top < 0) $("desk").scrollIntoView();
}

function show(reviewing) {
  view.reviewing = reviewing;
  draw();
  showTopOfDesk();
  document.activeElement.blur();
}

function undoKey(event) {
  // A name that has been entered is no longer being typed.
  const entered = event.target === $("name") && (view.id === LEFT_OUT || $("name").value === names[view.id]);
  const typing = event.target.tagName === "INPUT" && event.target.value && !entered;
  if (typing || $("chooser").open || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? work.redo : work.undo)();
}

$("undo").onclick = () => work.undo();
$("redo").onclick = () => work.redo();
$("to-sort").onclick = () => show(false);
$("to-review").onclick = () => show(true);
document.addEventListener("keydown", undoKey);
document.addEventListener("mousedown", (event) => { press.isDown = event.button === 0 && Boolean(event.target.closest("button, .photo")); }, true);
for (const type of ["mouseup", "dragend", "contextmenu", "keydown"]) document.addEventListener(type, endPress, true);
