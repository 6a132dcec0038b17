"""Running and resuming a protocol, on a real bench or a simulated one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from tomobench.acquisition.bench import Bench, BenchSource, load_bench
from tomobench.acquisition.claim import claimed
from tomobench.acquisition.executor import execute
from tomobench.acquisition.operator import Operator, Request, TerminalOperator
from tomobench.acquisition.plan_text import describe_plan
from tomobench.acquisition.planning import Plan, plan
from tomobench.acquisition.surroundings import Surroundings
from tomobench.core.apparatus import Apparatus
from tomobench.core.clock import VirtualClock
from tomobench.core.documents import Overrides
from tomobench.core.errors import InputError, RunError
from tomobench.core.progress import Progress, silent
from tomobench.core.session import Header, Session, SessionWriter, open_session
from tomobench.core.session.writer import check_room
from tomobench.core.settings import validated
from tomobench.protocols.loading import ProtocolSource
from tomobench.protocols.model import Protocol
from tomobench.simulators.bench import SimulatedBench
from tomobench.studies.precision import stop_rule_for

Preparation: TypeAlias = Callable[[SimulatedBench], object]

_PAUSE_BEFORE_RESUMING_S = 60.0


def run(
    protocol: ProtocolSource,
    bench: BenchSource,
    out: str | Path,
    *,
    seed: int = 0,
    overrides: Overrides | None = None,
    yes: bool = False,
    operator: Operator | None = None,
    prepare: Preparation | None = None,
    progress: Progress = silent,
) -> Session:
    """Acquire `protocol` into the new session `out`.

    A real bench shows the plan and asks `operator` (by default, the terminal) before it starts, unless `yes`.
    `prepare` is handed a simulated bench before it starts, to inject faults or to keep hold of its world.
    """
    planned = plan(protocol, bench, overrides=overrides)
    return run_plan(planned, planned.header(seed=seed), Path(out), yes, operator, prepare, progress)


def run_plan(
    planned: Plan,
    header: Header,
    out: Path,
    yes: bool,
    operator: Operator | None,
    prepare: Preparation | None = None,
    progress: Progress = silent,
) -> Session:
    check_room(out, header)
    with surroundings_of(planned.bench, operator, prepare, seed=header.seed, window=planned.window) as surroundings:
        _get_consent(planned, yes, operator)
        with SessionWriter.create(out, header) as writer:
            _execute(planned, writer, surroundings, progress)
    return open_session(out)


def resume(
    session: str | Path,
    *,
    bench: BenchSource | None = None,
    yes: bool = False,
    operator: Operator | None = None,
    prepare: Preparation | None = None,
    progress: Progress = silent,
) -> Session:
    """Finish an interrupted run. `bench` may give new addresses or limits for the same apparatus."""
    stored = open_session(session)
    if stored.complete:
        return stored
    if stored.header.replay_of:
        raise InputError(f"{session} is a replay, so it cannot be continued. Replay {stored.header.replay_of} again.")
    planned = stored_plan(stored)
    if bench is not None:
        planned = plan(planned.protocol, _same_apparatus(planned.bench, load_bench(bench)))
    exposures = stored.events("exposing")
    clock = VirtualClock(round(exposures[-1]["time_s"]) + _PAUSE_BEFORE_RESUMING_S if exposures else 0.0)
    simulation = {"seed": stored.header.seed, "window": planned.window, "clock": clock}
    with (
        SessionWriter(stored.folder) as writer,
        surroundings_of(planned.bench, operator, prepare, **simulation) as around,
    ):
        _get_consent(planned, yes, operator)
        _execute(planned, writer, around, progress)
    return open_session(session)


def stored_plan(session: Session, leg: int | None = None) -> Plan:
    """The plan that a session follows, with the bench of one leg; by default, the last."""
    header, source = session.header, str(session.folder)
    if header.protocol is None or header.bench is None:
        raise InputError(f"{source} was not acquired by a protocol, so there is no run to resume or replay.")
    benches = [header.bench, *(entry["bench"] for entry in session.events("started"))]
    return plan(validated(Protocol, header.protocol, source), validated(Bench, benches[leg or -1], source))


@contextmanager
def surroundings_of(
    bench: Bench, operator: Operator | None = None, prepare: Preparation | None = None, **simulation: Any
) -> Iterator[Surroundings]:
    """Hardware is reached only by a bench file with no [simulation] table."""
    if bench.simulation is None:
        with claimed(bench):
            yield Surroundings(operator)
        return
    with SimulatedBench(bench, **simulation) as simulated:
        if prepare:
            prepare(simulated)
        yield simulated


def _get_consent(planned: Plan, yes: bool, operator: Operator | None) -> None:
    bench = planned.bench
    if bench.simulation is not None:
        return
    if yes:
        if not (bench.generator.rating.stops_itself or bench.limits.backup_timer_s):
            raise InputError(
                f"The {bench.generator.driver} generator cannot end an exposure if its link is lost, so it may not "
                "run unattended. Stay at the bench and leave out --yes, or fit a hardware backup timer and declare "
                "it as limits.backup_timer_s."
            )
        return
    operator = operator or TerminalOperator()
    operator.tell(describe_plan(planned))
    if operator.ask(Request("This makes x-rays. Type yes to start:")).lower() not in ("y", "yes"):
        raise RunError("Not started. Nothing was exposed.")


def _execute(planned: Plan, writer: SessionWriter, surroundings: Surroundings, progress: Progress) -> None:
    try:
        with stop_rule_for(planned, writer.folder, surroundings) as stop_rule:
            execute(planned, writer, surroundings, stop_rule=stop_rule, progress=progress)
    except (RunError, KeyboardInterrupt) as stop:
        if writer.header.protocol:
            stop.add_note(f'Stored frames are safe. To continue: tomobench resume "{writer.folder}"')
        raise


def _same_apparatus(before: Bench, after: Bench) -> Bench:
    changed = [key for key in (*Apparatus.model_fields, "simulation") if getattr(before, key) != getattr(after, key)]
    changed += [role for role, device in before.devices.items() if device.driver != after.devices[role].driver]
    if changed:
        raise InputError(
            f"{after.name} differs from the session's bench in {', '.join(changed)}, so their frames would not "
            "belong together. Only limits and the devices' own settings may change."
        )
    return after
