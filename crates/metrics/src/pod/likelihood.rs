//! The binomial likelihood of the logistic model, and its maxima.

/// With more trials than this, log sizes are rounded to [`LOG_SIZE_STEP`], which bounds the cost of the fit.
const MAX_EXACT_COUNT: usize = 2000;
const LOG_SIZE_STEP: f64 = 0.002;
const MAX_ITERATIONS: usize = 100;

pub(super) fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Groups of equal size, each as (log size, trial count, hit count).
pub(super) struct Trials(Vec<[f64; 3]>);

impl Trials {
    pub fn new(trials: &[(f64, bool)]) -> Self {
        let round = |log_size: f64| {
            if trials.len() > MAX_EXACT_COUNT {
                (log_size / LOG_SIZE_STEP).round() * LOG_SIZE_STEP
            } else {
                log_size
            }
        };
        let mut sorted: Vec<_> = trials.iter().map(|&(size, is_hit)| (round(size.ln()), is_hit)).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let to_group = |group: &[(f64, bool)]| {
            [group[0].0, group.len() as f64, group.iter().filter(|trial| trial.1).count() as f64]
        };
        Self(sorted.chunk_by(|a, b| a.0 == b.0).map(to_group).collect())
    }

    /// The log likelihood of the curve with `slope` that has `logit` at log size `origin`.
    pub fn compute_log_likelihood(&self, origin: f64, logit: f64, slope: f64) -> f64 {
        let terms = self.0.iter().map(|&[log_size, count, hits]| {
            let logit = logit + slope * (log_size - origin);
            hits * logit - count * (logit.max(0.0) + (-logit.abs()).exp().ln_1p())
        });
        terms.sum()
    }

    /// The maximum-likelihood intercept and slope.
    pub fn maximise(&self) -> [f64; 2] {
        let origin = self.0[self.0.len() / 2][0];
        let ([logit, slope], _) = self.ascend(origin, [0.0; 2], true);
        [logit - slope * origin, slope]
    }

    /// The highest log likelihood of a curve that has `logit` at log size `origin`.
    pub fn compute_profile(&self, origin: f64, logit: f64, initial_slope: f64) -> f64 {
        // A steep curve through a distant point saturates, which leaves Newton's method no curvature.
        let starts =
            [0.0, initial_slope].map(|slope| (slope, self.compute_log_likelihood(origin, logit, slope)));
        let slope = if starts[0].1 > starts[1].1 { starts[0].0 } else { starts[1].0 };
        self.ascend(origin, [logit, slope], false).1
    }

    /// Newton's method with step halving, which converges since the log likelihood is concave.
    fn ascend(&self, origin: f64, [mut logit, mut slope]: [f64; 2], is_logit_free: bool) -> ([f64; 2], f64) {
        let mut likelihood = self.compute_log_likelihood(origin, logit, slope);
        for _ in 0..MAX_ITERATIONS {
            let ([mut g0, mut g1], [mut h00, mut h01, mut h11]) = ([0.0; 2], [1e-12, 0.0, 1e-12]);
            for &[log_size, count, hits] in &self.0 {
                let x = log_size - origin;
                let probability = logistic(logit + slope * x);
                let (residual, weight) =
                    (hits - count * probability, count * probability * (1.0 - probability));
                [g0, g1, h00, h01, h11] =
                    [g0 + residual, g1 + residual * x, h00 + weight, h01 + weight * x, h11 + weight * x * x];
            }
            let determinant = h00 * h11 - h01 * h01;
            let step = if is_logit_free {
                [(h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant]
            } else {
                [0.0, g1 / h11]
            };
            if step[0] * g0 + step[1] * g1 < 1e-12 {
                break;
            }
            let mut candidates = (0..60).map(|halvings| {
                let [logit, slope] =
                    [logit + step[0] * 0.5f64.powi(halvings), slope + step[1] * 0.5f64.powi(halvings)];
                (logit, slope, self.compute_log_likelihood(origin, logit, slope))
            });
            let Some(improved) = candidates.find(|candidate| candidate.2 > likelihood) else { break };
            (logit, slope, likelihood) = improved;
        }
        ([logit, slope], likelihood)
    }
}
