//! Locates a solid's surface between the cells of a volume.

use super::Facet;
use crate::pose::Vector;
use rayon::prelude::*;

/// In a layer stack, a surface whose normal has at least this z component is located between layers.
const MIN_HORIZONTAL_NORMAL_Z: f64 = 0.94;
/// The number of cells that are read on each side of an edge.
const PROFILE_RADIUS: isize = 5;

pub(super) struct MaskedVolume<'a> {
    pub values: &'a [f32],
    pub mask: &'a [u8],
    pub shape: [usize; 3],
    pub cell_size: [f64; 3],
    pub is_layered: bool,
}

impl MaskedVolume<'_> {
    /// One facet for each pair of adjacent cells that straddles the surface along the dominant axis of its
    /// normal.
    pub fn extract_facets(&self) -> Vec<Facet> {
        let [columns, rows, slices] = self.shape;
        let air = vec![0; columns];
        let row = |y: usize, z: isize| match usize::try_from(z) {
            Ok(z) if z < slices => Some(&self.mask[(z * rows + y) * columns..][..columns]),
            _ => self.is_layered.then_some(&air[..]),
        };
        let in_slice = |z: isize| {
            let mut facets = Vec::new();
            for y in 0..rows {
                let Some(current) = row(y, z) else { break };
                let neighbours = [Some(&current[1..]), row((y + 1).min(rows - 1), z), row(y, z + 1)];
                for (axis, next) in neighbours.into_iter().enumerate() {
                    let Some(next) = next.filter(|next| **next != current[..next.len()]) else { continue };
                    let crossings = current.iter().zip(next).enumerate().filter(|(_, (a, b))| a != b);
                    facets.extend(crossings.filter_map(|(x, (&a, _))| {
                        self.locate_facet([x as isize, y as isize, z], axis, a > 0)
                    }));
                }
            }
            facets
        };
        (-1..slices as isize).into_par_iter().flat_map_iter(in_slice).collect()
    }

    /// The border is replicated, except that a layer stack is 0 above and below.
    #[inline]
    fn value(&self, index: [isize; 3]) -> f32 {
        let [x, y, z] = [0, 1, 2].map(|axis| index[axis].clamp(0, self.shape[axis] as isize - 1) as usize);
        if self.is_layered && z as isize != index[2] {
            0.0
        } else {
            self.values[(z * self.shape[1] + y) * self.shape[0] + x]
        }
    }

    /// The facet between `cell` and its successor along `axis`. `is_exit` if `cell` is the solid one.
    fn locate_facet(&self, cell: [isize; 3], axis: usize, is_exit: bool) -> Option<Facet> {
        let (u, v) = ((axis + 1) % 3, (axis + 2) % 3);
        let strides = [1, self.shape[0], self.shape[0] * self.shape[1]].map(|stride| stride as isize);
        let offset: isize = (0..3).map(|k| cell[k] * strides[k]).sum();
        let is_interior =
            (0..3).all(|k| (PROFILE_RADIUS..self.shape[k] as isize - PROFILE_RADIUS - 1).contains(&cell[k]));
        let value = |along: isize, across: isize, up: isize| {
            if is_interior {
                return self.values
                    [(offset + along * strides[axis] + across * strides[u] + up * strides[v]) as usize];
            }
            let mut index = cell;
            (index[axis], index[u], index[v]) = (cell[axis] + along, cell[u] + across, cell[v] + up);
            self.value(index)
        };
        // Sobel's operator, centred between the two cells.
        let mut descent = [0.0; 3];
        for (along, smoothing, slope) in [(-1, 1.0, 1.0), (0, 3.0, 1.0), (1, 3.0, -1.0), (2, 1.0, -1.0)] {
            for (across, weight) in [(-1, 1.0), (0, 2.0), (1, 1.0)] {
                let [a, b, c] = [-1, 0, 1].map(|up| value(along, across, up));
                descent[axis] += slope * weight * (a + 2.0 * b + c);
                descent[u] -= smoothing * across as f32 * (a + 2.0 * b + c);
                descent[v] += smoothing * weight * (a - c);
            }
        }
        let normal = Vector::from_fn(|k, _| f64::from(descent[k]) / self.cell_size[k]).try_normalize(0.0)?;
        let outwards = if is_exit { 1.0 } else { -1.0 };
        let between_layers = self.is_layered && axis == 2;
        let is_dominant_axis = if self.is_layered {
            (normal.z.abs() >= MIN_HORIZONTAL_NORMAL_Z) == between_layers
                && (between_layers || descent[axis].abs() >= descent[1 - axis].abs())
        } else {
            descent[axis].abs() >= descent[u].abs().max(descent[v].abs())
        };
        if !(is_dominant_axis && normal[axis] * outwards > 0.0) {
            return None;
        }
        let differences = || {
            std::array::from_fn(|k| {
                outwards
                    * f64::from(
                        value(k as isize - PROFILE_RADIUS, 0, 0)
                            - value(k as isize - PROFILE_RADIUS + 1, 0, 0),
                    )
            })
        };
        let mut index = cell.map(|index| index as f64);
        index[axis] += 0.5 + if between_layers { 0.0 } else { locate_step(differences())? };
        Some(Facet { position: Vector::from_fn(|k, _| index[k] * self.cell_size[k]), normal })
    }
}

/// The position of a step, in cells from the centre of `differences`, which are taken along a line across it.
///
/// It is the centroid of the differences in a self-centred window, after subtracting the background slopes
/// that a halo or beam hardening adds. That is exact for a sharp edge, and needs neither a threshold nor the
/// levels on the two sides.
fn locate_step(differences: [f64; 2 * PROFILE_RADIUS as usize + 1]) -> Option<f64> {
    let interpolate = |position: f64| {
        let (low, fraction) =
            ((position + PROFILE_RADIUS as f64) as usize, (position + PROFILE_RADIUS as f64).fract());
        differences[low] + fraction * (differences[low + 1] - differences[low])
    };
    // A steeper slope than this is another edge.
    let max_background_slope = 0.1 * (interpolate(-1.0) + interpolate(0.0) + interpolate(1.0)).max(0.0);
    let mut centre = 0.0;
    for _ in 0..6 {
        let [before, after] = [-3.0, 3.0]
            .map(|side| interpolate(centre + side).clamp(-max_background_slope, max_background_slope));
        let (mut mass, mut moment) = (0.0, 0.0);
        for (k, difference) in differences.iter().enumerate().take(9).skip(2) {
            let offset = k as f64 - PROFILE_RADIUS as f64 - centre;
            let slope = before + (after - before) * (offset + 0.5).clamp(0.0, 1.0);
            let weight = (2.0 - offset.abs()).clamp(0.0, 1.0) * (difference - slope);
            (mass, moment) = (mass + weight, moment + weight * offset);
        }
        centre += moment / mass;
        if !(mass > 0.0 && centre.abs() < 1.5) {
            return None;
        }
        if moment.abs() < 0.004 * mass {
            break;
        }
    }
    Some(centre)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharp_edge_is_located_exactly_at_any_subpixel_offset() {
        for covered in [0.0, 0.1, 0.25, 0.5] {
            let mut differences = [0.0; 11];
            (differences[5], differences[6]) = (1.0 - covered, covered);
            assert!((locate_step(differences).unwrap() - covered).abs() < 1e-9);
        }
    }
}
