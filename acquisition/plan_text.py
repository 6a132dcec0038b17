"""A plan in words, as the operator sees it before a run."""

from tomobench.acquisition.planning import Plan
from tomobench.core.units import counted, dose_text, duration_text
from tomobench.protocols.steps import Ask, Calibrate, Expose, Flush, Place, Rotate, Step, Stir, Wait, WarmUp


def describe_plan(plan: Plan) -> str:
    facts = plan.summary()
    rows, columns = facts["frame_shape"]
    lines = [f"{facts['protocol']} on {facts['bench']}" + (" (simulated)" if facts["simulated"] else "")]
    for name, series in facts["series"].items():
        lines.append(
            f"  {name}: {series['realizations']} x {series['views']} frames of phantom {series['phantom']}; "
            f"{dose_text(series['air_kerma_per_realization_ugy'])} a realization; {series['techniques'][0]}"
        )
    kinds = ", ".join(f"{count} {kind}" for kind, count in facts["steps_by_kind"].items())
    duration, resting = duration_text(facts["duration_s"]), duration_text(facts["resting_s"])
    exposures = counted(facts["exposures"], "exposure")
    return "\n".join(
        [
            *lines,
            f"Steps      {facts['steps']}: {kinds}",
            f"Time       {duration}, of which the tube rests {resting}",
            f"Dose       {dose_text(facts['total_air_kerma_ugy'])} at the entrance, in {exposures}",
            f"Tube heat  at most {facts['peak_heat_j'] / 1000:.3g} kJ of {facts['max_heat_j'] / 1000:.3g} kJ",
            f"Disk       {facts['disk_bytes'] / 1e6:,.0f} MB, for frames of {rows} x {columns}",
            "Techniques assume the tube's nominal output. The probe corrects those that are set by air kerma.",
        ]
    )


def describe_step(step: Step) -> str:
    match step:
        case Expose():
            return f"{step.kind.name.lower()} for {', '.join(use.series for use in step.uses)}: {step.dose}"
        case Calibrate():
            return f"calibration shot ({step.purpose}) for {step.dose}"
        case WarmUp():
            return f"warm-up shot: {step.dose}"
        case Place():
            return f"place phantom {step.phantom}"
        case Rotate():
            return f"rotate to {step.angle_deg:g} degrees"
        case Stir() | Wait():
            return f"{type(step).__name__.lower()} for {step.seconds:g} s"
        case Flush():
            return f"flush {step.frames} frames"
        case Ask():
            return f"ask: {step.text}"
    return "dark"
