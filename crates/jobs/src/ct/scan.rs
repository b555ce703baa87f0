//! Opens a scan and its pore mask, and tabulates pores.

use meltwatch_core::{Error, Frames, FramesInfo, Image, Result, Spacing};
use meltwatch_ct::{Pore, Pores, PoresParams};
use meltwatch_io::{MaskVolume, ReadOptions, Source, UNLABELLED};
use meltwatch_registration::{Affine, Ct, Transform};
use meltwatch_report::{Cell, Page, row};
use std::ops::Range;
use std::path::PathBuf;

/// How the pores of a scan are found. Only `volume` is needed, if the file states its voxel size.
/// See [`PoresParams`] for the defaults.
#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    /// A volume, or a directory of slices.
    pub volume: PathBuf,
    /// The size of a voxel, which overrides the file's.
    pub voxel_size: Option<Spacing>,
    /// The highest grey value that is void.
    pub threshold: Option<f32>,
    /// The approximate grey level of the part, among several solids.
    pub material_level: Option<f32>,
    /// The ranges of columns, rows and slices to analyse.
    pub roi: Option<[Range<usize>; 3]>,
    /// A mask of the pores, on the scan's grid. It may be `volume` itself, if there is no scan.
    pub pore_mask: Option<PathBuf>,
    /// 6 or 26.
    pub connectivity: Option<u8>,
    /// The minimum voxel count of a pore.
    pub min_voxels: Option<u64>,
    /// The width in millimetres of the narrowest designed feature.
    pub min_feature_size: Option<f64>,
    /// The diameter in millimetres that separates gas pores from lack of fusion.
    pub gas_diameter: Option<f64>,
    /// The minimum sphericity of a round pore.
    pub round: Option<f64>,
    /// Whether to read the slices from last to first, which corrects a mirrored export.
    pub reverse_slices: bool,
    /// How the files are read.
    pub read: ReadOptions,
}

/// The space of the scan's header, in millimetres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Physical;

pub(super) struct OpenedScan {
    /// `None` if there is only a mask.
    pub volume: Option<Source>,
    pub mask: Option<PoreMask>,
    pub params: PoresParams,
    pub to_physical: Affine<Ct, Physical>,
    pub millimetres_per_unit: f64,
    pub is_left_handed: bool,
}

impl ScanOptions {
    pub(super) fn open(&self) -> Result<OpenedScan> {
        let is_mask_only = self.pore_mask.as_ref() == Some(&self.volume);
        let volume = (!is_mask_only).then(|| meltwatch_io::open(&self.volume, &self.read)).transpose()?;
        let is_left_handed =
            !self.reverse_slices && volume.as_ref().is_some_and(|volume| volume.geometry().is_left_handed());
        let volume = volume.map(|volume| if self.reverse_slices { volume.reverse_slices() } else { volume });
        let mask = self
            .pore_mask
            .as_ref()
            .map(|path| MaskVolume::open(path, &self.read, volume.as_ref()))
            .transpose()?;
        let mask =
            mask.map(|mask| if self.reverse_slices && is_mask_only { mask.reverse_slices() } else { mask });
        let headers = volume.iter().map(|volume| (volume.info(), volume.geometry()));
        let header = headers.chain(mask.iter().map(|mask| (mask.info(), mask.geometry()))).next();
        let (info, geometry) = header.expect("`volume` is opened as a scan or as a mask");
        let unknown = || {
            Error::ambiguous_input("the file states no voxel size: set `voxel_size`", "voxel_size")
                .in_file(&self.volume)
        };
        let spacing = self.voxel_size.or(info.spacing).ok_or_else(unknown)?;
        for side in [spacing.x, spacing.y, spacing.z] {
            meltwatch_core::check::ensure_in_range("voxel_size", side, 1e-6..=1000.0)?;
        }

        let mut params = Pores::params().spacing(spacing);
        params = self.threshold.into_iter().fold(params, PoresParams::threshold);
        params = self.material_level.into_iter().fold(params, PoresParams::material_level);
        params = self.roi.clone().into_iter().fold(params, PoresParams::roi);
        params = self.connectivity.into_iter().fold(params, PoresParams::connectivity);
        params = self.min_voxels.into_iter().fold(params, PoresParams::min_voxels);
        params = self.min_feature_size.into_iter().fold(params, PoresParams::min_feature_size);
        params = self.gas_diameter.into_iter().fold(params, PoresParams::gas_diameter);
        params = self.round.into_iter().fold(params, PoresParams::round);
        Ok(OpenedScan {
            volume,
            mask: mask.map(PoreMask),
            params,
            to_physical: Affine::from_matrix(geometry.to_physical_matrix(spacing))?,
            millimetres_per_unit: geometry.millimetres_per_unit,
            is_left_handed,
        })
    }

    pub(super) fn add_settings(&self, page: &mut Page, pores: &Pores) {
        let [x, y, z] = pores.grid().cell_size();
        page.setting("voxel size (mm)", format!("{x} x {y} x {z}")).setting("threshold", pores.threshold());
        page.settings(&serde_json::json!({
            "material level": self.material_level,
            "region of interest": self.roi.as_ref().map(|roi| format!("{roi:?}")),
            "pore mask": self.pore_mask.as_ref().map(|path| path.display().to_string()),
            "connectivity": self.connectivity,
            "minimum voxels": self.min_voxels,
            "minimum feature size (mm)": self.min_feature_size,
            "gas diameter (mm)": self.gas_diameter,
            "minimum sphericity of round pores": self.round,
            "slices reversed": self.reverse_slices,
        }));
    }
}

impl OpenedScan {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.volume.iter().flat_map(Source::files).chain(self.mask.iter().flat_map(|mask| mask.0.files()))
    }

    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.volume.iter().flat_map(Source::notes).chain(self.mask.iter().flat_map(|mask| mask.0.notes()))
    }

    /// The cells of `pore` under [`HEADINGS`].
    pub fn to_cells(&self, index: usize, pore: &Pore) -> impl Iterator<Item = Cell> + use<> {
        let ([x, y, z], physical) = (pore.centre.mm, self.to_physical.apply(pore.centre).mm);
        let size = row![pore.diameter, pore.largest_diameter, pore.volume, pore.voxels, pore.sphericity];
        let rest = row![
            pore.class.to_string(),
            pore.wall.to_string(),
            pore.thin,
            pore.sqrt_area,
            pore.surface_distance
        ];
        row![index + 1, x, y, z].into_iter().chain(size).chain(rest).chain(physical.map(Cell::from))
    }
}

/// A pore mask whose unlabelled voxels are NaN.
pub(super) struct PoreMask(MaskVolume);

impl Frames for PoreMask {
    fn info(&self) -> FramesInfo {
        self.0.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.0.read_into(index, image)?;
        if let Image::U8(labels) = image
            && labels.fold(0, |max, &label| label.max(max)) == UNLABELLED
        {
            *image = labels.mapv(|label| if label == UNLABELLED { f32::NAN } else { label.into() }).into();
        }
        Ok(())
    }

    fn id(&self, index: usize) -> u64 {
        self.0.id(index)
    }
}

/// The columns that both jobs write for a pore.
pub(super) const HEADINGS: [&str; 17] = [
    "pore",
    "x_mm",
    "y_mm",
    "z_mm",
    "diameter_mm",
    "largest_diameter_mm",
    "volume_mm3",
    "voxels",
    "sphericity",
    "class",
    "wall",
    "thin",
    "sqrt_area_mm",
    "surface_distance_mm",
    "physical_x_mm",
    "physical_y_mm",
    "physical_z_mm",
];
