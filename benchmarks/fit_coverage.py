"""The fit on true samples: its likelihood against the truth's, and the coverage of its interval.

python benchmarks/fit_coverage.py [--trials 500] [--losses 100] [--censor 0]
"""

import argparse
import time

import numpy as np

from biasbound.laws.fit import fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.likelihood import Likelihood, Parameters

LAWS = [(1, 0), (1, 10), (10, 10), (200, 20), (1e4, 1e5), (1e6, 0)]
TARGET_SHARES = (0.2, 0.001)


def coverage(df, nc, trials, losses=100, censor=0.0, seed=0):
    """Over the trials: the least gain in log-likelihood on the truth, the share of fits called
    poor, and for each target the share of intervals that cover and their median high / low."""
    generator = np.random.default_rng(seed)
    truth = Parameters(df, nc, 1 / (df + nc))
    law = GeneralizedChi2(truth.scale, df, nc)
    gains, poor, intervals = [], [], []
    for _ in range(trials):
        sample = truth.scale * generator.noncentral_chisquare(df, nc, losses)
        fit = fit_losses(sample, censor=censor)
        gains.append(fit.log_likelihood - Likelihood(fit.losses, fit.censored).at(truth))
        poor.append(fit.is_poor)
        intervals.append([fit.interval(target) for target in TARGET_SHARES])
    low, high = np.moveaxis(intervals, -1, 0)
    bits = law.bits(TARGET_SHARES)
    return {
        "gain": min(gains),
        "poor": np.mean(poor),
        "covered": ((low <= bits) & (bits <= high)).mean(axis=0),
        "ratio": np.median(high / low, axis=0),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="for each law")
    parser.add_argument("--losses", type=int, default=100)
    parser.add_argument("--censor", type=float, default=0.0)
    options = parser.parse_args()
    print("Coverage, then median high/low, at targets of 0.2 and 0.001 of the mean")
    print(f"{'df':>8}{'nc':>8}{'least gain':>12}{'coverage':>16}{'ratio':>14}{'poor':>7}{'ms':>6}")
    for seed, (df, nc) in enumerate(LAWS):
        started = time.process_time()
        result = coverage(df, nc, options.trials, options.losses, options.censor, seed)
        milliseconds = 1000 * (time.process_time() - started) / options.trials
        covered = "".join(f"{share:8.1%}" for share in result["covered"])
        ratios = "".join(f"{ratio:7.2f}" for ratio in result["ratio"])
        print(
            f"{df:8g}{nc:8g}{result['gain']:12.4f}{covered}{ratios}{result['poor']:7.1%}"
            f"{milliseconds:6.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
