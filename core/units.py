"""Dose, time and counts, converted and in words."""

UGY_PER_MR = 8.764


def dose_text(air_kerma_ugy: float) -> str:
    digits = 0 if air_kerma_ugy >= 1000 else 1 if air_kerma_ugy >= 100 else 2
    return f"{air_kerma_ugy:,.{digits}f} uGy ({air_kerma_ugy / UGY_PER_MR:,.{digits + 1}f} mR)"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def duration_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
