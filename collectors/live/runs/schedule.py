"""Which probe comes next. A probe is worth its time only once the gates before one of its own gates are met."""

from collections.abc import Mapping

from ledger.plan.plan import Gate, Plan

Settled = Mapping[str, bool | None]
"""By gate: whether the run has met it, broken it, or neither yet."""


def within_a_run(plan: Plan, settled: Settled) -> Settled:
    """One run settles no gate that compares it with a baseline."""
    return {name: None if _needs_baseline(plan, name) else met for name, met in settled.items()}


def _needs_baseline(plan: Plan, gate: str) -> bool:
    return gate in plan.gates and plan.needs_baseline(plan.gates[gate])


def _awaited(plan: Plan, gate: Gate) -> list[str]:
    """Its `after`. In place of a gate that needs a baseline stands what that one waits for."""
    names = list(gate.after)
    for name in names:
        if _needs_baseline(plan, name):
            names += [earlier for earlier in plan.gates[name].after if earlier not in names]
    return [name for name in names if not _needs_baseline(plan, name)]


def gates_of(plan: Plan, probe: str) -> list[Gate]:
    def reads(fact: str) -> bool:
        return probe in (role := plan.role_of(plan.of_the_baseline(fact) or fact), plan.harness_of(role))

    return [plan.gates[name] for name in plan.gate_order() if any(map(reads, plan.gates[name].facts))]


def in_order(plan: Plan) -> list[str]:
    """The probes in the plan's order, with those that no gate reads at the end."""
    return sorted(plan.probes, key=lambda probe: not gates_of(plan, probe))


def is_due(plan: Plan, probe: str, settled: Settled) -> bool:
    gates = gates_of(plan, probe)
    return not gates or any(all(settled[earlier] for earlier in _awaited(plan, gate)) for gate in gates)


def is_ruled_out(plan: Plan, probe: str, settled: Settled) -> bool:
    """Whether it can be seen already that the probe will never be due."""

    def blocked(gate: Gate) -> bool:
        return any(
            settled[earlier] is False
            or (settled[earlier] is None and earlier in plan.gates and blocked(plan.gates[earlier]))
            for earlier in _awaited(plan, gate)
        )

    gates = gates_of(plan, probe)
    return bool(gates) and all(map(blocked, gates))


def waits_on_samples(plan: Plan) -> bool:
    """Whether the samplers' facts are needed while the run is under way."""
    earlier = {name for gate in plan.gates.values() for name in _awaited(plan, gate) if name in plan.gates}
    return any(fact.startswith(("gpu.", "host.")) for name in earlier for fact in plan.gates[name].facts)
