// The questions and the result on the screen. All wording is set as text, never as markup.

const { protocol, words } = JSON.parse(document.getElementById("data").textContent);
const part = (id) => document.getElementById(id);
const given = []; // { test, code, text, typed }, in the order asked
let asked = null; // the test on the screen
let confirmed = null; // a far-off number that has been queried once

function say(phrase, values = {}) {
  return words.phrases[phrase].replace(/\{(\w+)\}/g, (slot, name) => (Object.hasOwn(values, name) ? values[name] : slot));
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text, dir: "auto" });
}

// Gives { number } or { problem }. A decimal comma is a point, and the digits may be Arabic, Persian, Devanagari or wide.
// Where its mark may also group thousands, only a `span` that rules one reading out settles it.
function numberIn(typed, span) {
  const text = typed
    .normalize("NFKC")
    .trim()
    .replace(/[\u0660-\u0669\u06f0-\u06f9]/g, (digit) => digit.charCodeAt(0) % 16)
    .replace(/[\u0966-\u096f]/g, (digit) => digit.charCodeAt(0) - 0x966)
    .replace("\u066b", ".")
    .replace("\u2212", "-");
  const number = Number(text.replace(",", "."));
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(number)) return { problem: say("not_a_number") };
  const mayGroup = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(text);
  const groupsByPoints = (1000000).toLocaleString(document.documentElement.lang).includes(".");
  if (mayGroup || (groupsByPoints && /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(text))) {
    const whole = Number(text.replace(/[.,]/, ""));
    const isPlain = isFar(span, whole) && span[0] <= number && number <= span[1];
    if (!isPlain) return { problem: say("ambiguous", { whole, decimal: text + "0" }) };
  }
  return { number };
}

function isFar(span, number) {
  if (!span || span[0] === span[1]) return false;
  const [low, high] = span, least = low - (high - low);
  return number < (low >= 0 ? Math.max(least, 0) : least) || number > high + (high - low);
}

function answer(code, text, typed = "") {
  given.push({ test: asked, code, text, typed });
  show();
}

function complain(problem) {
  part("problem").textContent = problem;
  part("number").setAttribute("aria-invalid", problem !== "");
}

function submit(event) {
  event.preventDefault();
  const typed = part("number").value.trim(), { span, unit } = words.questions[asked];
  const { number, problem } = numberIn(typed, span);
  if (problem) return complain(problem);
  const code = codeOf(protocol.tests[asked], number);
  if (protocol.total && pointsAndForce(protocol.total.terms[asked], code).points === null) return complain(say("no_points"));
  if (isFar(span, number) && confirmed !== number) {
    confirmed = number;
    return complain(say("far", { low: span[0], high: span[1] }));
  }
  answer(code, `${typed} ${unit}`.trim(), typed);
}

function ask(test, earlier) {
  const { text, unit, span, answers, is_typed: isTyped } = words.questions[test];
  [asked, confirmed] = [test, null];
  part("count").textContent = say("question", { n: given.length + 1 });
  part("question").textContent = text;
  part("choices").replaceChildren(
    ...answers.map(([code, label]) => {
      const button = element("button", label);
      // The second click of a double click would answer the next question.
      button.addEventListener("click", (event) => event.detail > 1 || answer(code, label));
      if (earlier && earlier.code === code) button.setAttribute("aria-current", "true");
      return button;
    }),
  );
  part("typed").hidden = !isTyped;
  part("other").hidden = answers.length === 0;
  part("number").setAttribute("aria-labelledby", answers.length ? "other unit" : "question unit");
  part("number").inputMode = (span ?? [-1])[0] < 0 ? "text" : "decimal"; // that keypad has no minus
  part("number").placeholder = span && !answers.length && span[0] < span[1] ? say("usual", { low: span[0], high: span[1] }) : "";
  part("number").value = earlier ? earlier.typed : "";
  part("unit").textContent = unit;
  complain("");
  return part(answers.length ? "question" : "number");
}

// A case that is not settled has no result. Where only a budget ended it, its likeliest outcome is named as that.
function conclude({ outcome, sdp, reached }) {
  const share = words.shares.find(([value]) => value === sdp), hasBlank = given.some(({ code }) => code === null);
  const isLikeliest = !reached && outcome !== null && protocol.limits.has_budget && !hasBlank;
  part("count").textContent = reached ? say("result") : "";
  part("outcome").textContent = reached ? words.outcomes[outcome] : say("no_result");
  part("unsettled").hidden = reached;
  part("unsettled").textContent = isLikeliest
    ? say("likeliest", { outcome: words.outcomes[outcome] })
    : say(outcome === null ? "handed_over" : "unsettled");
  part("sure").textContent = sdp === 1 ? say("certain") : share && (reached || isLikeliest) ? say("sure", { share: share[1] }) : "";
  part("copied").textContent = "";
  part("answers").replaceChildren(...given.flatMap(({ test, text }) => [element("dt", words.questions[test].text), element("dd", text)]));
  return part("outcome");
}

function show(earlier = null, takesFocus = true) {
  const end = follow(protocol, new Map(given.map(({ test, code }) => [test, code]))), isOpen = "test" in end;
  part("asking").hidden = !isOpen;
  part("result").hidden = isOpen;
  part("introduction").hidden = !isOpen;
  part("back").hidden = part("again").hidden = given.length === 0;
  const first = isOpen ? ask(end.test, earlier) : conclude(end);
  if (takesFocus) first.focus();
}

async function copy() {
  const shown = ["title", "outcome", "unsettled", "sure"].map(part).filter((line) => !line.hidden && line.textContent);
  const answers = given.map(({ test, text }) => `${words.questions[test].text}: ${text}`);
  try {
    await navigator.clipboard.writeText([...shown.map((line) => line.textContent), ...answers, part("fingerprint").textContent].join("\n"));
    part("copied").textContent = say("copied");
  } catch {
    getSelection().selectAllChildren(part("summary"));
    part("copied").textContent = say("not_copied");
  }
}

part("typed").addEventListener("submit", submit);
part("unavailable").addEventListener("click", (event) => event.detail > 1 || answer(null, say("unavailable")));
part("back").addEventListener("click", () => show(given.pop()));
part("again").addEventListener("click", () => {
  given.length = 0;
  show();
});
part("print").addEventListener("click", () => window.print());
part("copy").addEventListener("click", copy);
show(null, false);
