// The desk's list of classes, and the grid in which one class's images are selected, moved and confirmed.

function drawSorting() {
  if (!members.has(view.id)) view.id = classes()[0] ?? LEFT_OUT;
  drawClasses();
  drawName();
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
}

function drawName() {
  $("name").value = view.id === LEFT_OUT ? "Left out of training" : names[view.id];
  $("name").placeholder = `Name cluster ${view.id}`;
  $("name").disabled = view.id === LEFT_OUT;
  $("merge").disabled = view.id === LEFT_OUT || classes().length < 2;
  for (const id of ["confirm", "viewer-confirm"]) $(id).hidden = !work.confirm;
}

function tileOf(image, at) {
  const name = data.names[image];
  const properties = { className: "photo", title: name, role: "option", tabIndex: -1, draggable: true };
  const tile = element("div", properties, picture(image), element("small", {}, name.split("/").pop()));
  tile.classList.toggle("doubtful", doubtful.has(image) && !moved.has(image));
  const tag = work.tagOf?.(image);
  if (tag) tile.append(element("span", { className: "tag" }, tag));
  tile.onclick = (event) => (event.shiftKey ? selectUpTo(at) : toggle(at));
  tile.ondblclick = () => enlarge(at);
  tile.ondragstart = (event) => {
    if (!view.selected.has(image)) selectOnly([image]);
    event.dataTransfer.setData("text/plain", images(view.selected.size));
  };
  return tile;
}

function drawGrid() {
  const hadFocus = $("grid").contains(document.activeElement);
  view.listed = [...members.get(view.id)];
  if ($("order").value === "doubtful") view.listed.reverse();
  view.selected = new Set(view.listed.filter((image) => view.selected.has(image)));
  $("grid").replaceChildren(...view.listed.slice(0, view.limit).map(tileOf));
  const size = sizes.get(view.id);
  // Where the work counts, an image is missing only because it is being asked about, and its class must not show.
  const nUnlisted = work.sizes ? 0 : size - view.listed.length;
  $("count").textContent = images(size) + (nUnlisted ? `, of which ${thousands(nUnlisted)} are copies or not pictured.` : ".")
    + ($("grid").querySelector(".doubtful") ? " A “?” marks a doubtful label." : "");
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

function open(id) {
  Object.assign(view, { id, limit: PAGE, selected: new Set(), anchor: 0, cursor: 0, range: [] });
  draw();
  $("classes").querySelector("[aria-current=true]").focus({ preventScroll: true });
  showTopOfDesk();
}

function showMore() {
  view.limit += PAGE;
  drawGrid();
}

// ---- Selecting

// Make one tile the grid's stop for the Tab key.
function point(at, focus) {
  const tiles = $("grid").children;
  tiles[view.cursor]?.setAttribute("tabindex", -1);
  view.cursor = Math.max(0, Math.min(at, tiles.length - 1));
  tiles[view.cursor]?.setAttribute("tabindex", 0);
  if (focus) tiles[view.cursor]?.focus({ preventScroll: true });
}

// Go to a tile, from which the next range will start.
function anchorAt(at) {
  point(at, true);
  view.anchor = view.cursor;
  view.range = [];
}

function toggle(at) {
  if (!view.selected.delete(view.listed[at])) view.selected.add(view.listed[at]);
  anchorAt(at);
  drawSelection();
}

// The range from the anchor replaces the last one, so that it shrinks as well as grows.
function selectUpTo(at) {
  point(at, true);
  view.range.forEach((image) => view.selected.delete(image));
  view.range = view.listed.slice(Math.min(view.cursor, view.anchor), Math.max(view.cursor, view.anchor) + 1);
  view.range.forEach((image) => view.selected.add(image));
  drawSelection();
}

function selectOnly(chosen) {
  view.selected = new Set(chosen);
  view.anchor = view.cursor;
  view.range = [];
  drawSelection();
}

function arrow(step, extendsRange) {
  const at = view.cursor + step;
  if (at >= view.limit) showMore();
  if (extendsRange) selectUpTo(at);
  else anchorAt(at);
  document.activeElement.scrollIntoView({ block: "nearest" });
}

// ---- Moving, confirming, merging and naming

function move(chosen, id, steps) {
  if (id === view.id || !chosen.length) return drawClasses();
  work.act([...steps, ["move", chosen, id]], `Moved ${images(chosen.length)} to “${steps[0]?.[2] ?? nameOf(id)}”.`);
  if (!$("viewer").open) anchorAt(view.cursor);
}

function confirmLabels(chosen) {
  if ($("confirm").hidden) return;
  work.confirm(chosen, view.id);
  selectOnly([]);
  if (!$("viewer").open) anchorAt(view.cursor);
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

function nameKey(event) {
  if (event.key !== "Escape" || event.isComposing) return;
  drawName();
  $("name").blur();
  point(view.cursor, true);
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

function gridKey(event) {
  const across = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  const letter = isCommand(event) ? "" : event.key.toLowerCase();
  const chosen = view.selected.size ? [...view.selected] : [view.listed[view.cursor]];
  if (step) arrow(step, event.shiftKey);
  else if (event.key === " ") (event.shiftKey ? selectUpTo : toggle)(view.cursor);
  else if (event.key === "Enter") enlarge(view.cursor);
  else if (event.key === "Escape") selectOnly([]);
  else if (event.key === "a" && isCommand(event)) selectOnly(view.listed);
  else if (letter === "m") askWhereTo(chosen);
  else if (letter === "c" && !event.repeat) confirmLabels(chosen);
  else return;
  event.preventDefault();
}

function viewerKey(event) {
  const button = { ArrowLeft: "viewer-back", ArrowRight: "viewer-next", m: "viewer-move", c: "viewer-confirm" }[event.key];
  if (!button || isCommand(event)) return;
  event.preventDefault();
  $(button).click();
}

const GRID_CLICKS = {
  more: showMore,
  merge: () => ask(`Merge “${nameOf(view.id)}” into`, classes().filter((id) => id !== view.id), merge, { allowNew: false }),
  "select-all": () => selectOnly(view.listed),
  clear: () => selectOnly([]),
  move: () => askWhereTo([...view.selected]),
  confirm: () => confirmLabels([...view.selected]),
  enlarge: () => enlarge(view.selected.has(view.listed[view.cursor]) ? view.cursor : view.listed.findIndex((image) => view.selected.has(image))),
  "viewer-back": () => enlarge(view.cursor - 1),
  "viewer-next": () => enlarge(view.cursor + 1),
  "viewer-move": () => askWhereTo([view.listed[view.cursor]]),
  "viewer-confirm": () => confirmLabels([view.listed[view.cursor]]),
};
for (const [id, onclick] of Object.entries(GRID_CLICKS)) $(id).onclick = () => onclick();
$("name").onchange = rename;
$("name").onkeydown = nameKey;
$("order").onchange = () => { Object.assign(view, { limit: PAGE, anchor: 0, cursor: 0, range: [] }); drawGrid(); };
$("grid").onkeydown = gridKey;
$("viewer").onkeydown = viewerKey;
$("viewer").onclose = () => anchorAt(view.cursor);
