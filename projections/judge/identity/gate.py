"""A run's identity: what contradicts the plan, what leaves the run in doubt, and which of its files are in doubt."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from ledger.state.run import Observed
from projections.judge import second_rules
from projections.judge.identity import arguments, hardware, models, options, results, samples, server
from projections.judge.identity.findings import Findings
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView

SAME_IN_EVERY_RUN = ("engine.version", "gpu.model", "server.image_digest")

_CORRECTED = {
    Correction.RESULTS_NAME_THEIR_MODEL: results.models_named,
    Correction.METRICS_SHOW_SETTINGS: options.against_metrics,
    Correction.LOG_OF_ANOTHER_SETUP: arguments.of_another_setup,
    Correction.LOG_SHOWS_HARDWARE: hardware.against_the_log,
    Correction.SAMPLES_OF_THE_START: samples.of_another_start,
}


@dataclass(frozen=True)
class Identity:
    view: RunView
    checks: list[Check]
    is_likely: bool
    """Its model was seen, and nothing suggests another setup."""
    obstacle: Reason | None
    """Why it does not pass although nothing may be contradicted."""
    doubtful_roles: Mapping[str, Reason]

    @property
    def contradicted(self) -> bool:
        return any(check.holds is False for check in self.checks)

    @property
    def recognised(self) -> bool:
        """Whether it is the candidate as far as can be seen. The gates after `identity` are then tried."""
        return self.is_likely and not self.contradicted

    @property
    def passed(self) -> bool:
        return not self.contradicted and self.obstacle is None

    def discount(self, facts: Sequence[str]) -> Reason | None:
        """Why these facts of the run pass nothing."""
        demanded, mode = self.view.entry.plan.run_mode, self.view.run.mode
        if not self.passed:
            return Reason(Code.IDENTITY_NOT_PASSED)
        if demanded and demanded != mode:
            return Reason(Code.WRONG_RUN_MODE, found=mode, needed=demanded)
        return self.view.flaw(facts) or self.doubt_about(facts)

    def doubt_about(self, facts: Iterable[str]) -> Reason | None:
        """Why one of the files that give these facts may be another's."""
        roles = map(self.view.entry.plan.role_of, facts)
        return next((self.doubtful_roles[role] for role in roles if role in self.doubtful_roles), None)


def identify(view: RunView) -> Identity:
    served, named = models.served(view), models.checks(view)
    expected = [view.check(fact, value) for fact, value in view.entry.candidate.expect.items()]
    found = Findings([*named, *models.revision_checks(view), *server.version_checks(view)])
    if view.rules.has(Correction.SETTINGS_AS_TAKEN):
        found.add(options.against_the_log(view))
    else:
        found.checks += second_rules.option_checks(view)
    found.checks += [*hardware.against_the_samples(view), *expected, *server.checks(view)]
    facts = [check.fact for check in found.checks]
    for correction, compare in _CORRECTED.items():
        if view.rules.has(correction):
            found.add(compare(view))

    known = bool(served) and any(check.holds and models.is_a_name(check.fact) for check in (*named, *expected))
    if not served:
        obstacle: Reason | None = Reason(Code.MODEL_NOT_SHOWN)
    elif not known:
        obstacle = Reason(Code.MODEL_IS_LOCAL_PATH)
    elif view.run.mode != "asserted" and not view.fact("server.unchanged") and not server.never_served(view):
        obstacle = Reason(Code.SERVER_NOT_SEEN_AGAIN)
    else:
        obstacle = found.doubt or view.flaw(facts)
    return Identity(view, found.standing(view), known and not found.doubt, obstacle, found.doubtful_roles)


def disagreements(views: Sequence[RunView]) -> Iterator[tuple[Observed, Observed]]:
    """Pairs of facts that show two runs not to be of one setup."""
    attached = [view for view in views if view.run.mode == "attached"]  # an address is no recipe
    for name, among in (*((name, views) for name in SAME_IN_EVERY_RUN), ("engine.max_model_len", attached)):
        seen = [observed for view in among if (observed := view.fact(name))]
        distinct = {str(observed.value): observed for observed in seen}.values()
        yield from islice((pair for pair in combinations(distinct, 2) if not server.same_told(*pair)), 1)
