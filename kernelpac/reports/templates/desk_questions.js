// The desk's questions: one image at a time, and the classes to choose from.

// In milliseconds. A second tap this soon after an answer or a skip was not meant for the next image.
const DOUBLE_TAP = 350;
// So many classes are taken in at a glance, and a row of the likeliest would only repeat them.
const FEW_CLASSES = 6;

const answerBox = () => $("review-choices").firstChild;

function drawReview() {
  const { image, marked, place, hint, likeliest, badge } = work.question();
  $("review").classList.toggle("done", image === null);
  $("review-place").textContent = place;
  $("review-hint").textContent = hint;
  if (image === null) return;
  paint($("review-picture"), image);
  $("review-badge").textContent = badge ?? "";
  // The row keeps its height when it is empty, so that nothing below it moves.
  $("likeliest").hidden = !likeliest || classes().length <= FEW_CLASSES;
  $("likeliest").replaceChildren(...(likeliest ?? []).map((id) => choiceButton(id, answer, marked)));
  const filter = offer($("review-choices"), [...classes(), LEFT_OUT], answer, { current: marked });
  if (!classes().length) focusToType(filter);
}

function answer(id, steps) {
  clearFilter(answerBox());
  document.activeElement.blur();
  work.answer(id, steps);
}

// A finger's two taps may land on different buttons, so the clicks' own count does not tell.
function dropSecondTap(event) {
  if (!event.detail || !event.target.closest("button:not(#review-back)")) return;
  if ($("review").ariaDisabled) return event.stopPropagation();
  $("review").ariaDisabled = true;
  setTimeout(() => { $("review").ariaDisabled = null; }, DOUBLE_TAP);
}

function answerKey(event) {
  if (!$("review") || !view.reviewing || document.querySelector("dialog[open]")) return;
  if (isCommand(event) || event.repeat || event.isComposing || event.defaultPrevented) return;
  const { image, guess } = work.question();
  if (image === null) return;
  // The key goes on into the box.
  if (isTyping(event)) return answerBox().focus({ preventScroll: true });
  if (answerBox().value) return;
  if (event.key === "Enter" && guess !== NONE && event.target.tagName !== "BUTTON") answer(guess, []);
  else if (event.key === "Delete") answer(LEFT_OUT, []);
  else if (event.key === "ArrowRight") work.skip();
  else return;
  event.preventDefault();
}

$("review-next").onclick = () => {
  clearFilter(answerBox());
  work.skip();
};
$("review").addEventListener("click", dropSecondTap, true);
// Enter takes a guess, and must not press again the button that was last clicked.
$("desk").addEventListener("click", (event) => view.reviewing && event.detail && event.target.closest("button")?.blur(), true);
document.addEventListener("keydown", answerKey);
