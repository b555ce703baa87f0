//! The mask of a volume, on the grid of its scan.

use super::MaskRole;
use super::decoder::{MaskDecoder, StoredMask};
use crate::colour::SampleLayout;
use crate::limits::MAX_IN_MEMORY_BYTES;
use crate::orientation::Orientation;
use crate::{ReadOptions, SampleType, Source, VolumeGeometry, bail, ensure, with_path};
use meltwatch_core::{Frames, FramesInfo, Image, Result, Spacing};
use ndarray::{Array3, Axis};
use std::path::{Path, PathBuf};

/// A pore mask as [`Frames`] of `u8`: 0, 1 or [`UNLABELLED`](super::UNLABELLED). Slices are read on demand.
#[derive(Debug)]
pub struct MaskVolume(Source);

/// For each of a scan's (column, row, slice) axes, the mask's parallel axis and whether it runs the other way.
type AxisMap = [(usize, bool); 3];

impl MaskVolume {
    /// Interprets the values as [`Masks`](super::Masks) does, in one pass over the slices.
    ///
    /// With a `scan`, the mask is flipped and transposed onto the scan's grid, as their headers state. If either
    /// states no geometry, their voxels correspond in the stored order.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions, scan: Option<&Source>) -> Result<Self> {
        let mut source = crate::open(&path, options)?;
        with_path(path.as_ref(), || {
            let is_lossy = source.stack.is_lossy;
            let read = |index: usize| {
                let mut samples = Image::default();
                Ok(StoredMask { layout: source.stack.read(index, &mut samples)?, samples, is_lossy })
            };
            let get_path = |index: usize| source.image_path(index);
            let decoder = MaskDecoder::fit(source.info().len, read, get_path, MaskRole::Pores, options)?;
            source.stack = source.stack.wrap_reader(move |reader, index, image| {
                let layout = reader.read(index, image)?;
                *image =
                    decoder.decode(StoredMask { samples: std::mem::take(image), layout, is_lossy })?.into();
                Ok(SampleLayout::Channels(1))
            });
            let stack = &mut source.stack;
            (stack.sample, stack.info.bit_depth, stack.info.white_level) = (SampleType::U8, 8, None);
            let Some(scan) = scan else { return Ok(Self(source)) };
            let axis_map = find_axis_map(&source, scan)?;
            let mut source = reorder_axes(source, axis_map)?;
            (source.stack.geometry, source.stack.info.spacing) = (scan.geometry(), scan.info().spacing);
            Ok(Self(source))
        })
    }

    /// See [`Source::geometry`].
    pub fn geometry(&self) -> VolumeGeometry {
        self.0.geometry()
    }

    /// See [`Source::reverse_slices`].
    #[must_use]
    pub fn reverse_slices(self) -> Self {
        Self(self.0.reverse_slices())
    }

    /// Remarks on how the mask is read, one sentence each.
    pub fn notes(&self) -> &[String] {
        self.0.notes()
    }

    /// The files that are read.
    pub fn files(&self) -> &[PathBuf] {
        self.0.files()
    }
}

impl Frames for MaskVolume {
    fn info(&self) -> FramesInfo {
        self.0.info()
    }

    fn id(&self, index: usize) -> u64 {
        self.0.id(index)
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.0.read_into(index, image)
    }
}

/// The voxel counts along (column, row, slice).
fn get_sizes(source: &Source) -> [usize; 3] {
    let FramesInfo { len, dim: (rows, columns), .. } = source.info();
    [columns, rows, len]
}

fn find_axis_map(mask: &Source, scan: &Source) -> Result<AxisMap> {
    let (mask_sizes, scan_sizes) = (get_sizes(mask), get_sizes(scan));
    let (mask_geometry, scan_geometry) = (mask.geometry(), scan.geometry());
    let axis_map: AxisMap = scan_geometry.axes.map(|scan_axis| {
        let cosines =
            mask_geometry.axes.map(|axis| (0..3).map(|index| axis[index] * scan_axis[index]).sum::<f64>());
        let axis = (0..3).max_by(|&a, &b| cosines[a].abs().total_cmp(&cosines[b].abs())).unwrap_or(0);
        (axis, cosines[axis] < 0.0)
    });
    let spacing = scan.info().spacing.or(mask.info().spacing).unwrap_or(Spacing::cube(1.0));
    let mask_spacing = mask.info().spacing.unwrap_or(spacing);
    let corner_coincides = |corner: usize| {
        let (mut scan_index, mut mask_index) = ([0; 3], [0; 3]);
        for (scan_axis, (mask_axis, is_inverted)) in axis_map.into_iter().enumerate() {
            let last = scan_sizes[scan_axis] - 1;
            scan_index[scan_axis] = (corner >> scan_axis & 1) * last;
            mask_index[mask_axis] =
                if is_inverted { last - scan_index[scan_axis] } else { scan_index[scan_axis] };
        }
        let in_scan = scan_geometry.voxel_position(scan_index, spacing);
        let in_mask = mask_geometry.voxel_position(mask_index, mask_spacing);
        (0..3).all(|index| {
            (in_scan[index] - in_mask[index]).abs() < 0.5 * spacing.x.min(spacing.y).min(spacing.z)
        })
    };
    let is_permutation = (0..3).all(|axis| axis_map.iter().any(|mapped| mapped.0 == axis));
    if is_permutation
        && axis_map.map(|(axis, _)| mask_sizes[axis]) == scan_sizes
        && (0..8).all(corner_coincides)
    {
        return Ok(axis_map);
    }

    let states_geometry = |source: &Source| {
        let mut stored = source.geometry();
        if source.is_reversed {
            stored.invert_axis(2, source.info().len);
        }
        (stored.origin, stored.axes) != ([0.0; 3], VolumeGeometry::default().axes)
    };
    // A flipped or shifted mask is placed on purpose, even if the scan's header is the identity.
    if states_geometry(mask) && (states_geometry(scan) || scan.info().spacing.is_some()) {
        bail!(
            ShapeMismatch,
            "the mask's origin, direction or spacing is not on the scan's grid: resample it onto the scan"
        );
    }
    let format_sizes = |[x, y, z]: [usize; 3]| format!("{x} x {y} x {z}");
    ensure!(
        mask_sizes == scan_sizes,
        ShapeMismatch,
        "the mask has {} voxels, but the scan has {}",
        format_sizes(mask_sizes),
        format_sizes(scan_sizes)
    );
    Ok([(0, false), (1, false), (2, scan.is_reversed)])
}

fn reorder_axes(mut source: Source, axis_map: AxisMap) -> Result<Source> {
    let [(column_axis, flip_columns), (row_axis, flip_rows), (slice_axis, flip_slices)] = axis_map;
    if slice_axis != 2 {
        // Every slice of the result crosses all stored slices.
        let [columns, rows, len] = get_sizes(&source);
        ensure!(
            (columns * rows * len) as u64 <= MAX_IN_MEMORY_BYTES,
            LimitExceeded,
            "the mask is sliced along another axis than the scan, and exceeds {MAX_IN_MEMORY_BYTES} voxels: resample it"
        );
        let mut labels = Array3::zeros((len, rows, columns));
        for (index, mut slice) in labels.outer_iter_mut().enumerate() {
            let Image::U8(stored) = source.read(index)? else { unreachable!("labels are u8") };
            slice.assign(&stored);
        }
        let labels = labels.permuted_axes([slice_axis, row_axis, column_axis].map(|axis| 2 - axis));
        let (len, rows, columns) = labels.dim();
        (source.stack.info.len, source.stack.info.dim, source.stack.ids) = (len, (rows, columns), None);
        source.stack.reader = Box::new(move |index: usize, image: &mut Image| {
            image.ensure_shape::<u8>((rows, columns)).assign(&labels.index_axis(Axis(0), index));
            Ok(SampleLayout::Channels(1))
        });
    }
    let transpose = slice_axis == 2 && column_axis == 1;
    source.stack = source.stack.orient(Orientation { transpose, flip_rows, flip_columns });
    Ok(if flip_slices { source.reverse_slices() } else { source })
}
