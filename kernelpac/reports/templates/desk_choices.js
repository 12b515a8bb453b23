// Choosing a class, by a click or by typing. Only Enter or a click ever chooses, so that no name answers half-way.

const isSecondClick = (event) => event.detail === 2 && event.pointerType !== "touch";
const isCommand = (event) => event.ctrlKey || event.metaKey || event.altKey;
// Space is left to the button that has the focus.
const isTyping = (event) => !isCommand(event) && (/^\S$/u.test(event.key) || event.key === "Backspace");

// On a touch screen, a focused box would raise a keyboard over the choices.
const focusToType = (box) => matchMedia("(pointer: coarse)").matches || box.focus({ preventScroll: true });

// A class's key is its own number, so that no merge moves it. A name that is a number is its own key, and comes first.
function keyOf(id) {
  if (id < 0) return null;
  if (/^\d+$/.test(nameOf(id))) return nameOf(id);
  const key = String(id + 1);
  return named(key) === undefined ? key : null;
}

function choiceButton(id, choose, current) {
  const button = classButton(id, 1, (event) => isSecondClick(event) || choose(id, []));
  button.ariaCurrent = id === current;
  if (keyOf(id)) button.append(element("kbd", { className: "keys" }, keyOf(id)));
  return button;
}

// The classes that fit what was typed, and the one that is meant, if that is beyond doubt.
function matching(ids, typed) {
  if (!typed) return { found: ids };
  const exact = named(typed) ?? ids.find((id) => keyOf(id) === typed);
  // Only the start of a word counts, or "shirt" would pick "t-shirt".
  const partly = ids.filter((id) => id !== exact && ` ${nameOf(id)}`.toLowerCase().includes(` ${typed.toLowerCase()}`));
  if (ids.includes(exact)) return { found: [exact, ...partly], meant: exact };
  // A number that is nobody's key is not short for a longer one.
  const isClear = exact === undefined && partly.filter((id) => id !== LEFT_OUT).length === 1 && !/^\d+$/.test(typed);
  return { found: partly, meant: isClear ? partly[0] : undefined };
}

function listChoices(list, typed, ids, choose, { allowNew = true, current = NONE }) {
  const { found, meant } = matching(ids, typed);
  const scrolled = list.scrollTop;
  list.replaceChildren(...found.map((id) => choiceButton(id, choose, current)));
  if (meant !== undefined) list.firstChild.classList.add("target");
  if (typed && allowNew && named(typed) === undefined) {
    const make = () => choose(names.length, [["name", names.length, typed]]);
    list.append(element("button", { className: "new", onclick: make }, `New class “${typed}” `, element("kbd", { className: "keys" }, "Shift+Enter")));
  }
  list.scrollTop = scrolled;
}

function clearFilter(filter) {
  filter.value = "";
  filter.oninput();
}

// Enter takes the class that is meant. Where there is none it only goes to the first choice, for a second Enter to take.
function choiceKey(event, filter, list) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const stops = [filter, ...list.children];
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Escape" && !$("chooser").open) {
    clearFilter(filter);
    document.activeElement.blur();
  } else if (event.key === "Enter" && (event.repeat || (event.target === filter && tidy(filter.value)))) {
    const chosen = list.querySelector(event.shiftKey ? ".new, .target:only-child" : ".target");
    if (!event.repeat) (chosen ? chosen.click() : list.firstChild?.focus());
  } else {
    if (isTyping(event)) filter.focus();
    return;
  }
  event.preventDefault();
}

// Fill `holder` with a box to type in and a button for each of `ids`. `choose` gets a class and the steps that make it.
// A box that is there already stays, with what is being typed in it.
function offer(holder, ids, choose, options = {}) {
  if (!holder.firstChild) {
    holder.append(element("input", { className: "filter", maxLength: 100, autocomplete: "off" }), element("div", { className: "choices" }));
  }
  const [filter, list] = holder.children;
  filter.placeholder = options.allowNew === false ? "Type to find a class" : "Type to find a class, or to add one";
  filter.ariaLabel = filter.placeholder;
  filter.oninput = () => listChoices(list, tidy(filter.value), ids, choose, options);
  holder.onkeydown = (event) => choiceKey(event, filter, list);
  filter.oninput();
  return filter;
}

function ask(title, ids, choose, options) {
  $("chooser-title").textContent = title;
  $("chooser-choices").replaceChildren();
  const filter = offer($("chooser-choices"), ids, (...choice) => { $("chooser").close(); choose(...choice); }, options);
  $("chooser").showModal();
  focusToType(filter);
}
