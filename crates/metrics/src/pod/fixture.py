"""Prints the expected values of `fit_matches_statsmodels` in tests.rs."""

import numpy as np
import statsmodels.api as sm
from scipy import optimize, stats

index = np.arange(80)
log_sizes = np.log(0.05 * 1.035**index)
hits = (index * 37 % 101 / 101 < 1 / (1 + np.exp(-(index - 35) / 9))).astype(float)
binomial = sm.families.Binomial()
fit = sm.GLM(hits, sm.add_constant(log_sizes), binomial).fit()


def compute_excess_deviance(log_size: float, logit: float) -> float:
    """The deviance of the best curve through a point, less the critical value."""
    constrained = sm.GLM(hits, log_sizes - log_size, binomial, offset=np.full(80, logit)).fit()
    return float(2 * (fit.llf - constrained.llf) - stats.chi2.ppf(0.9, 1))


log_a50, log_a90 = (np.array([0, np.log(9)]) - fit.params[0]) / fit.params[1]
log_bound = optimize.brentq(compute_excess_deviance, log_a90, log_a90 + 2, args=(np.log(9),))
top = fit.params @ (1, log_sizes[-1])
lower = optimize.brentq(lambda logit: compute_excess_deviance(log_sizes[-1], logit), 0, top)
print(*fit.params, *np.exp([log_a50, log_a90, log_bound]), 1 / (1 + np.exp(-lower)), sep=", ")
