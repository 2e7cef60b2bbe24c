"use strict";
// Follows a protocol for one case, as policies/following.py, policies/walking.py, policies/policy.py and core/scoring.py do.
// In the data, null stands for an infinity.

const UNFORCED = -1;
const ALMOST_CERTAIN = 0.9999;
const JUST_OVER_ONE = 1 + 1e-12;
const HANDED_OVER = { outcome: null, sdp: null, reached: false };
const UNSCORED = { outcome: null, sdp: 1, reached: false, unscored: true };
const SCORE_UNIT = 2 ** -10, SKIPPED = -1e200, ALL_TESTS = -1, NO_MORE = -2; // as in core/stages.py
const PLAIN_SUM = { counted: [], is_mean: false, min_answered: null, gates: [] };

function rangeOf(cuts, value) {
  return cuts.filter((cut) => cut <= value).length;
}

// What a value adds and forces. Its points are null where the rule refuses it.
function pointsAndForce(term, value) {
  const range = rangeOf(term.cuts, value);
  const points = term.points[range] === null ? null : term.points[range] + term.slopes[range] * value;
  return { points, force: term.forces[range] };
}

// The code of a typed number: its bin, or the number itself.
function codeOf(test, number) {
  return test.cutoffs === null ? number : rangeOf(test.cutoffs, number);
}

// Whether a result is none of its test's choices, where that has any.
function isUnlisted({ choices }, value) {
  return value !== null && choices.length > 0 && !choices.includes(value);
}

// Whether the nodes never saw such a result, and only the rule can decide on it.
function isForeign({ tests, total, domains }, test, value) {
  const isOutside = value !== null && (value < (domains[test][0] ?? -Infinity) || value > (domains[test][1] ?? Infinity));
  return isOutside || (!total?.is_exact && isUnlisted(tests[test], value));
}

function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}

// One case under a rule that is a sum. Each test has an item, whose `points` are null while it has no result.
// An item `isOpen` while its answer is to come, `isBlank` if it is prorated for, and `isPending` if a gate may yet skip it.
// A gate without an answer `isBlankGate`: it skips nothing, though its own points may be unknown.
class Tally {
  constructor({ total, reach }, answers) {
    const { gates, min_answered: isProrated } = (this.scoring = total.scoring ?? PLAIN_SUM);
    const gatesOf = (test) => gates.filter((gate) => gate.skips.includes(test));
    this.total = total;
    this.start = total.intercept + total.slack;
    this.items = total.terms.map((term, test) => {
      const isSkipped = gatesOf(test).some((gate) => gate.answers.includes(answers.get(gate.item)));
      const value = isSkipped ? null : (answers.get(test) ?? null);
      const { points, force } = value === null ? { points: isSkipped ? 0 : null, force: UNFORCED } : pointsAndForce(term, value);
      const least = term.least ?? -Infinity, most = term.most ?? Infinity;
      const ends = [reach[test][0] ?? -Infinity, reach[test][1] ?? Infinity], takesBlank = least === most && least === term.guess;
      const isUnseen = points === null && !(answers.has(test) && takesBlank);
      const [lowest, highest] = takesBlank ? ends : [least, most], own = points ?? term.guess;
      const isBlank = isUnseen && answers.has(test) && isProrated !== null;
      const isBlankGate = value === null && answers.has(test) && gates.some((gate) => gate.item === test);
      const isTelling = isBlankGate || (isBlank && this.scoring.counted.includes(test)); // a blank that changes what others count for
      const [above, below] = (isUnseen && !isTelling) || isSkipped ? [0, 0] : [Math.max(own - lowest, 0), Math.max(highest - own, 0)];
      return { ...term, test, value, points, force, least, most, above, below, ends, isSkipped, isUnseen, isBlank, isBlankGate, isOpen: isUnseen && !isBlank };
    });
    for (const item of this.items) item.isAwaited = item.isOpen && !item.isBlankGate;
    for (const [test, item] of this.items.entries()) item.isPending = !item.isSkipped && gatesOf(test).some((gate) => this.items[gate.item].isAwaited);
    this.counted = this.scoring.counted.map((test) => this.items[test]);
    this.blanks = this.counted.filter((item) => item.isBlank).length;
    this.forced = Math.max(...this.items.map((item) => item.force));
  }

  // The outcomes that an answer which the case still lacks could force.
  get threats() {
    return this.items.filter((item) => item.isUnseen).flatMap((item) => item.forces).filter((force) => force !== UNFORCED);
  }

  // What a sum of points counts for, where so many items are blank; NaN where those are too many.
  prorated(points, blanks = this.blanks) {
    const { min_answered: fewest } = this.scoring, count = this.counted.length;
    return fewest === null ? points : count - blanks < fewest ? NaN : points * (count / (count - blanks));
  }

  // The lowest and the highest points that the case can be scored with, and whether its answers may be, or are, too few.
  // Each item can add the least and the most that `reach` has for it.
  prospect(reach = this.items.map((item) => item.ends)) {
    const mayGo = this.counted.filter((item) => item.isOpen || (item.isBlank && item.isPending));
    const blanks = this.counted.filter((item) => item.isBlank && !item.isPending).length;
    const [lowest, highest] = [-1, 1].map((sign, end) => {
      const own = (item) => sign * (item.isOpen ? reach[item.test][end] : item.isBlank ? 0 : (item.points ?? item.guess));
      const most = (item) => (item.isPending ? Math.max(own(item), 0) : own(item));
      if (this.scoring.min_answered === null) return sign * sum(this.items, most);
      const sums = [sum(this.counted.filter((item) => !mayGo.includes(item)), most)];
      for (const points of mayGo.map(most).sort((first, second) => second - first || 0)) sums.push(sums.at(-1) + points);
      return sign * Math.max(...sums.map((points, count) => this.prorated(points, blanks + mayGo.length - count)).filter((points) => !isNaN(points)));
    });
    return { lowest, highest, mayFail: isNaN(this.prorated(0, blanks + mayGo.length)), hasFailed: isNaN(this.prorated(0, blanks)) };
  }

  // The end of a case that nothing to come can change, or null.
  get settled() {
    if (!this.total.is_exact) return null;
    const { lowest, highest, mayFail, hasFailed } = this.prospect(), certain = (outcome) => ({ outcome, sdp: 1, reached: true });
    const forced = Math.max(...this.items.map((item) => (item.isPending ? UNFORCED : item.force)));
    const pending = this.items.filter((item) => item.isPending && item.force !== UNFORCED).map((item) => item.force);
    const threats = [...this.threats, ...pending];
    if (forced !== UNFORCED) return threats.some((force) => force > forced) ? null : certain(forced);
    if (hasFailed) return pending.length || this.items.some((item) => item.isOpen && Math.max(...item.forces) !== UNFORCED) ? null : UNSCORED;
    const [low, high] = [lowest, highest].map((points) => rangeOf(this.total.cutoffs, this.start + points));
    return low === high && !mayFail && threats.every((force) => force === low) ? certain(low) : null;
  }

  // The end of a case that has only a likeliest outcome.
  get guess() {
    const unseen = this.items.filter((item) => item.points === null && !item.isBlank), known = sum(this.items, (item) => item.points ?? 0);
    const [least, most] = ["least", "most"].map((part) => sum(unseen, (item) => item[part]));
    const [guess, pull] = ["guess", "pull"].map((part) => sum(unseen, (item) => item[part] / (JUST_OVER_ONE + item.pull)));
    const total = this.start + this.prorated(known + Math.min(Math.max((guess + pull * (this.start + known)) / (1 - pull), least), most));
    if (this.forced === UNFORCED && isNaN(total)) return { ...UNSCORED, sdp: null };
    return { outcome: this.forced === UNFORCED ? rangeOf(this.total.cutoffs, total) : this.forced, sdp: null, reached: false };
  }

  // The lowest and the highest total of the tests that have been `counted`, allowing for blanks and for other results.
  range(counted) {
    return [
      this.start + sum([...this.items.entries()], ([test, item]) => (counted.includes(test) ? (item.points ?? item.least) : -item.below)),
      this.start + sum([...this.items.entries()], ([test, item]) => (counted.includes(test) ? (item.points ?? item.most) : item.above)),
    ];
  }
}

// The diagram's own move: { test } for the one to ask next, or else { outcome, sdp, reached }.
function move(protocol, answers, tally) {
  const { nodes, common_ladder: common } = protocol, read = new Set();
  const isDue = (test) => !answers.has(test) && !tally?.items[test].isSkipped;
  const stopAt = (place) => (nodes[place][0] === "hand over" ? HANDED_OVER : { outcome: nodes[place][1], sdp: nodes[place][2], reached: nodes[place][3] });

  function climb(tests, rungs, first) {
    for (const [rung, test] of tests.entries()) {
      if (isDue(test)) return { test };
      const [lowest, highest] = tally.range(tests.slice(0, rung + 1));
      const band = rungs[rung].find(([low, high]) => (low ?? -Infinity) <= lowest && (high === null || highest < high));
      if (band && rung + 1 >= first) {
        const end = stopAt(band[2]);
        return { ...end, sdp: end.sdp && Math.min(end.sdp, ALMOST_CERTAIN) };
      }
    }
    return tally.guess;
  }

  function stop(end) {
    const unread = [...answers.keys()].filter((test) => !read.has(test) && (tally || answers.get(test) !== null || protocol.tests[test].column.takes_blank));
    if ([...read].some((test) => isUnlisted(protocol.tests[test], answers.get(test) ?? null))) return tally.guess;
    if (end.sdp === 1 || unread.length === 0) return end;
    if (tally === null) return HANDED_OVER;
    const speaksAgainst = ({ above, below }) => (above > 0 && end.outcome < protocol.outcomes.length - 1) || (below > 0 && end.outcome > 0);
    if (!unread.some((test) => speaksAgainst(tally.items[test]))) return end;
    return common === null ? tally.guess : walk(common);
  }

  function walk(place) {
    const [kind, ...parts] = nodes[place];
    if (kind === "hand over") return HANDED_OVER;
    if (kind === "stop") return stop(stopAt(place));
    if (kind === "ladder") return climb(...parts);
    const [test, cuts, then, blank] = parts;
    if (isDue(test)) return { test };
    const value = answers.get(test) ?? null;
    read.add(test);
    if (value === null) return walk(blank);
    return walk(common !== null && isUnlisted(protocol.tests[test], value) ? common : then[rangeOf(cuts, value)]);
  }

  if ([...answers].some(([test, value]) => isForeign(protocol, test, value))) return HANDED_OVER;
  return tally !== null && tally.forced !== UNFORCED ? tally.guess : walk(nodes.length - 1);
}

// A booster's scores, from a value for each column, which is null for a blank.
function scoresOf({ intercepts, trees }, values) {
  const scores = [...intercepts];
  for (const [tests, cutoffs, blanksRise, leaves] of trees) {
    let node = 0;
    while (node < tests.length) node = 2 * node + 1 + Number(values[tests[node]] === null ? blanksRise[node] : values[tests[node]] > cutoffs[node]);
    leaves[node - tests.length].forEach((score, place) => (scores[place] += score));
  }
  return scores.map((score) => SCORE_UNIT * score);
}

// The chance of each outcome at a stage.
function chancesAt(stage, values) {
  const [margins, [sharpness], offsets] = [stage.margins, stage.sharpness, stage.offsets].map((booster) => scoresOf(booster, values));
  const scores = margins.map((margin, outcome) => margin * Math.exp(sharpness) + offsets[outcome]);
  const odds = scores.map((score) => Math.exp(score - Math.max(...scores)));
  return odds.map((own) => own / sum(odds, (each) => each));
}

// Whether no past case had such a result.
function isNew(test, value) {
  const [low, high] = test.states.length > 0 ? [0, test.states.length - 1] : test.choices.length > 0 ? [] : (test.column.span ?? []);
  return value !== null && (value < low || value > high || isUnlisted(test, value));
}

// The move of the stages, for a case that the nodes hand over and that can still have the `available` tests.
function staged(protocol, answers, tally, available) {
  const { stages, tests, limits } = protocol, isSkipped = (test) => tally?.items[test].isSkipped;
  const values = tests.map((_, test) => (isSkipped(test) ? SKIPPED : (answers.get(test) ?? null)));
  const isLost = [...answers].some(([test, value]) => isNew(tests[test], value));
  const takesBlank = (test) => (tally ? !tally.items[test].isAwaited : tests[test].column.takes_blank);
  const results = [...answers.keys()].filter((test) => !isSkipped(test) && (values[test] !== null || takesBlank(test)));
  for (let way = 0; way >= 0; ) {
    const stage = stages[way], test = available.find((own) => stage.tests.includes(own));
    if (test !== undefined) return { test };
    const chances = chancesAt(stage, values), outcome = chances.lastIndexOf(Math.max(...chances));
    const sdp = Math.min(chances[outcome], ALMOST_CERTAIN), losses = scoresOf(stage.losses, [...values, ...chances, sdp]);
    const isVoid = isLost || stage.tests.some((own) => values[own] === null && !(results.includes(own) && stage.blanks.includes(own)));
    way = isVoid && !limits.has_budget ? ALL_TESTS : stage.ways[losses.indexOf(Math.min(...losses))];
    if (!isVoid && results.every((own) => stage.tests.includes(own))) {
      const reached = sdp >= stage.levels[outcome] && chances.every((chance, other) => other === outcome || chance <= stage.ceilings[other]);
      if (reached || way === NO_MORE) return { outcome, sdp, reached };
    }
    if (way === ALL_TESTS && available.length > 0) return { test: available[0] };
  }
  return tally === null || [...answers].some(([test, value]) => isForeign(protocol, test, value)) ? HANDED_OVER : tally.guess;
}

// `answers` maps a test's number to its code, or to null where it cannot be had.
// Gives { test } for the one to ask next, or else { outcome, sdp, reached }. A case that is handed over has no outcome, nor
// has one that is `unscored` for too few answers. A score's end has its estimated `total`, as { value, lower, upper }.
function follow(protocol, answers) {
  const { required, excluded, has_budget: hasBudget, within } = protocol.limits, tests = [...protocol.tests.keys()];
  const tally = protocol.total && new Tally(protocol, answers);
  const available = tests.filter((test) => !answers.has(test) && !excluded.includes(test) && !tally?.items[test].isSkipped);
  let end = tally?.settled ?? move(protocol, answers, tally);
  if (end === HANDED_OVER && protocol.stages) end = staged(protocol, answers, tally, available);
  const due = available.filter((test) => required.includes(test));
  if ("test" in end) due.push(end.test);
  if (tally) {
    due.push(...available.filter((test) => Math.max(...tally.items[test].forces) !== UNFORCED));
    if (end.sdp !== 1 && tally.threats.some((force) => force !== end.outcome)) end = { ...end, reached: false };
  }
  const isLacking = (test) => (tally ? tally.items[test].isAwaited : (answers.get(test) ?? null) === null) && !available.includes(test);
  if (!hasBudget && !end.reached && !end.unscored && (end.outcome === null || !tests.some(isLacking))) due.push(...available);
  if (due.length === 0 && within && end.outcome !== null && estimate(tally, within)?.isClose === false) {
    const gains = gainsOf(tally), most = Math.max(...available.map((test) => gains[test]));
    if (most > 0) due.push(available.find((test) => gains[test] >= most * (1 - TIE)));
  }
  if (due.length === 0) return tally?.total.classes ? { ...end, get total() { return estimate(tally, within); } } : end;
  return { test: tally?.scoring.gates.find((gate) => gate.skips.includes(due[0]) && available.includes(gate.item))?.item ?? due[0] };
}

