"use strict";
// Follows a protocol for one case, as policies/following.py and policies/policy.py do. In the data, null stands for an infinity.

const UNFORCED = -1;
const ALMOST_CERTAIN = 0.9999;
const JUST_OVER_ONE = 1 + 1e-12;
const HANDED_OVER = { outcome: null, sdp: null, reached: false };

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
class Tally {
  constructor({ total, reach }, answers) {
    this.total = total;
    this.start = total.intercept + total.slack;
    this.items = total.terms.map((term, test) => {
      const value = answers.get(test) ?? null;
      const { points, force } = value === null ? { points: null, force: UNFORCED } : pointsAndForce(term, value);
      const least = term.least ?? -Infinity, most = term.most ?? Infinity;
      const [above, below] = points === null ? [0, 0] : [Math.max(points - least, 0), Math.max(most - points, 0)];
      const isUnseen = points === null && !(answers.has(test) && least === most && least === term.guess);
      const ends = [reach[test][0] ?? -Infinity, reach[test][1] ?? Infinity];
      return { ...term, points, force, least, most, above, below, isUnseen, ends };
    });
    this.forced = Math.max(...this.items.map((item) => item.force));
  }

  // The outcomes that an answer which the case still lacks could force.
  get threats() {
    return this.items.filter((item) => item.isUnseen).flatMap((item) => item.forces).filter((force) => force !== UNFORCED);
  }

  // The outcome that no further answer can change, or null.
  get settled() {
    if (!this.total.is_exact) return null;
    if (this.forced !== UNFORCED) return this.threats.some((force) => force > this.forced) ? null : this.forced;
    const [low, high] = [0, 1].map((end) =>
      rangeOf(this.total.cutoffs, this.start + sum(this.items, (item) => (item.isUnseen ? item.ends[end] : (item.points ?? item.guess)))),
    );
    return low === high && this.threats.every((force) => force === low) ? low : null;
  }

  // The end of a case that has only a likeliest outcome.
  get guess() {
    const blanks = this.items.filter((item) => item.points === null), known = this.start + sum(this.items, (item) => item.points ?? 0);
    const [least, most] = ["least", "most"].map((part) => sum(blanks, (item) => item[part]));
    const [guess, pull] = ["guess", "pull"].map((part) => sum(blanks, (item) => item[part] / (JUST_OVER_ONE + item.pull)));
    const band = rangeOf(this.total.cutoffs, known + Math.min(Math.max((guess + pull * known) / (1 - pull), least), most));
    return { outcome: this.forced === UNFORCED ? band : this.forced, sdp: null, reached: false };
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
  const stopAt = (place) => ({ outcome: nodes[place][1], sdp: nodes[place][2], reached: nodes[place][3] });

  function climb(tests, rungs, first) {
    for (const [rung, test] of tests.entries()) {
      if (!answers.has(test)) return { test };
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
    const unread = [...answers.keys()].filter((test) => answers.get(test) !== null && !read.has(test));
    if ([...read].some((test) => isUnlisted(protocol.tests[test], answers.get(test)))) return tally.guess;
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
    if (!answers.has(test)) return { test };
    const value = answers.get(test);
    read.add(test);
    if (value === null) return walk(blank);
    return walk(common !== null && isUnlisted(protocol.tests[test], value) ? common : then[rangeOf(cuts, value)]);
  }

  if ([...answers].some(([test, value]) => isForeign(protocol, test, value))) return HANDED_OVER;
  return tally !== null && tally.forced !== UNFORCED ? tally.guess : walk(nodes.length - 1);
}

// `answers` maps a test's number to its code, or to null where it cannot be had.
// Gives { test } for the one to ask next, or else { outcome, sdp, reached }, where a case that is handed over has no outcome.
function follow(protocol, answers) {
  const { required, excluded, has_budget: hasBudget } = protocol.limits, tests = [...protocol.tests.keys()];
  const available = tests.filter((test) => !answers.has(test) && !excluded.includes(test));
  const tally = protocol.total && new Tally(protocol, answers), settled = tally && tally.settled;
  let end = settled === null ? move(protocol, answers, tally) : { outcome: settled, sdp: 1, reached: true };
  const due = available.filter((test) => required.includes(test));
  if ("test" in end) due.push(end.test);
  if (tally) {
    due.push(...available.filter((test) => Math.max(...tally.items[test].forces) !== UNFORCED));
    if (end.sdp !== 1 && tally.threats.some((force) => force !== end.outcome)) end = { ...end, reached: false };
  }
  const isLacking = (test) => (tally ? tally.items[test].isUnseen : (answers.get(test) ?? null) === null) && !available.includes(test);
  if (!hasBudget && !end.reached && (end.outcome === null || !tests.some(isLacking))) due.push(...available);
  return due.length > 0 ? { test: due[0] } : end;
}

