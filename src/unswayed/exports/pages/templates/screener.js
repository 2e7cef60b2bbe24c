// The screen: a question or the result, the record beside it, and the guards against slips and lost work.

const DOUBLE_TAP = 500; // milliseconds after a change of the screen, in which a tap was meant for what stood there before
let asked = null; // the test on the screen, or null at the result
let settling = null; // the timer of a screen that takes no taps yet
let onYes = null; // what the open dialog asks leave for
let savedFile = ""; // the address of the last download, at which the browser holds the case's record

function settle() {
  clearTimeout(settling);
  document.body.classList.add("settling");
  settling = setTimeout(() => document.body.classList.remove("settling"), DOUBLE_TAP);
}

// The focus starts on "no", so a key that is pressed twice confirms nothing.
function query(texts, action) {
  for (const [id, text] of Object.entries(texts)) part(id).textContent = text;
  onYes = action;
  part("dialog").showModal();
  settle();
}

function closeDialog() {
  part("dialog").close();
  settle();
}

// A corrected answer takes the place of the old one, and all others stay.
function answer(entry) {
  if (given.size === 0) dateToday(); // The page may have stood open since yesterday.
  given.set(asked, entry);
  if (!history.state) history.pushState(true, "");
  show();
}

function complain(problem) {
  part("problem").textContent = problem;
  part("number").setAttribute("aria-invalid", problem !== "");
}

function submit(event) {
  event.preventDefault();
  const { entry, doubt, problem } = entryOf(asked, part("number").value.trim());
  complain(problem ?? "");
  part("number").focus();
  if (problem) return;
  if (!doubt || given.get(asked)?.typed === entry.typed) return answer(entry);
  query({ query: say("is_right", { value: entry.text }), reason: doubt, no: say("correct"), yes: say("confirm") }, () => answer(entry));
}

function choice({ code, text, is_number: isNumber }) {
  const shown = isNumber ? `${localised(text)} ${unitOf(asked)}`.trim() : text, button = element("button", shown);
  button.addEventListener("click", () => answer({ code, text: shown, cell: protocol.tests[asked].states[code] ?? code, typed: "" }));
  button.setAttribute("aria-current", given.get(asked)?.code === code);
  return button;
}

// A test with a few known values has buttons, and its field only on request.
function ask() {
  const { text, span, answers, field } = words.questions[asked], earlier = given.get(asked), input = part("number");
  const isOnRequest = answers.length > 0 && protocol.tests[asked].choices.length > 0 && !earlier?.typed;
  part("count").textContent = say("question", { n: placeOf(asked) + 1 });
  part("question").textContent = text;
  part("choices").replaceChildren(...answers.map(choice));
  part("unavailable").setAttribute("aria-current", earlier?.code === null);
  part("other").hidden = !field || !isOnRequest;
  part("typed").hidden = !field || isOnRequest;
  complain("");
  if (field) {
    input.type = FIELDS[field].type;
    input.inputMode = input.type === "text" && span && span[0] >= 0 ? "decimal" : "text"; // that keypad has no minus
    input.value = earlier?.typed ?? "";
    part("usual").textContent = usualOf(asked) && !answers.length ? say("usual", usualOf(asked)) : "";
    part("unit").textContent = unitOf(asked);
  }
  return part(answers.length ? "question" : "number");
}

function conclude(end) {
  for (const [id, text] of Object.entries(verdictOf(end))) part(id).textContent = text;
  part("count").textContent = say("result");
  part("forced").textContent = reasonsOf(end).join("\n");
  part("result").classList.toggle("open", !end.reached);
  part("check").hidden = !end.reached;
  part("totals").replaceChildren(...totalsOf(end).flatMap(({ label, text }) => [element("dt", label), element("dd", text)]));
  part("unasked").replaceChildren(...unasked().map((test) => element("li", words.questions[test].text)));
  part("copied").textContent = "";
  return part("outcome");
}

function answerLine(test) {
  const line = element("li", ""), button = element("button", "");
  button.append(element("span", words.questions[test].text, "asked"), element("b", answerShown(test)), element("span", say("change"), "change"));
  button.setAttribute("aria-current", test === asked);
  button.addEventListener("click", () => show(test));
  line.classList.toggle("void", isGatedOut(test));
  line.append(button);
  line.dir = button.dir = document.dir;
  return line;
}

// How many questions came before a test's.
function placeOf(test) {
  return given.has(test) ? [...given.keys()].indexOf(test) : given.size;
}

// Shows the question of an `earlier` test, or else where the case stands. Gives what should have the focus.
function draw(earlier) {
  const end = standing();
  asked = earlier ?? end.test ?? null;
  const isOpen = asked !== null;
  part("asking").hidden = !isOpen;
  part("result").hidden = part("tools").hidden = isOpen;
  part("skipped").hidden = isOpen || unasked().length === 0;
  part("answered").hidden = given.size === 0;
  part("back").disabled = placeOf(asked) === 0;
  part("answers").replaceChildren(...[...given.keys()].map(answerLine));
  return isOpen ? ask() : conclude(end);
}

function show(earlier) {
  draw(earlier).focus({ preventScroll: true });
  scrollTo(0, 0);
  settle();
}

function back() {
  show([...given.keys()][placeOf(asked) - 1]);
}

function hasWork() {
  return given.size > 0 || part("name").value !== "" || (!part("typed").hidden && part("number").value !== "");
}

// The date and the time on the device's own clock, as in 2027-01-31T14:05:59.
function now() {
  const moment = new Date();
  return new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

// Today's date goes into the field, unless the user has chosen another.
function dateToday() {
  const date = part("date"), isChosen = date.value !== date.defaultValue;
  date.defaultValue = now().slice(0, 10);
  if (!isChosen) date.value = date.defaultValue;
}

function clear() {
  given.clear();
  URL.revokeObjectURL(savedFile);
  part("name").value = part("number").value = "";
  part("date").value = part("date").defaultValue;
  dateToday();
}

function again() {
  const restart = () => (clear(), show());
  if (!hasWork()) return restart();
  query({ query: say("discard"), reason: say("not_stored"), no: say("keep"), yes: say("clear") }, restart);
}

// A case adds one entry to the browser's history, which holds no answer. Leaving that entry is taken for our own Back.
function browserBack() {
  if (history.state) return;
  if (!hasWork()) return history.back();
  history.forward();
  if (part("dialog").open) closeDialog();
  else if (placeOf(asked) > 0) back();
  else again();
}

// The file's name holds no person's, since a browser keeps a list of its downloads.
function download() {
  URL.revokeObjectURL(savedFile);
  savedFile = URL.createObjectURL(new Blob([csvOf(standing())], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: savedFile, download: `${log.fingerprint}-${now().replace(/[T:]/g, "-")}.csv` }).click();
  settle();
}

async function copy() {
  try {
    await navigator.clipboard.writeText(textOf(standing()));
    part("copied").textContent = say("copied");
  } catch {
    getSelection().selectAllChildren(document.querySelector("main"));
    part("copied").textContent = say("not_copied");
  }
}

const CLICKS = {
  back,
  again,
  download,
  copy,
  print: () => window.print(),
  unavailable: () => answer({ code: null, text: say("unavailable"), cell: log.no_result, typed: "" }),
  other() {
    [part("other").hidden, part("typed").hidden] = [true, false];
    part("number").focus();
    settle();
  },
  no: closeDialog,
  yes: () => (closeDialog(), onYes()),
};
for (const [id, action] of Object.entries(CLICKS)) part(id).addEventListener("click", action);
part("typed").addEventListener("submit", submit);
// A tap that is not taken leaves the focus where it is, and a key that is held down answers once.
addEventListener("mousedown", (event) => document.body.classList.contains("settling") && !event.target.matches("input") && event.preventDefault());
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
addEventListener("popstate", browserBack);
addEventListener("beforeunload", (event) => hasWork() && event.preventDefault());
addEventListener("beforeprint", () => {
  part("printed-name").textContent = part("name").value;
  part("printed-date").textContent = dateShown();
});
history.scrollRestoration = "manual";
clear();
draw();
