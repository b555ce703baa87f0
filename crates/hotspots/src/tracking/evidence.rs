//! The sequential test: a cumulative sum (CUSUM) of the classifier's log odds at each position.
//!
//! Overlapping passes of a laser can imitate a hot-spot for a reading or two. Only a real one keeps doing so.

use super::probe::Blob;

/// The evidence that a position loses in a reading in which it gains none.
const DECAY: f32 = 1.0;
const MAX_SITES: usize = 1024;

#[derive(Debug)]
struct Site {
    x: f32,
    y: f32,
    /// The sum over the earlier readings, and the highest evidence in the current one.
    total: f32,
    current: f32,
}

#[derive(Debug)]
pub(super) struct EvidenceAccumulator {
    sites: Vec<Site>,
}

impl EvidenceAccumulator {
    pub fn new() -> Self {
        Self { sites: Vec::with_capacity(MAX_SITES) }
    }

    pub fn clear(&mut self) {
        self.sites.clear();
    }

    pub fn begin_reading(&mut self) {
        self.sites.retain_mut(|site| {
            site.total += if site.current > 0.0 { std::mem::take(&mut site.current) } else { -DECAY };
            site.total > 0.0
        });
    }

    /// Adds the evidence of a candidate, and returns the sum at its position. A region and a peak at one
    /// position count once.
    pub fn add(&mut self, blob: &Blob, evidence: f32) -> f32 {
        if evidence <= 0.0 {
            return evidence;
        }
        let radius = 1.5 + 0.2 * blob.radius();
        let is_near =
            |site: &&mut Site| (site.x - blob.x).powi(2) + (site.y - blob.y).powi(2) <= radius * radius;
        if let Some(site) = self.sites.iter_mut().find(is_near) {
            site.current = site.current.max(evidence);
            return site.total + site.current;
        }
        if self.sites.len() < MAX_SITES {
            self.sites.push(Site { x: blob.x, y: blob.y, total: 0.0, current: evidence });
        }
        evidence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_adds_up_at_one_position_once_a_reading_and_decays() {
        let (mut accumulator, at) = (EvidenceAccumulator::new(), |x| Blob { x, y: 5.0, area: 13.0 });
        assert_eq!([accumulator.add(&at(9.0), 2.0), accumulator.add(&at(10.0), 3.0)], [2.0, 3.0]);
        accumulator.begin_reading();
        assert_eq!([accumulator.add(&at(9.0), 4.0), accumulator.add(&at(20.0), 4.0)], [7.0, 4.0]);
        (0..3).for_each(|_| accumulator.begin_reading());
        assert_eq!(accumulator.add(&at(9.0), 1.0), 6.0);
    }
}
