// The work behind the desk when `kernelpac label` serves it. The server owns it: see jobs/labelling/server.py.

let state, busy = false, shown = null;
const pictureAddress = (image, large) => `picture/${image}/${large ? "large" : "small"}`;

function paint(target, image) {
  target.style.backgroundImage = `url(${pictureAddress(image, target.classList.contains("large"))})`;
  return target;
}

async function send(verb, steps, message = "") {
  if (busy) return;
  busy = true;
  try {
    const body = JSON.stringify({ steps, names, version: state?.version });
    const response = await fetch(verb, verb === "state" ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const next = await response.json();
    // A question must be in view before it can be answered.
    if (next.question !== null) await element("img", { src: pictureAddress(next.question, true) }).decode().catch(() => {});
    state = next;
    ({ names, classOf, typicalFirst } = state);
    [moved, doubtful] = [new Set(state.moved), new Set(state.doubtful)];
    if (verb === "finish") return $("desk").replaceChildren(element("p", { className: "certificate" }, `${state.sentence} labels.csv is saved. You can close this page.`));
    warn(state.refusal);
    $("status").textContent = state.refusal ? "" : message;
    $("desk").hidden = false;
    // An action on other items must not leave the box to type in, or the focus, behind.
    if (verb !== "state" || shown !== state.version) draw();
    shown = state.version;
  } catch {
    $("desk").hidden = false;
    warn("kernelpac has stopped, so that was not saved. All before it was. Run the same command, and open the new address.");
  } finally {
    busy = false;
  }
}

const TOO_EARLY_TO_TELL = 20;
const HINTS = {
  learning: "Enter takes the guess.",
  audit: "This is a random check of the labels, so no guess is shown. A skip counts as wrong.",
  review: "This image tests the model that you will train, so no guess is shown. A skip counts as an error.",
};

const work = {
  act: (steps, message) => send("act", steps, message),
  undo: () => send("undo", [], "Undone."),
  redo: () => send("redo", [], "Redone."),
  canUndo: () => state.canUndo,
  canRedo: () => state.canRedo,
  classOfFile: (image) => classOf[image],
  reviewTitle: () => "Answer",
  question() {
    const guess = state.kind === "learning" ? classOf[state.question] : NONE;
    const toGo = `, ${state.nAnswers < TOO_EARLY_TO_TELL ? "perhaps up to" : "about"} ${thousands(Number(state.nToGo.toPrecision(2)))} to go`;
    const place = `${thousands(state.nAnswers)} answered${state.question === null ? "" : toGo}`;
    const hint = state.kind === "learning" && guess === NONE ? "Type the name of its class." : HINTS[state.kind] ?? state.sentence;
    return { image: state.question, marked: guess, guess, place, hint };
  },
  answer: (id, steps) => send("act", [...steps, ["move", [state.question], id]], id === NONE ? "Skipped." : `Labelled “${steps[0]?.[2] ?? nameOf(id)}”.`),
  skip: () => work.answer(NONE, []),
};

$("save").onclick = () => send("finish");
addEventListener("focus", () => state && $("save") && send("state"));
view.reviewing = true;
send("state");
