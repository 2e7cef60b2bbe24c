"""What always holds, for random scores, functions and networks, through every kind of policy and every way out."""

import asyncio
import itertools
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.api import freezing
from unswayed.api.protocol import frozen_of
from unswayed.core.floors import allowed_loss
from unswayed.policies.freezing import freeze

pytestmark = pytest.mark.usefixtures("frozen_once")
NAMES, ANSWERS, LABELS = ["a", "b", "c", "d"], [0, 1, 2], ["low", "middle", "high"]
PARTIAL = pd.DataFrame(itertools.product([*ANSWERS, np.nan], repeat=len(NAMES)), columns=NAMES)
WHOLE = PARTIAL.dropna()
LATER = pd.concat([WHOLE[::7].assign(**{name: value}) for name in NAMES for value in (-1, 0.5, 3)], ignore_index=True)
PERSON = "Ada Example"


@dataclass
class World:
    """A decision, with its rule worked out here: `full` has the outcome of each row of WHOLE.

    A network also has the rows' `masses`, and a score the outcome that each `forcing` test can give. A function
    has its outcome in each row of LATER, which holds a value that no past case had.
    """

    decision: us.Decision
    full: np.ndarray
    forcing: dict = field(default_factory=dict)
    is_sum: bool = False
    masses: np.ndarray | None = None
    later: np.ndarray | None = None

    def settled(self, rows):
        """For each row, the one outcome that all its completions have, or None."""
        fits = ((rows.to_numpy()[:, None] == WHOLE.to_numpy()) | rows.isna().to_numpy()[:, None]).all(axis=2)
        return np.array([ends.pop() if len(ends := {*self.full[fit]}) == 1 else None for fit in fits])

    def labels(self, decisions):
        """A table gives True and False under one threshold on a network."""
        named = dict(enumerate(self.decision.outcomes)) if self.decision.network else {}
        return np.array([None if pd.isna(one) else named.get(one, one) for one in decisions])


def past_cases(rng):
    """Every possible case once, and many that are mostly low, so that a high outcome is rare."""
    usual = (rng.normal(size=(300, 1)) + rng.normal(size=(300, len(NAMES))) * 0.7).round().clip(0, 2)
    rows = pd.concat([WHOLE, pd.DataFrame(usual, columns=NAMES)], ignore_index=True).astype(int)
    return rows.assign(name=[f"{PERSON} {row}" for row in range(len(rows))])


def a_score(rng):
    points = {name: dict(enumerate(np.sort(rng.integers(0, 4, 3)).tolist())) for name in NAMES}
    cutoffs = np.sort(rng.choice(np.arange(2, 10), rng.integers(1, 3), replace=False)).tolist()
    labels = LABELS[: len(cutoffs) + 1]
    forcing = {name: labels[-rng.integers(1, 3)] for name in rng.choice(NAMES, rng.integers(3), replace=False).tolist()}
    bands = np.searchsorted(cutoffs, sum(WHOLE[name].map(points[name]) for name in NAMES), side="right")
    forced = np.max(
        [np.where(WHOLE[name] == 2, labels.index(own), -1) for name, own in forcing.items()] or [[-1]], axis=0
    )
    score = us.Score(points, cutoffs=cutoffs, labels=labels, forces={name: {2: own} for name, own in forcing.items()})
    return World(us.keep(score, past_cases(rng)), np.array(labels)[np.where(forced < 0, bands, forced)], forcing, True)


def a_function(rng):
    least, needed = rng.integers(1, 3, len(NAMES)), rng.integers(1, 4)

    def counting(cases):
        values = cases[NAMES].to_numpy()
        count = (values >= least).sum(axis=1) + len(NAMES) * ~np.isin(values, ANSWERS).all(axis=1)
        return np.array(LABELS)[(count >= needed) + 1 * (count > needed) * (needed < 3)]

    return World(us.keep(counting, past_cases(rng), precision=0.015), counting(WHOLE), later=counting(LATER))


def a_network(rng):
    states = LABELS[: rng.integers(2, 4)]
    prior = rng.dirichlet([12, 2, 1][: len(states)])
    tables, joint = {"y": dict(zip(states, prior, strict=True))}, prior[:, None]
    for name in NAMES:
        rows = 0.02 + 0.94 * rng.dirichlet([0.7] * len(ANSWERS), len(states))
        tables[f"{name} | y"] = {state: dict(enumerate(row)) for state, row in zip(states, rows, strict=True)}
        joint = joint * rows[:, WHOLE[name].astype(int)]
    options = {"positive": "middle", "threshold": rng.uniform(0.2, 0.7)} if len(states) == 2 else {}
    codes = 1 * (joint[1] >= options["threshold"] * joint.sum(axis=0)) if options else joint.argmax(axis=0)
    decision = us.Decision(us.from_tables(tables), "y", **options)
    return World(decision, np.array(states)[codes], is_sum=bool(options), masses=joint.sum(axis=0))


def held_by(rows, tests):
    """The rows with nothing but the results of their tests."""
    return rows.where(np.array([[name in own for name in NAMES] for own in tests]))


def check_stops(world, held, result, goal, holds_rule):
    """`held` is what each stopped case knows."""
    decided, settled, is_whole = world.labels(result.decision), world.settled(held), held.notna().all(axis=1).to_numpy()
    has_decision, reached = pd.notna(decided), result.reached.to_numpy(bool)
    assert (decided == settled)[pd.notna(settled) & has_decision].all(), "a result goes against its own answers"
    assert (decided == settled)[result.sdp.to_numpy(float) == 1].all(), "a certain result is not"
    assert has_decision[reached].all() and (has_decision.all() or not holds_rule)
    assert reached[is_whole & has_decision].all() or not holds_rule
    for name, forced in world.forcing.items():
        is_open = held[name].isna().to_numpy() & pd.isna(settled)
        assert (decided == forced)[is_open & reached].all(), "an outcome is settled without a forcing test"
    if "budget" in goal:
        assert (decided == settled)[reached].all(), "a budget's likeliest outcome is not marked"


def check_policy(world, policy, goal, holds_rule, rng):
    always = {*world.forcing, *goal["require"]}
    past = policy.apply(PARTIAL)
    check_stops(world, held_by(PARTIAL, past.tests), past, goal, holds_rule)
    for row, tests in zip(PARTIAL.to_dict("records"), past.tests, strict=True):
        assert all(name in tests or np.isnan(row[name]) for name in always), "a test that is always asked was not"
    whole = past.loc[WHOLE.index]
    if "stop_at" in goal:
        is_handed_over = whole.decision.isna() & (whole.tests.map(len) == len(NAMES))
        assert (whole.reached | is_handed_over).all(), "it guessed where it could have gone on"
        check_floors(world, policy, goal["stop_at"], world.labels(whole.decision))
    else:
        assert whole.cost.max() <= goal["budget"]

    if world.later is not None:
        check_later_values(world, policy, goal, holds_rule)

    advice = policy.predict(PARTIAL)
    stops = advice.next_test == "stop"
    due = world.forcing if "budget" in goal else always  # Evidence may have used up the budget.
    assert stops[WHOLE.index].all() and PARTIAL.loc[stops, [*due]].notna().all(axis=None)
    check_stops(world, PARTIAL[stops], advice[stops], goal, holds_rule)

    rows = PARTIAL.sample(25, random_state=rng).to_dict("records")
    runs = [policy.run(row.get, {name: row[name] for name in NAMES if rng.random() < 0.3}) for row in rows]
    runs += [policy.run(row.get, audit=1) for row in rows[:4]]
    runs += [asyncio.run(policy.run_async(lambda _, row=row: row)) for row in rows[4:6]]
    held = pd.DataFrame([run.evidence for run in runs], columns=NAMES, dtype=float)
    check_stops(world, held, pd.DataFrame(map(vars, runs)), goal, holds_rule)

    if (logs := held_by(WHOLE, whole.tests)).notna().any(axis=None) and whole.decision.notna().any():
        shown = us.validate(policy, logs).agreement
        assert shown is None or shown <= (world.labels(whole.decision) == world.full).mean() + 1e-9


def check_later_values(world, policy, goal, holds_rule):
    """A case that has shown such a value gets the rule's own decision, or is handed over."""
    past = policy.apply(LATER)
    has_shown = (held_by(LATER, past.tests).notna() & ~LATER.isin(ANSWERS)).any(axis=1)
    assert (past.decision == world.later)[past.sdp == 1].all(), "a certain result is not"
    if holds_rule:
        assert past.decision.notna().all() and (policy.predict(LATER).decision == world.later).all()
    else:
        assert past.decision[has_shown].isna().all() and policy.predict(LATER).decision.isna().all()
        assert "budget" in goal or (past.cost[has_shown] == len(NAMES)).all()


def check_floors(world, policy, level, decided):
    """By the policy's own figures and, on a network, by summing over every case."""
    assert all(share is None or share.upper >= 1 - allowed_loss(level) - 1e-9 for share in policy.among.values())
    if world.decision.network:
        masses, is_lost = world.masses, pd.notna(decided) & (decided != world.full)
        for outcome in {*world.full}:
            is_own = world.full == outcome
            assert masses[is_own & is_lost].sum() <= (allowed_loss(level) + 1e-9) * masses[is_own].sum()


def check_sets(world, goal):
    options = {"budget": goal["budget"]} if "budget" in goal else {"agreement": goal["stop_at"]}
    best = world.decision.select(**options, require=goal["require"])
    assert {*best.features} >= {*world.forcing, *goal["require"]}
    if "agreement" in options:
        assert all(share is None or share >= 1 - allowed_loss(goal["stop_at"]) - 1e-9 for share in best.among.values())
    if world.is_sum and not world.decision.network:
        form = world.decision.short_form(NAMES[:3])
        settled = world.settled(held_by(WHOLE, [form.features] * len(WHOLE)))
        assert {*form.features} >= {*world.forcing} and (form.predict(WHOLE) == settled)[pd.notna(settled)].all()


@pytest.mark.parametrize("kind", [a_score, a_function, a_network])
@settings(max_examples=10, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    goal=st.sampled_from([{"stop_at": 0.7}, {"stop_at": 0.9}, {"stop_at": 0.97}, {"stop_at": 1.0}, {"budget": 3}]),
    require=st.sampled_from([(), (), ("d",)]),
    max_nodes=st.sampled_from([1, 5, 20, 500]),
)
def test_what_always_holds(kind, tmp_path_factory, seed, goal, require, max_nodes):
    rng, goal, folder = np.random.default_rng(seed), goal | {"require": require}, tmp_path_factory.mktemp("saved")
    with warnings.catch_warnings(action="ignore", category=us.InputWarning), pytest.MonkeyPatch.context() as patch:
        for module, name in ((freeze, "_POOL"), (freeze, "_SMALL_POOL"), (freezing, "_CASES")):
            patch.setattr(module, name, 6000)
        world = kind(rng)
        check_policy(world, plan := world.decision.plan(**goal), goal, True, rng)
        plan.save(folder / "plan.json")
        for shape in ("diagram", "ladder")[: 1 + world.is_sum]:
            plan.protocol(shape=shape, max_nodes=max_nodes).save(folder / f"{shape}.json")
            check_policy(world, protocol := us.load_protocol(folder / f"{shape}.json"), goal, world.is_sum, rng)
            if frozen_of(protocol).diagram.ends not in ({0}, {1}, {2}):
                protocol.to_html(folder / f"{shape}.html")
        if not world.is_sum:
            check_policy(world, us.load_protocol(folder / "diagram.json", rule=plan), goal, True, rng)
        check_sets(world, goal)
    assert not [path for path in folder.iterdir() if PERSON in path.read_text()], "a file names a person"


ROUND_GOALS = [{"stop_at": 0.8, "require": ("d",)}, {"stop_at": 0.95, "require": ()}, {"budget": 3, "require": ()}]


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@pytest.mark.parametrize("kind", [a_score, a_function, a_network])
@pytest.mark.parametrize(("seed", "goal"), [*enumerate(ROUND_GOALS)])
def test_what_always_holds_in_rounds(kind, seed, goal, monkeypatch):
    monkeypatch.setattr(freezing, "_CASES", 6000)
    plan = (world := kind(rng := np.random.default_rng(seed))).decision.plan(**goal, rounds=2)
    check_policy(world, plan, goal, True, rng)
    check_policy(world, protocol := plan.protocol(), goal, world.is_sum, rng)
    assert max(policy.apply(PARTIAL).rounds.max() for policy in (plan, protocol)) <= 2
