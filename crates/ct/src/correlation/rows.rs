//! The pores and anomalies of a correlation, with their positions and matches.

use super::{CorrelationVolumes, IndicationLocation};
use crate::agreement::Footprint;
use crate::{Agreement, Anomaly, Pore, PoreClass, Wall};
use meltwatch_registration::{Ot, Point};
use serde::{Deserialize, Serialize};

/// The maximum distance in pixels from an anomaly's bounding box to a location of its indication.
const MAX_LOCATION_DISTANCE: f64 = 3.0;

/// A 95% bound on the error of a small pore's centroid, in voxels.
const CENTROID_BOUND_VOXELS: f64 = 0.5;

/// A pore in the build. Everything that depends on the pose is `None` unless that is determined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CorrelatedPore {
    /// Its position in [`Pores::iter`](crate::Pores::iter), from 1.
    pub id: u64,
    /// Its centre in the scan.
    pub ct_mm: [f64; 3],
    /// Its centre in the frame of the layers, corrected for warp.
    pub ot_mm: Option<[f64; 3]>,
    /// The x of its centre on the plate.
    pub plate_x_mm: Option<f64>,
    /// The y of its centre on the plate.
    pub plate_y_mm: Option<f64>,
    /// The height of its centre above the plate.
    pub plate_z_mm: Option<f64>,
    /// A 95% bound on the error of that position.
    pub uncertainty_mm: Option<f64>,
    /// The name of the scanned part.
    pub part_name: Option<String>,
    /// The number of the layer that holds its centre.
    pub layer: Option<u64>,
    /// The number of its lowest layer.
    pub first_layer: Option<u64>,
    /// The number of its highest layer.
    pub last_layer: Option<u64>,
    /// The diameter of the sphere of equal volume.
    pub diameter_mm: f64,
    /// The greatest distance across it.
    pub largest_diameter_mm: f64,
    /// Its volume.
    pub volume_mm3: f64,
    /// See [`Pore::sqrt_area`].
    pub sqrt_area_mm: f64,
    /// See [`Pore::surface_distance`].
    pub surface_distance_mm: Option<f64>,
    /// Its class.
    pub class: PoreClass,
    /// Whether it is closed.
    pub wall: Wall,
    /// Whether it has an anomaly; `None` if the monitor did not assess its position.
    pub matched: Option<bool>,
    /// The id of its largest anomaly.
    pub anomaly: Option<u64>,
    /// The id of that anomaly's indication.
    pub indication_id: Option<u64>,
}

/// A connected anomalous region of the layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CorrelatedAnomaly {
    /// Its rank by volume, from 1.
    pub id: u64,
    /// The id that the layer monitor gave its indication.
    pub indication_id: Option<u64>,
    /// Its centre in the frame of the layers.
    pub ot_mm: [f64; 3],
    /// The x of its centre on the plate.
    pub plate_x_mm: f64,
    /// The y of its centre on the plate.
    pub plate_y_mm: f64,
    /// The height of its centre above the plate.
    pub plate_z_mm: f64,
    /// The name of its part.
    pub part_name: Option<String>,
    /// The number of the layer that holds its centre.
    pub layer: Option<u64>,
    /// Its volume.
    pub volume_mm3: f64,
    /// Whether it has a pore; `None` if it is not in the scanned part.
    pub matched: Option<bool>,
    /// The id of its largest pore.
    pub pore: Option<u64>,
}

fn find_layer_number(volumes: &CorrelationVolumes, point: Point<Ot>) -> Option<u64> {
    volumes.anomalies.layer_at(point).map(|index| volumes.frame.first_number + index as u64)
}

pub(super) fn describe_pores(
    volumes: &CorrelationVolumes,
    agreement: Option<&Agreement>,
    footprints: &[Footprint],
    anomalies: &[CorrelatedAnomaly],
    part_name: Option<&str>,
) -> Vec<CorrelatedPore> {
    let centroid_bound = CENTROID_BOUND_VOXELS * volumes.pores.grid().spacing().volume().cbrt();
    let describe = |(index, pore): (usize, &Pore)| {
        let (point, status) =
            (volumes.map_to_layers(pore.centre), agreement.map(|agreement| agreement.pore_statuses[index]));
        let [plate_x_mm, plate_y_mm, plate_z_mm] =
            point.map_or([None; 3], |point| volumes.frame.to_plate(point).map(Some));
        let [first_layer, last_layer] = [0, 1]
            .map(|end| volumes.frame.first_number.checked_add_signed(footprints.get(index)?.bounds[end][2]));
        let anomaly = status.and_then(|status| anomalies.get(status.index()?));
        CorrelatedPore {
            id: index as u64 + 1,
            ct_mm: pore.centre.mm,
            ot_mm: point.map(|point| point.mm),
            plate_x_mm,
            plate_y_mm,
            plate_z_mm,
            uncertainty_mm: volumes
                .mapping()
                .and_then(|mapping| Some(mapping.compute_uncertainty(pore.centre)?.hypot(centroid_bound))),
            part_name: part_name.map(String::from),
            layer: point.and_then(|point| find_layer_number(volumes, point)),
            first_layer,
            last_layer,
            diameter_mm: pore.diameter,
            largest_diameter_mm: pore.largest_diameter,
            volume_mm3: pore.volume,
            sqrt_area_mm: pore.sqrt_area,
            surface_distance_mm: pore.surface_distance,
            class: pore.class,
            wall: pore.wall,
            matched: status.and_then(|status| status.is_matched()),
            anomaly: anomaly.map(|anomaly| anomaly.id),
            indication_id: anomaly.and_then(|anomaly| anomaly.indication_id),
        }
    };
    volumes.pores.iter().enumerate().map(describe).collect()
}

pub(super) fn describe_anomalies(
    volumes: &CorrelationVolumes,
    agreement: Option<&Agreement>,
    locations: &[IndicationLocation],
    part_name: Option<&str>,
) -> Vec<CorrelatedAnomaly> {
    let frame = &volumes.frame;
    let mut by_layer = vec![Vec::new(); frame.thicknesses.len()];
    for location in locations.iter().filter(|location| location.layers[1] >= frame.first_number) {
        let [first, last] = location.layers.map(|number| number.saturating_sub(frame.first_number) as usize);
        by_layer.iter_mut().take(last.saturating_add(1)).skip(first).for_each(|layer| layer.push(location));
    }
    let describe = |(index, anomaly): (usize, &Anomaly)| {
        let status = agreement.map(|agreement| agreement.anomaly_statuses[index]);
        let (matched, [plate_x_mm, plate_y_mm, plate_z_mm]) =
            (status.and_then(|status| status.is_matched()), frame.to_plate(anomaly.centre));
        let location = volumes
            .anomalies
            .layer_at(anomaly.centre)
            .and_then(|layer| find_location(anomaly, &by_layer[layer], frame.pixel_size));
        let is_in_part = matched.is_some() || volumes.outline.contains(anomaly.centre);
        CorrelatedAnomaly {
            id: index as u64 + 1,
            indication_id: location.map(|location| location.id),
            ot_mm: anomaly.centre.mm,
            plate_x_mm,
            plate_y_mm,
            plate_z_mm,
            part_name: part_name
                .filter(|_| is_in_part)
                .map(String::from)
                .or_else(|| location?.part_name.clone()),
            layer: find_layer_number(volumes, anomaly.centre),
            volume_mm3: anomaly.volume,
            matched,
            pore: status.and_then(|status| Some(status.index()? as u64 + 1)),
        }
    };
    volumes.anomalies.as_slice().iter().enumerate().map(describe).collect()
}

/// The location that is nearest to the anomaly's pixels, among those in or near its bounding box.
fn find_location<'a>(
    anomaly: &Anomaly,
    candidates: &[&'a IndicationLocation],
    pixel_size: f64,
) -> Option<&'a IndicationLocation> {
    let spans = || {
        anomaly
            .runs
            .iter()
            .map(|(_, run)| [[run.start, run.row], [run.end - 1, run.row]].map(|pixel| pixel.map(f64::from)))
    };
    let distance_to_box = |[min, max]: [[f64; 2]; 2], [x, y]: [f64; 2]| {
        (x - x.max(min[0]).min(max[0])).hypot(y - y.max(min[1]).min(max[1]))
    };
    let centre = [0, 1].map(|axis| anomaly.centre.mm[axis] / pixel_size);
    let bounds = spans().fold([centre; 2], |[min, max], [first, last]| {
        [[0, 1].map(|axis| min[axis].min(first[axis])), [0, 1].map(|axis| max[axis].max(last[axis]))]
    });
    let nearby =
        candidates.iter().filter(|location| distance_to_box(bounds, location.pixel) <= MAX_LOCATION_DISTANCE);
    // The centroid of a curved anomaly lies outside its pixels.
    let distances = nearby.map(|&location| {
        (
            spans()
                .chain([[centre; 2]])
                .map(|span| distance_to_box(span, location.pixel))
                .fold(f64::MAX, f64::min),
            location,
        )
    });
    distances.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, location)| location)
}
