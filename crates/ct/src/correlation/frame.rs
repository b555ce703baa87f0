//! The frame of the layers, and its relation to the plate.

use super::{CorrelationParams, MonitoredBuild, MonitoredLayer};
use meltwatch_core::{Calibration, Error, Frames, PlateFrame, Result, check};
use meltwatch_geometry::{Geometry, align_layers};
use meltwatch_registration::{Affine, Ot, Point};

/// The maximum span of layer numbers: five metres at 50 um.
const MAX_LAYER_COUNT: u64 = 100_000;
const ALIGNMENT_LAYER_COUNT: usize = 5;

/// In space [`Ot`], x and y are pixel indices times `pixel_size`, and z is 0 at the middle of the first layer.
#[derive(Clone, Debug)]
pub(super) struct LayerFrame {
    pub dim: (usize, usize),
    pub pixel_size: f64,
    pub first_number: u64,
    /// The thickness of every layer from the first to the last, including missing ones.
    pub thicknesses: Vec<f64>,
    /// For each layer image, its index in `thicknesses`.
    pub stack_indices: Vec<usize>,
    /// The height of z = 0 above the plate.
    pub z_origin: f64,
    pub calibration: Calibration,
    pub plate_frame: PlateFrame,
}

impl LayerFrame {
    pub fn new(
        params: &CorrelationParams,
        layers: &dyn Frames,
        build: &MonitoredBuild,
        geometry: Option<&Geometry>,
    ) -> Result<Self> {
        let (info, records) = (layers.info(), &build.layers);
        if records.len() != info.len {
            let message =
                format!("there are {} layer images, but results for {} layers", info.len, records.len());
            return Err(Error::shape_mismatch(message));
        }
        let is_ascending = records.windows(2).all(|pair| pair[0].number < pair[1].number);
        let ([first, .., last], true) = (&records[..], is_ascending) else {
            return Err(Error::input("a correlation needs at least 2 layers, with ascending numbers"));
        };
        if last.number - first.number >= MAX_LAYER_COUNT {
            let message =
                format!("layers {} to {} are more than {MAX_LAYER_COUNT}", first.number, last.number);
            return Err(Error::limit_exceeded(message));
        }
        params
            .layer_height
            .map_or(Ok(()), |height| check::ensure_in_range("layer_height", height, 1e-6..=1000.0))?;
        let z_ranges = resolve_z_ranges(
            records,
            params.layer_height.or(info.spacing.map(|spacing| spacing.z)),
            geometry,
        )?;
        let mut thicknesses = vec![z_ranges[0][1] - z_ranges[0][0]];
        for (pair, ranges) in records.windows(2).zip(z_ranges.windows(2)) {
            let count = (pair[1].number - pair[0].number) as usize;
            thicknesses.extend(std::iter::repeat_n((ranges[1][1] - ranges[0][1]) / count as f64, count));
        }
        thicknesses
            .iter()
            .try_for_each(|&thickness| check::ensure_in_range("layer_height", thickness, 1e-6..=1000.0))?;

        let geometry_frame =
            geometry.map(|geometry| PlateFrame::BuildFiles { fingerprint: geometry.fingerprint() });
        let is_applicable = geometry_frame
            .as_ref()
            .is_none_or(|frame| *frame == build.plate_frame || build.plate_frame == PlateFrame::Calibration);
        let known = match params.calibration {
            Some(calibration) => Some((calibration, PlateFrame::Calibration)),
            None => build
                .calibration
                .filter(|_| is_applicable && build.plate_frame != PlateFrame::LayerImage)
                .zip(Some(build.plate_frame.clone())),
        };
        let centre = [info.dim.1, info.dim.0].map(|count| 0.5 * count as f64);
        let pixel_size = (params.pixel_size.or(build.pixel_size).or(info.spacing.map(|spacing| spacing.x)))
            .or(known.as_ref().map(|(calibration, _)| calibration.pixel_size_at(centre)))
            .ok_or_else(|| {
                Error::ambiguous_input("the layers state no pixel size: set `pixel_size`", "pixel_size")
            })?;
        check::ensure_in_range("pixel_size", pixel_size, 1e-6..=1000.0)?;
        let (calibration, plate_frame) = match (known, geometry) {
            (Some(known), _) => known,
            (None, None) => (Calibration::from_pixel_size(pixel_size)?, PlateFrame::LayerImage),
            (None, Some(geometry)) => {
                let read = |index: usize| {
                    Some((0.5 * (z_ranges[index][0] + z_ranges[index][1]), layers.read(index).ok()?))
                };
                let images: Vec<_> =
                    sample_indices(info.len, ALIGNMENT_LAYER_COUNT).filter_map(read).collect();
                let views: Vec<_> = images.iter().map(|(z, image)| (*z, image.view())).collect();
                (
                    align_layers(geometry, &views, pixel_size, &params.progress)?.calibration,
                    PlateFrame::Calibration,
                )
            }
        };
        Ok(Self {
            dim: info.dim,
            pixel_size,
            first_number: first.number,
            thicknesses,
            stack_indices: records.iter().map(|record| (record.number - first.number) as usize).collect(),
            z_origin: 0.5 * (z_ranges[0][0] + z_ranges[0][1]),
            calibration,
            plate_frame: geometry_frame.unwrap_or(plate_frame),
        })
    }

    pub fn to_plate(&self, point: Point<Ot>) -> [f64; 3] {
        let [x, y] = self.calibration.pixel_to_plate([0, 1].map(|axis| point.mm[axis] / self.pixel_size));
        [x, y, point.mm[2] + self.z_origin]
    }

    /// The linearisation of [`Self::to_plate`] at `centre`.
    pub fn linearise(&self, centre: Point<Ot>) -> Result<Affine<Ot, ()>> {
        let evaluate = |axis: usize, step: f64| {
            self.to_plate(Point::new(
                [0, 1, 2].map(|other| centre.mm[other] + if other == axis { step } else { 0.0 }),
            ))
        };
        let linear =
            [0, 1, 2].map(|row| [0, 1, 2].map(|axis| evaluate(axis, 0.5)[row] - evaluate(axis, -0.5)[row]));
        Ok(Affine::<Ot, Ot>::from_translation(centre.mm.map(|mm| -mm))
            .then(&Affine::new(linear, self.to_plate(centre))?))
    }
}

/// Up to `count` evenly spaced indices below `len`.
pub(super) fn sample_indices(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |index| (2 * index + 1) * len / (2 * count))
}

/// The stated bottom and top of each layer, or else those that follow from its number.
fn resolve_z_ranges(
    records: &[MonitoredLayer],
    layer_height: Option<f64>,
    geometry: Option<&Geometry>,
) -> Result<Vec<[f64; 2]>> {
    let resolve = |record: &MonitoredLayer| {
        let number = record.number.saturating_add(u64::from(records[0].number == 0));
        let from_height = layer_height.map(|height| [(number - 1) as f64 * height, number as f64 * height]);
        record.z_range.or(from_height).or_else(|| geometry?.layer_range(number.try_into().ok()?))
    };
    let unknown =
        || Error::ambiguous_input("the layers state no thickness: set `layer_height`", "layer_height");
    records.iter().map(resolve).collect::<Option<_>>().ok_or_else(unknown)
}
