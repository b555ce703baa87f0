//! What the report charts for each part, in bounded memory.

use meltwatch_layers::monitor::LayerReport;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_POINTS: usize = 128;
const MAX_PARTS: usize = 1000;

/// Values by layer. When it is full, neighbours merge and the one farther from 0 is kept.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct DecimatedLine {
    pub points: Vec<(f64, f64)>,
    /// Each point stands for 2 to the power of this many values.
    halvings: u32,
    value_count: usize,
}

impl DecimatedLine {
    fn push(&mut self, point: (f64, f64)) {
        let peak = |a: (f64, f64), b: (f64, f64)| if b.1.abs() > a.1.abs() { b } else { a };
        if self.value_count >> self.halvings == MAX_POINTS {
            self.points = self.points.chunks(2).map(|pair| peak(pair[0], pair[1])).collect();
            self.halvings += 1;
        }
        match self.points.get_mut(self.value_count >> self.halvings) {
            Some(last) => *last = peak(*last, point),
            None => self.points.push(point),
        }
        self.value_count += 1;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct PartHistory {
    pub name: String,
    /// The percentage of its area that is anomalous.
    pub anomalous: DecimatedLine,
    /// Its level against its history, in percent.
    pub level_change: DecimatedLine,
    pub layers: (u64, u64),
    /// The first column and row that it has covered, and those after the last.
    pub bounds: [usize; 4],
    pub pixels: usize,
    pub anomalous_pixels: usize,
    pub missed_pixels: usize,
    pub departing_layers: usize,
}

impl PartHistory {
    /// Higher for a part that is more affected.
    pub fn priority(&self) -> (usize, usize) {
        (self.departing_layers, self.anomalous_pixels + self.missed_pixels)
    }
}

/// Each part by its number. Past the limit, the least affected are dropped.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct PartSeries {
    pub parts: BTreeMap<u32, PartHistory>,
}

impl PartSeries {
    pub fn add_layer(&mut self, report: &LayerReport) {
        let layer = report.number;
        for row in &report.parts {
            let is_affected = row.departs || row.anomalous_pixels + row.missed_pixels > 0;
            if self.parts.len() >= MAX_PARTS && !is_affected && !self.parts.contains_key(&row.part) {
                continue;
            }
            let [left, top, right, bottom] =
                [row.origin.0, row.origin.1, row.origin.0 + row.span.0, row.origin.1 + row.span.1];
            let part = self.parts.entry(row.part).or_insert_with(|| PartHistory {
                name: row.part_name.clone().unwrap_or_else(|| row.part.to_string()),
                layers: (layer, layer),
                bounds: [left, top, right, bottom],
                ..PartHistory::default()
            });
            part.anomalous
                .push((layer as f64, 100.0 * row.anomalous_pixels as f64 / row.pixels.max(1) as f64));
            if let Some(change) = row.level_change {
                part.level_change.push((layer as f64, 100.0 * f64::from(change)));
            }
            let bounds = part.bounds;
            part.bounds =
                [bounds[0].min(left), bounds[1].min(top), bounds[2].max(right), bounds[3].max(bottom)];
            part.layers.1 = layer;
            part.pixels += row.pixels;
            part.anomalous_pixels += row.anomalous_pixels;
            part.missed_pixels += row.missed_pixels;
            part.departing_layers += usize::from(row.departs);
        }
        if let Some(excess @ 1..) = self.parts.len().checked_sub(MAX_PARTS) {
            let mut ranked: Vec<_> =
                self.parts.iter().map(|(&number, part)| (part.priority(), number)).collect();
            ranked.sort_unstable();
            ranked.iter().take(excess).for_each(|(_, number)| drop(self.parts.remove(number)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimation_bounds_the_length_and_keeps_the_peak() {
        let mut line = DecimatedLine::default();
        (0..5000).for_each(|layer| line.push((f64::from(layer), if layer == 777 { -30.0 } else { 1.0 })));
        assert!(line.points.len() <= MAX_POINTS && line.points.contains(&(777.0, -30.0)));
        assert!(line.points.is_sorted_by(|a, b| a.0 < b.0) && line.points[line.points.len() - 1].0 > 4930.0);
    }
}
