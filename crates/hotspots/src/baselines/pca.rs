use super::planes::{GROUP, Group, Planes};
use super::weights::Convolution;
use meltwatch_core::{Error, Result};
use nalgebra::DMatrix;

/// A component this much smaller than the largest is rounding error.
const NEGLIGIBLE: f32 = 1e-6;

/// The covariance between frames, kept up to date, and Hotelling's T² from it.
pub(super) struct Pca {
    /// By the frames' indices. A new frame changes only its own row and column.
    covariance: DMatrix<f32>,
    pixels: usize,
    explained: f64,
    /// ST-PCA's weights, and storage for a window of weighted frames.
    spatial: Option<(Convolution, Planes)>,
}

impl Pca {
    pub fn new(frames: usize, pixels: usize, explained: f64, spatial: Option<(Convolution, Planes)>) -> Self {
        Self { covariance: DMatrix::zeros(frames, frames), pixels, explained, spatial }
    }

    /// Each pixel's T² over the centred frames at `indices`, of which the last `new_count` are new, and the number
    /// of components kept.
    pub fn hotelling(
        &mut self,
        frames: &Planes,
        indices: &[usize],
        new_count: usize,
    ) -> Result<(Vec<f32>, usize)> {
        self.update(frames, indices, new_count);
        let count = indices.len();
        let covariance = DMatrix::from_fn(count, count, |a, b| self.covariance[(indices[a], indices[b])]);
        let eigen = covariance
            .try_symmetric_eigen(f32::EPSILON, 100 * count)
            .ok_or_else(|| Error::input("the frames' principal components did not converge"))?;

        // Spatial weights are not positive semi-definite. Their negative eigenvalues are no variances.
        let (variances, largest) = (&eigen.eigenvalues, eigen.eigenvalues.max());
        let mut kept: Vec<usize> =
            (0..count).filter(|&k| variances[k] > NEGLIGIBLE * largest.max(0.0)).collect();
        kept.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        let mut remaining_variance =
            self.explained * kept.iter().map(|&k| f64::from(variances[k])).sum::<f64>();
        kept.retain(|&k| {
            let is_needed = remaining_variance > 0.0;
            remaining_variance -= f64::from(variances[k]);
            is_needed
        });

        let mut factors = vec![[0.0; GROUP]; kept.len().div_ceil(GROUP) * count];
        for (rank, &k) in kept.iter().enumerate() {
            for (factors, loading) in
                factors[rank / GROUP * count..].iter_mut().zip(&eigen.eigenvectors.column(k))
            {
                factors[rank % GROUP] = loading / variances[k].sqrt();
            }
        }
        Ok((frames.squared_mixtures(indices, &factors), kept.len()))
    }

    fn update(&mut self, frames: &Planes, indices: &[usize], new_count: usize) {
        let new_indices = &indices[indices.len() - new_count..];
        let planes: Vec<&[f32]> = match &mut self.spatial {
            Some((convolution, weighted)) => {
                for (new, &index) in new_indices.iter().enumerate() {
                    convolution.apply(frames.get(index), weighted.get_mut(new));
                }
                (0..new_indices.len()).map(|index| weighted.get(index)).collect()
            }
            None => new_indices.iter().map(|&index| frames.get(index)).collect(),
        };
        // A group meets the frames up to its own. Counted from the end, a short group meets the fewest.
        let ends = (1..=indices.len()).rev().step_by(GROUP);
        let mut groups: Vec<_> = planes
            .rchunks(GROUP)
            .zip(ends)
            .map(|(planes, end)| Group {
                members: std::array::from_fn(|member| planes[member % planes.len()]),
                indices: &indices[..end],
                products: vec![[0.0; GROUP]; end],
            })
            .collect();
        frames.products(&mut groups);
        for (new, group) in new_indices.rchunks(GROUP).zip(groups) {
            for (&old, products) in indices.iter().zip(group.products) {
                for (&new, product) in new.iter().zip(products) {
                    let covariance = (product / (self.pixels - 1) as f64) as f32;
                    (self.covariance[(old, new)], self.covariance[(new, old)]) = (covariance, covariance);
                }
            }
        }
    }
}
