//! The assessment and its parameters.

use crate::chance::ChanceModel;
use crate::compatibility::ensure_compatible;
use crate::finding::rank_findings;
use crate::join::{Member, group_members};
use crate::parts::{PartEvidence, collect_coverage};
use crate::{Finding, Limits, PartAssessment, Sensor, SensorAgreement, SensorResult, Tolerance};
use meltwatch_core::{Coverage, Error, PlateFrame, Result, Verdict, check};
use meltwatch_geometry::{Geometry, Section};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// The number of sections from which a part's nominal volume is integrated.
const VOLUME_SECTION_COUNT: usize = 24;

/// The findings of all sensors, and the verdict on each part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The verdict on the build: the worst of its parts', and anomalous if a finding lies in no part.
    pub verdict: Verdict,
    /// What the positions refer to.
    pub plate_frame: PlateFrame,
    /// The parts, in the order of the build files.
    pub parts: Vec<PartAssessment>,
    /// The findings, ranked.
    pub findings: Vec<Finding>,
    /// For each pair of sensors, how often they agree, and how often chance would have them agree.
    pub agreement: Vec<SensorAgreement>,
    /// The tolerance that was applied to each result.
    pub tolerances: Vec<Tolerance>,
}

/// The parameters of an [`Assessment`].
#[derive(Clone, Debug, Default)]
pub struct AssessmentParams {
    limits: Limits,
    geometry: Option<Geometry>,
    tolerances: [Option<Tolerance>; 3],
}

impl Assessment {
    /// The default parameters: no limits, and each sensor's resolution as its tolerance.
    pub fn params() -> AssessmentParams {
        AssessmentParams::default()
    }
}

impl AssessmentParams {
    /// Sets the acceptance limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the nominal build. It lists the parts that no sensor observed, names the part of a detection that has
    /// none, and gives the volumes for the agreement by chance.
    #[must_use]
    pub fn geometry(self, geometry: impl Into<Option<Geometry>>) -> Self {
        Self { geometry: geometry.into(), ..self }
    }

    /// Sets a sensor's tolerance, in place of its resolution.
    #[must_use]
    pub fn tolerance(mut self, sensor: Sensor, tolerance: Tolerance) -> Self {
        self.tolerances[sensor as usize] = Some(tolerance);
        self
    }

    /// Assesses the results of any number of videos and scans, and at most one of layers.
    pub fn run(&self, results: &[SensorResult]) -> Result<Assessment> {
        let plate_frame = ensure_compatible(results, self.geometry.as_ref())?;
        let part_names = self.list_part_names(results);
        self.limits.validate(&part_names)?;
        let tolerances =
            results.iter().map(|result| self.resolve_tolerance(result)).collect::<Result<Vec<_>>>()?;
        let members = self.collect_members(results, &tolerances)?;
        let grouping = group_members(&members);

        let mut member_indices = HashMap::<&str, Vec<usize>>::new();
        // No limit applies to a detection that lies in no part.
        let mut is_rejected = vec![false; members.len()];
        for (index, member) in members.iter().enumerate() {
            let owner = if member.part_name.is_some() { member } else { &members[grouping.anchors[index]] };
            owner.part_names().for_each(|name| member_indices.entry(name).or_default().push(index));
            is_rejected[index] = owner.part_name.is_none();
        }
        let is_unattributed = |&(member, &is_outside): &(&Member, &bool)| {
            let is_tested = self.geometry.is_some() && member.detection.centre().is_some();
            is_outside && !is_tested && results[member.result_index].part_verdicts.is_empty()
        };
        let unattributed_count = members.iter().zip(&is_rejected).filter(is_unattributed).count();
        let coverages = collect_coverage(results, &part_names);
        let assess_part = |&part_name: &&str| {
            let evidence = PartEvidence {
                part_name,
                limits: self.limits.for_part(part_name),
                coverages: coverages[part_name],
                results,
                members: &members,
                grouping: &grouping,
                unattributed_count,
                member_indices: member_indices.get(part_name).map_or(&[], Vec::as_slice),
            };
            evidence.assess(&mut is_rejected)
        };
        let parts: Vec<_> = part_names.iter().map(assess_part).collect();

        let volumes =
            if results.len() > 1 { self.measure_volumes(results, &member_indices)? } else { HashMap::new() };
        let chance = ChanceModel::new(&members, |name| volumes.get(name).copied());
        let sensors: Vec<_> = results.iter().map(|result| result.sensor).collect();
        let findings = rank_findings(&members, &grouping, &is_rejected, &chance);

        let mut coverage = Coverage::default();
        results.iter().for_each(|result| coverage.merge(&result.coverage));
        let verdict =
            Verdict::new(findings.iter().filter(|finding| finding.exceeds_limits).count(), &coverage);
        Ok(Assessment {
            verdict: parts.iter().map(|part| part.verdict).fold(verdict, Verdict::max),
            agreement: chance.measure_agreement(&members, &grouping, &sensors),
            plate_frame,
            parts,
            findings,
            tolerances,
        })
    }

    fn list_part_names<'a>(&'a self, results: &'a [SensorResult]) -> Vec<&'a str> {
        let nominal = self.geometry.iter().flat_map(Geometry::parts).map(|part| &part.name);
        let observed = results.iter().flat_map(|result| &result.part_verdicts).map(|part| &part.part_name);
        let affected =
            results.iter().flat_map(|result| &result.detections).flat_map(|detection| &detection.part_names);
        let mut listed = HashSet::new();
        nominal
            .chain(observed)
            .chain(affected)
            .map(String::as_str)
            .filter(|&name| listed.insert(name))
            .collect()
    }

    fn resolve_tolerance(&self, result: &SensorResult) -> Result<Tolerance> {
        match self.tolerances[result.sensor as usize].or(result.resolution) {
            Some(tolerance) => {
                check::ensure_in_range("tolerance", tolerance.lateral_mm, 1e-5..=1000.0)?;
                check::ensure_in_range("tolerance", tolerance.vertical_mm, 1e-5..=1000.0).map(|()| tolerance)
            }
            // Detections with no position are not joined.
            None if result.detections.iter().all(|detection| detection.centre().is_none()) => {
                Ok(Tolerance::default())
            }
            None => Err(Error::ambiguous_input(
                format!("{} states no resolution: set `tolerance`", result.label),
                "tolerance",
            )),
        }
    }

    fn collect_members<'a>(
        &'a self,
        results: &'a [SensorResult],
        tolerances: &[Tolerance],
    ) -> Result<Vec<Member<'a>>> {
        let mut members = Vec::with_capacity(results.iter().map(|result| result.detections.len()).sum());
        let mut section: Option<(f64, Section)> = None;
        for (result_index, (result, &tolerance)) in results.iter().zip(tolerances).enumerate() {
            for detection in &result.detections {
                let mut member = Member::new(result_index, result, detection, tolerance);
                if let (None, Some(geometry), Some([x, y, z])) =
                    (member.part_name, &self.geometry, detection.centre())
                {
                    // Events arrive layer by layer, so consecutive ones share a section.
                    let (_, section) = match section.take_if(|(height, _)| *height == z) {
                        Some(cached) => section.insert(cached),
                        None => section.insert((z, geometry.section(z)?)),
                    };
                    let index = section.part_at([x, y], tolerance.lateral_mm);
                    member.part_name = index.map(|index| geometry.parts()[index].name.as_str());
                }
                members.push(member);
            }
        }
        Ok(members)
    }

    /// The volume of each part that has a detection: the largest that a sensor measured, or else the nominal one.
    fn measure_volumes<'a>(
        &self,
        results: &[SensorResult],
        parts: &HashMap<&'a str, Vec<usize>>,
    ) -> Result<HashMap<&'a str, f64>> {
        let mut volumes = HashMap::new();
        for &name in parts.keys() {
            let measured = results
                .iter()
                .filter_map(|result| result.measurements.get(name)?.volume_mm3)
                .reduce(f64::max);
            let nominal =
                self.geometry.as_ref().and_then(|geometry| Some((geometry, geometry.part_index(name)?)));
            match (measured, nominal) {
                (Some(volume), _) => volumes.insert(name, volume),
                (None, Some((geometry, index))) => volumes.insert(name, integrate_volume(geometry, index)?),
                (None, None) => None,
            };
        }
        Ok(volumes)
    }
}

fn integrate_volume(geometry: &Geometry, part_index: usize) -> Result<f64> {
    let bounds = &geometry.parts()[part_index].bounds;
    let step = (bounds.max[2] - bounds.min[2]) / VOLUME_SECTION_COUNT as f64;
    let heights = (0..VOLUME_SECTION_COUNT).map(|index| bounds.min[2] + (index as f64 + 0.5) * step);
    heights.map(|z| Ok(geometry.part_section(part_index, z)?.area() * step)).sum()
}
