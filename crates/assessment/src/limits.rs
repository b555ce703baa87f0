//! Acceptance limits.

use crate::{Detection, DetectionKind, Sensor};
use meltwatch_core::{Error, Result, check};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The acceptance limits of one part. A value equal to its limit is accepted.
///
/// A sensor with no limit accepts no detection. A sensor with a limit must have observed the part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PartLimits {
    /// The largest extent of a pore.
    pub max_pore_extent_mm: Option<f64>,
    /// The distance from a pore to the surface.
    pub min_pore_surface_distance_mm: Option<f64>,
    /// The part's porosity.
    pub max_porosity_percent: Option<f64>,
    /// The largest extent of an indication within a layer.
    pub max_indication_size_mm: Option<f64>,
    /// The extent of an indication along z.
    pub max_indication_depth_mm: Option<f64>,
    /// The number of hot-spots, with one that recurs over consecutive layers counted once.
    pub max_hot_spot_count: Option<usize>,
}

/// Acceptance limits for all parts, and overrides by part name. The default accepts no finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// For every part.
    pub all: PartLimits,
    /// For one part. A limit that is not set is that of `all`.
    pub parts: BTreeMap<String, PartLimits>,
}

/// One measurement against one limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Criterion {
    pub name: &'static str,
    pub limit: f64,
    pub value: Option<f64>,
    is_minimum: bool,
}

impl Criterion {
    /// By how much the value passes the limit, if it does. An unknown value cannot be accepted.
    pub fn excess(&self) -> Option<f64> {
        let Some(value) = self.value else { return Some(f64::INFINITY) };
        let excess = if self.is_minimum { self.limit - value } else { value - self.limit };
        // Three layers of 0.06 mm are within a limit of 0.18 mm.
        (excess > 1e-9).then_some(excess)
    }

    fn new(name: &'static str, limit: Option<f64>, value: Option<f64>) -> Option<Self> {
        Some(Self { name, limit: limit?, value, is_minimum: name.starts_with("min_") })
    }
}

impl PartLimits {
    pub(crate) fn has_limit_for(&self, sensor: Sensor) -> bool {
        match sensor {
            Sensor::Video => self.max_hot_spot_count.is_some(),
            Sensor::Layers => self.max_indication_size_mm.or(self.max_indication_depth_mm).is_some(),
            Sensor::Ct => self
                .max_pore_extent_mm
                .or(self.min_pore_surface_distance_mm)
                .or(self.max_porosity_percent)
                .is_some(),
        }
    }

    /// The criteria for one detection, in a part with `hot_spot_count` hot-spots.
    pub(crate) fn list_criteria(
        &self,
        detection: &Detection,
        hot_spot_count: usize,
    ) -> impl Iterator<Item = Criterion> + use<> {
        let (size, depth) = (detection.size_mm, Some(detection.extent_mm[2]).filter(|&depth| depth > 0.0));
        let criteria = match detection.kind {
            DetectionKind::HotSpot => {
                let limit = self.max_hot_spot_count.map(|count| count as f64);
                [Criterion::new("max_hot_spot_count", limit, Some(hot_spot_count as f64)), None]
            }
            DetectionKind::Indication => [
                Criterion::new("max_indication_size_mm", self.max_indication_size_mm, size),
                Criterion::new("max_indication_depth_mm", self.max_indication_depth_mm, depth),
            ],
            DetectionKind::Pore { surface_distance_mm } => [
                Criterion::new("max_pore_extent_mm", self.max_pore_extent_mm, size),
                Criterion::new(
                    "min_pore_surface_distance_mm",
                    self.min_pore_surface_distance_mm,
                    surface_distance_mm,
                ),
            ],
        };
        criteria.into_iter().flatten()
    }

    pub(crate) fn porosity_criterion(&self, porosity: Option<f64>) -> Option<Criterion> {
        Criterion::new(
            "max_porosity_percent",
            self.max_porosity_percent,
            porosity.map(|fraction| 100.0 * fraction),
        )
    }

    fn validate(&self) -> Result<()> {
        let lengths = [
            ("max_pore_extent_mm", self.max_pore_extent_mm),
            ("min_pore_surface_distance_mm", self.min_pore_surface_distance_mm),
            ("max_indication_size_mm", self.max_indication_size_mm),
            ("max_indication_depth_mm", self.max_indication_depth_mm),
        ];
        for (name, length) in lengths {
            length.map_or(Ok(()), |length| check::ensure(length >= 0.0, name, length, "at least 0"))?;
        }
        self.max_porosity_percent
            .map_or(Ok(()), |percent| check::ensure_in_range("max_porosity_percent", percent, 0.0..=100.0))
    }
}

impl Limits {
    /// The limits that apply to a part.
    pub fn for_part(&self, part_name: &str) -> PartLimits {
        let (all, Some(part)) = (&self.all, self.parts.get(part_name)) else { return self.all };
        PartLimits {
            max_pore_extent_mm: part.max_pore_extent_mm.or(all.max_pore_extent_mm),
            min_pore_surface_distance_mm: part
                .min_pore_surface_distance_mm
                .or(all.min_pore_surface_distance_mm),
            max_porosity_percent: part.max_porosity_percent.or(all.max_porosity_percent),
            max_indication_size_mm: part.max_indication_size_mm.or(all.max_indication_size_mm),
            max_indication_depth_mm: part.max_indication_depth_mm.or(all.max_indication_depth_mm),
            max_hot_spot_count: part.max_hot_spot_count.or(all.max_hot_spot_count),
        }
    }

    pub(crate) fn validate(&self, part_names: &[&str]) -> Result<()> {
        if let Some(name) = self.parts.keys().find(|name| !part_names.contains(&name.as_str())) {
            let known = part_names[..part_names.len().min(30)].join(", ");
            return Err(Error::input(format!(
                "`limits` names the unknown part {name:?}; the parts are: {known}"
            )));
        }
        self.parts.values().chain([&self.all]).try_for_each(PartLimits::validate)
    }
}
