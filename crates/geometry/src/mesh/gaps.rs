//! Joins the open chains that a section of a mesh with cracks or missing triangles has.

use super::slice::Polyline;
use crate::outline::distance;

/// A gap is bridged if it is under this fraction of the open chains' length, limited to [`GAP_RANGE_MM`].
const MAX_GAP_FRACTION: f64 = 0.05;
const GAP_RANGE_MM: [f64; 2] = [0.2, 2.0];
/// The most end points, in order of x, that one end point is compared with in one pass.
const MAX_COMPARISONS: usize = 4096;

/// Joins nearest ends into closed contours, or returns an end that has no partner.
pub(super) fn close_gaps(chains: Vec<Polyline>) -> Result<Vec<Polyline>, [f64; 2]> {
    let measure = |chain: &Polyline| chain.array_windows().map(|[a, b]| distance(*a, *b)).sum::<f64>();
    let lengths: Vec<f64> = chains.iter().map(measure).collect();
    let max_gap = (MAX_GAP_FRACTION * lengths.iter().sum::<f64>()).clamp(GAP_RANGE_MM[0], GAP_RANGE_MM[1]);
    // Chain `i` has the ends `2 i` and `2 i + 1`.
    let ends: Vec<_> = chains.iter().flat_map(|chain| [chain[0], chain[chain.len() - 1]]).collect();
    let partners = pair_ends(&ends, max_gap)?;

    let (mut contours, mut is_visited) = (Vec::new(), vec![false; chains.len()]);
    for seed in 0..chains.len() {
        let (mut contour, mut forward_length, mut end) = (Vec::new(), 0.0, 2 * seed);
        while !std::mem::replace(&mut is_visited[end / 2], true) {
            let (chain, length) = (&chains[end / 2], lengths[end / 2]);
            if end % 2 == 0 {
                contour.extend(chain);
                forward_length += length;
            } else {
                contour.extend(chain.iter().rev());
                forward_length -= length;
            }
            end = partners[end ^ 1];
        }
        // Chains from flipped triangles are outvoted by length.
        if forward_length < 0.0 {
            contour.reverse();
        }
        if contour.len() > 2 {
            contours.push(contour);
        }
    }
    Ok(contours)
}

/// Pairs `ends` greedily by distance. The search radius grows in steps, which keeps the candidate pairs few.
fn pair_ends(ends: &[[f64; 2]], max_gap: f64) -> Result<Vec<usize>, [f64; 2]> {
    const UNPAIRED: usize = usize::MAX;
    let mut partners = vec![UNPAIRED; ends.len()];
    let mut remaining: Vec<usize> = (0..ends.len()).collect();
    remaining.sort_by(|&a, &b| ends[a][0].total_cmp(&ends[b][0]));
    for radius in [1e-6, 1e-3, 1e-2, 1e-1, 1.0].map(|scale| scale * max_gap) {
        let mut pairs = Vec::new();
        for (position, &first) in remaining.iter().enumerate() {
            let following = remaining[position + 1..].iter().take(MAX_COMPARISONS);
            let window = following.take_while(|&&second| ends[second][0] - ends[first][0] <= radius);
            let candidates = window.map(|&second| (distance(ends[first], ends[second]), first, second));
            pairs.extend(candidates.filter(|&(gap, ..)| gap <= radius));
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, first, second) in pairs {
            if partners[first] == UNPAIRED && partners[second] == UNPAIRED {
                (partners[first], partners[second]) = (second, first);
            }
        }
        remaining.retain(|&end| partners[end] == UNPAIRED);
    }
    remaining.first().map_or(Ok(partners), |&end| Err(ends[end]))
}
