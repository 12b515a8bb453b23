// The work behind the desk in a cluster report: a list of actions, replayed over the clusters. Undo drops the last.
// The browser's storage keeps the list through a reload of this one report, and shares it among its tabs.

const STORAGE_KEY = `kernelpac-sorting-${data.key}`;
const SAVED_KEY = `${STORAGE_KEY}-saved`;
const cells = new Map(data.pictured.map((image, cell) => [image, cell]));
let actions = [];
let undone = [];
// The place in the review.
let asked = 0;
// The actions as text: as they were last saved to labels.csv, and as this tab last saw them in the storage.
let lastSaved = "[]";
let lastStored = null;
// Once the storage has failed, this tab holds work that the storage lacks, and goes its own way.
let storageWorks = true;
doubtful = new Set(data.doubtful);

const STEPS = {
  name(id, name) { names[id] = name; },
  merge(from, into) {
    if (from === into) return;
    classOf = classOf.map((id) => (id === from ? into : id));
    for (const absent of absentLines) if (absent.id === from) absent.id = into;
    names[from] = null;
  },
  move(chosen, into) {
    for (const image of chosen.flatMap((shown) => copiesOf.get(shown) ?? shown)) {
      classOf[image] = into;
      lineOf[image] = { ...lineOf[image], origin: "moved", label: undefined };
      moved.add(image);
    }
  },
  adopt(table) {
    adopt(linesOf(table));
    // The desk lists the least typical first, and new images belong there.
    typicalFirst = data.typicalFirst.toSorted((a, b) => added.has(a) - added.has(b));
  },
};

function apply(action) {
  for (const [step, ...values] of action) STEPS[step](...values);
}

function replay() {
  names = [...data.clusterNames];
  classOf = Int32Array.from(data.clusters);
  for (const [original, files] of copiesOf) files.forEach((image) => { classOf[image] = classOf[original]; });
  typicalFirst = data.typicalFirst;
  moved = new Set();
  added = new Set();
  lineOf = [];
  absentLines = [];
  if (data.earlier) STEPS.adopt(data.earlier);
  actions.forEach(apply);
}

function act(steps, message) {
  const seen = [...names];
  const action = catchUp() ? renumbered(steps, seen) : steps;
  actions.push(action);
  undone = [];
  apply(action);
  changed(message);
}

// The steps for the classes as another tab has left them. A class that the person has just made, or had `seen` and
// that has been merged away since, is found by its name or made anew.
function renumbered(steps, seen) {
  const making = [];
  const idNow = (id, name = seen[id] || `cluster ${id}`) => {
    if (id === LEFT_OUT || (id < seen.length && typeof names[id] === "string")) return id;
    if (named(name) !== undefined) return named(name);
    making.push(["name", names.length + making.length, name]);
    return making.at(-1)[1];
  };
  const [step, first, second] = steps.at(-1);
  const newName = steps.length > 1 ? steps[0][2] : undefined;
  let last = steps.at(-1);
  if (step === "move") last = [step, first, idNow(second, newName)];
  if (step === "name") last = [step, idNow(first, second), second];
  // No two classes may have one name.
  if (step === "name" && ![undefined, last[1]].includes(named(second))) last = ["merge", last[1], named(second)];
  if (step === "merge") last = [step, first, idNow(second)];
  return [...making, last];
}

function shift(from, to, message) {
  if (!from.length) return;
  const action = from.pop();
  to.push(action);
  replay();
  const [step, chosen] = action.at(-1);
  if (step === "move" && data.review.includes(chosen[0])) asked = data.review.indexOf(chosen[0]);
  changed(message);
}

function changed(message) {
  withStorage(() => {
    const text = JSON.stringify(actions);
    localStorage.setItem(STORAGE_KEY, text);
    lastStored = text;
  });
  $("status").textContent = message;
  draw();
}

// ---- The browser's storage

function withStorage(use) {
  try {
    if (storageWorks) return use();
  } catch {
    storageWorks = false;
  }
  warn("This browser will not keep your work through a reload. Save labels.csv before you leave.");
}

// Take over what another tab, or this one before a reload, has stored. Returns whether there was anything.
function catchUp() {
  const stored = withStorage(() => {
    lastSaved = localStorage.getItem(SAVED_KEY) ?? lastSaved;
    return localStorage.getItem(STORAGE_KEY);
  });
  if (!stored || stored === lastStored) return false;
  lastStored = stored;
  actions = JSON.parse(stored);
  undone = [];
  replay();
  // It may offer a class that is gone.
  $("chooser").close();
  draw();
  return true;
}

// ---- Save and Load

const unanswered = () => data.review.filter((image) => classOf[image] === NONE);

function save() {
  catchUp();
  const href = URL.createObjectURL(new Blob(["\ufeff", csvText(tableOf(currentLines()))], { type: "text/csv" }));
  element("a", { href, download: "labels.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  lastSaved = JSON.stringify(actions);
  withStorage(() => localStorage.setItem(SAVED_KEY, lastSaved));
  const open = unanswered().length;
  $("status").textContent = open ? `Saved, with ${thousands(open)} unanswered: they count as errors.` : "Saved labels.csv.";
}

async function load(file) {
  let lines;
  try {
    lines = readLines(new Uint8Array(await file.arrayBuffer()));
    checkFit(lines);
  } catch (error) {
    return warn(`${file.name} was not loaded: ${error.message}. To go on with it, run `, element("code", {}, "kernelpac cluster --labels"), " with that file.");
  }
  catchUp();
  const { merged, nKept } = withAnswersKept(lines);
  warn(nKept ? `${file.name} lacks the labels that you gave here to ${images(nKept)}. They are kept.` : "");
  act([["adopt", tableOf(merged)]], "");
  goOn(`Loaded ${file.name}.`);
}

// Show the place at which the work was left: in a review that is under way, the question after the last answer.
function goOn(message) {
  const open = unanswered();
  const lastAnswered = data.review.findLastIndex((image) => classOf[image] !== NONE);
  asked = Math.max(0, data.review.indexOf(data.review[lastAnswered + 1] ?? open[0]));
  view.reviewing = lastAnswered >= 0 && open.length > 0;
  $("status").textContent = message + (added.size ? ` New: ${images(added.size)}.` : "");
  draw();
}

// ---- Pictures

const sheetStyles = document.head.appendChild(element("style")).sheet;
const styledSheets = new Set();

function paint(target, image) {
  const { columns } = data, cell = cells.get(image), sheet = Math.floor(cell / columns ** 2);
  if (!styledSheets.has(sheet)) {
    styledSheets.add(sheet);
    sheetStyles.insertRule(`.picture[data-sheet="${sheet}"] { background-image: url(${data.sheets[sheet]}); background-size: ${100 * columns}%; }`);
  }
  const percent = (at) => `${(100 * (at % columns)) / Math.max(columns - 1, 1)}%`;
  target.dataset.sheet = sheet;
  target.style.backgroundPosition = `${percent(cell)} ${percent(Math.floor(cell / columns))}`;
  return target;
}

// ---- What the desk asks of its work

function goTo(at) {
  asked = at;
  draw();
}

const work = {
  act,
  undo: () => catchUp() || shift(actions, undone, "Undone."),
  redo: () => catchUp() || shift(undone, actions, "Redone."),
  canUndo: () => actions.length > 0,
  canRedo: () => undone.length > 0,
  classOfFile: (image) => (isFitted(image) ? classOf[image] : NONE),
  tagOf: (image) => (added.has(image) ? "new" : undefined),
  reviewTitle: () => `Review ${thousands(data.review.length - unanswered().length)}/${thousands(data.review.length)}`,
  question() {
    const image = data.review[asked], place = `${thousands(asked + 1)} of ${thousands(data.review.length)}`;
    $("review-back").disabled = !asked;
    $("review-next").disabled = asked === data.review.length - 1;
    $("review-next").textContent = classOf[image] === NONE ? "Skip" : "Next";
    const hint = "No guess is shown, so that the bound is about your labels. Finish sorting first. An image left unanswered counts as an error.";
    return { image, marked: classOf[image], guess: NONE, place, hint };
  },
  answer(id, steps) {
    const image = data.review[asked], open = unanswered().filter((other) => other !== image);
    const next = open.find((other) => data.review.indexOf(other) > asked) ?? open[0] ?? image;
    asked = data.review.indexOf(next);
    const message = open.length ? `Labelled “${steps[0]?.[2] ?? nameOf(id)}”.` : "All answered. Save labels.csv.";
    act([...steps, ["move", [image], id]], message);
  },
  skip: () => goTo(Math.min(asked + 1, data.review.length - 1)),
};

$("save").onclick = save;
$("review-back").onclick = () => goTo(asked - 1);
$("load").onclick = () => $("load-file").click();
$("load-file").onchange = async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
};
// A tab that was asleep misses this event, so each change and each Save catches up as well.
addEventListener("storage", catchUp);
addEventListener("beforeunload", (event) => {
  if (JSON.stringify(actions) !== lastSaved) event.preventDefault();
});

$("desk").hidden = false;
replay();
catchUp();
if (actions.length) goOn("Your work in this report is restored.");
else goOn(data.earlier ? "This is your work as last saved." : "");
