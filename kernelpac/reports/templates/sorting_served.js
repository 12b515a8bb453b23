// The work behind the desk when `kernelpac label` serves it. The server owns it: see jobs/labelling/server.py.

let state;
// Requests go one after the other, so that none is lost while another is under way.
let queue = Promise.resolve();
// Whether the question on screen has been answered already.
let awaitsQuestion = false;

const pictureAddress = (image, large) => `picture/${image}/${large ? "large" : "small"}`;

function paint(target, image) {
  target.style.backgroundImage = `url(${pictureAddress(image, target.classList.contains("large"))})`;
  return target;
}

// ---- Talking to the server

const STOPPED = "kernelpac has stopped, so that was not saved. All before it was. Run the same command, and open the new address.";

async function request(verb, steps) {
  const body = JSON.stringify({ steps, names, version: state?.version });
  const response = await fetch(verb, verb === "state" ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if (response.status === 500) throw new Error(await response.text(), { cause: "server" });
  return response.json();
}

async function exchange(verb, steps, message) {
  if (state?.finished) return;
  const next = await request(verb, steps);
  if (verb === "state" && next.version === state?.version) return;
  // A question must be in view before it can be answered.
  if (next.question !== null) await element("img", { src: pictureAddress(next.question, true) }).decode().catch(() => {});
  state = next;
  ({ names, classOf, typicalFirst } = state);
  moved = new Set(state.moved);
  doubtful = new Set(state.doubtful);
  if (state.finished) return drawFinished();
  drawStanding(message);
  draw();
}

function send(verb, steps = [], message = "") {
  queue = queue
    .then(() => exchange(verb, steps, message))
    .catch((error) => warn(error.cause === "server" ? error.message : STOPPED))
    .finally(() => { $("desk").hidden = false; });
  return queue;
}

// ---- Where the work stands

const paragraphs = (lines) => lines.map((line) => element("p", {}, line));

function drawStanding(message) {
  const insist = () => send("act", state.heldBack, "Changed.");
  warn(state.refusal, ...(state.heldBack.length ? [" ", element("button", { id: "insist", onclick: insist }, "Use this tab's answer")] : []));
  $("status").textContent = state.refusal ? "" : message;
  const nSkipped = state.skipped.length;
  const cost = ` ${thousands(nSkipped)} skipped ${nSkipped === 1 ? "counts" : "count"} as wrong.`;
  $("claim").textContent = state.claim + (nSkipped ? cost : "");
  $("news").textContent = state.news;
  $("news").hidden = !state.news;
  $("to-skipped").hidden = !nSkipped;
}

function drawFinished() {
  const className = state.isComplete ? "certificate" : "notice";
  const lines = [...state.lines, "labels.csv is saved. You can close this page."];
  $("desk").replaceChildren(element("div", { id: "finished", className }, ...paragraphs(lines)));
}

async function finish() {
  await send("state");
  if (state.isComplete) return send("finish");
  $("unfinished").replaceChildren(...paragraphs(state.lines));
  $("finishing").showModal();
}

// ---- What the desk asks of its work

// With fewer answers than this, the estimate of those to go is little more than an upper limit.
const TOO_EARLY_TO_TELL = 20;
const HINTS = {
  learning: "Enter alone takes the guess.",
  audit: "This is a random check of the labels, so no guess is shown. A skip counts as wrong.",
  again: "Your other answers speak against the one that you gave for this image, so please look again. That answer is not shown.",
  review: "This image tests the model that you will train, so no guess is shown. A skip counts as an error.",
};
const BADGES = { audit: "Random check", again: "Asked again", review: "Review" };

function progressInWords() {
  const answered = `${thousands(state.nAnswers)} answered`;
  if (state.question === null) return answered;
  const nToGo = thousands(Number(state.nToGo.toPrecision(2)));
  return `${answered}, ${state.nAnswers < TOO_EARLY_TO_TELL ? "perhaps up to" : "about"} ${nToGo} to go`;
}

const work = {
  act: (steps, message) => send("act", steps, message),
  confirm: (chosen, id) => send("act", [["move", chosen, id]], `Confirmed ${images(chosen.length)} as “${nameOf(id)}”.`),
  undo: () => send("undo", [], "Undone."),
  redo: () => send("redo", [], "Redone."),
  canUndo: () => state.canUndo,
  canRedo: () => state.canRedo,
  sizes: () => state.sizes,
  tagOf(image) {
    if (moved.has(image)) return "answered";
    return state.skipped.includes(image) ? "skipped" : "";
  },
  reviewTitle: () => "Answer",
  question() {
    const guess = state.likeliest[0] ?? NONE;
    const hint = state.kind === "learning" && guess === NONE ? "Type the name of its class." : HINTS[state.kind] ?? state.lines.join(" ");
    return { image: state.question, marked: guess, guess, place: progressInWords(), hint, likeliest: state.likeliest, badge: BADGES[state.kind] };
  },
  async answer(id, steps) {
    if (awaitsQuestion) return;
    awaitsQuestion = true;
    await send("act", [...steps, ["move", [state.question], id]], id === NONE ? "Skipped." : `Labelled “${steps[0]?.[2] ?? nameOf(id)}”.`);
    awaitsQuestion = false;
  },
  skip: () => work.answer(NONE, []),
};

$("save").onclick = finish;
$("finish-anyway").onclick = () => send("finish");
$("to-skipped").onclick = () => send("act", [["reopen", state.skipped]], "The skipped are asked again.").then(() => show(true));
addEventListener("focus", () => state && send("state"));
view.reviewing = true;
send("state");
