"""How often the forced-choice intervals cover the truth, when readers share images."""

import numpy as np

from tomobench.analysis.readers import forced_choice_performance

RNG = np.random.default_rng(0)


def nine_afc(readers, trials, absent, shared, reader_sd):
    """d' = 2. `shared` is the part of the noise variance that is in the images, and so common to all readers."""
    decks = [RNG.permutation(absent) for _ in range(-(-8 * trials // absent))]
    regions = np.column_stack([np.arange(trials), trials + np.concatenate(decks)[: 8 * trials].reshape(trials, 8)])
    scores = (
        RNG.normal(size=trials + absent)[regions] * shared**0.5
        + RNG.normal(size=(readers, trials, 9)) * (1 - shared) ** 0.5
    )
    scores[..., 0] += RNG.normal(2, reader_sd, (readers, 1))
    return (scores.argmax(axis=-1) == 0).astype(float), regions


def coverage():
    print("readers, trials, absent regions, shared noise, SD of readers' d': coverage of default, binomial")
    designs = [
        (8, 5, 40, 0, 0),
        (8, 5, 40, 0.5, 0.2),
        (8, 5, 40, 0.9, 0.2),
        (5, 100, 96, 0.7, 0.2),
        (1, 100, 96, 1, 0),
        (3, 100, 800, 0.5, 0.4),
        (2, 100, 800, 0.5, 0.4),
    ]
    for design in designs:
        truth = np.mean([nine_afc(*design)[0].mean() for _ in range(5000)])
        covered = np.zeros(2)
        for correct, regions in (nine_afc(*design) for _ in range(500)):
            for binomial in (0, 1):
                found = forced_choice_performance(correct, alternatives=9, regions=regions, binomial=binomial)
                covered[binomial] += found.proportion_correct.ci[0] <= truth <= found.proportion_correct.ci[1]
        print(design, *(f"{count / 500:.0%}" for count in covered))


if __name__ == "__main__":
    coverage()
