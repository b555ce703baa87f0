use crate::plate_args::PlateArgs;
use crate::read_args::ReadArgs;
use crate::terminal::format_with_report;
use meltwatch::ct::PartSelector;
use meltwatch::io::ReadOptions;
use meltwatch::jobs::ct::{CorrelateOptions, PoresOptions, ScanOptions, correlate, pores};
use meltwatch::{Progress, Result, Spacing};
use std::path::PathBuf;
use std::str::FromStr;

#[derive(clap::Subcommand)]
pub enum Command {
    Pores(Box<Pores>),
    Correlate(Box<Correlate>),
}

/// Find and measure the pores in a scan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meltwatch ct pores scan.tif --voxel-size 0.005 --out pores")]
pub struct Pores {
    /// Directory for pores.csv, cavities.csv, porosity.csv, scene.ply, summary.json and report.html
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// VOLUME is a mask of the pores, not a scan
    #[arg(long, conflicts_with_all = ["pore_mask", "threshold"])]
    is_mask: bool,
    #[command(flatten)]
    scan: ScanArgs,
}

/// Register a scan to its layers, and measure how many of its pores the monitor detected
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  meltwatch ct correlate scan.tif --voxel-size 0.05 --layers build --masks results/masks \\\n    \
    --pixel-size 0.125 --layer-height 0.06 --out checked"
)]
pub struct Correlate {
    /// The layer images: a directory or a stack
    #[arg(long, value_name = "DIR")]
    layers: PathBuf,
    /// Their anomaly masks, as `layers segment` writes them. A layer without one is not assessed
    #[arg(long, value_name = "DIR")]
    masks: PathBuf,
    /// Directory for the tables, the transform, pore-masks/, evidence/, the files for ParaView, summary.json and report.html
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// Side of a layer's pixel [default: the file's]
    #[arg(long, value_name = "MM")]
    pixel_size: Option<f64>,
    /// Thickness of a layer [default: from the file, or from the names of an EOS export]
    #[arg(long, value_name = "MM")]
    layer_height: Option<f64>,
    /// The scanned part, if the plate has several: its name in the build files, or a pixel on it
    #[arg(long, value_name = "NAME|X,Y", value_parser = str::parse::<PartSelector>)]
    part: Option<PartSelector>,
    #[command(flatten)]
    plate: PlateArgs,
    /// Table of three or more points in mm that constrain the fit: ct_x, ct_y, ct_z (as ITK shows the scan), ot_x, ot_y, ot_z
    #[arg(long, value_name = "FILE")]
    landmarks: Option<PathBuf>,
    /// Skip registration, and use an earlier summary.json or 4 rows of 4 numbers
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Maximum distance between a pore and its anomaly [default: 1,1]
    #[arg(long, value_name = "PIXELS,LAYERS", value_parser = parse_numbers::<u32, 2>)]
    tolerance: Option<[u32; 2]>,
    /// Read only the layers with this word in their name [default: Int, if there are also Max images]
    #[arg(long, value_name = "WORD")]
    layer_channel: Option<String>,
    /// Shape of headerless f32 layers
    #[arg(long, value_name = "WIDTHxHEIGHT")]
    layer_raw_shape: Option<meltwatch::io::RawShape>,
    #[command(flatten)]
    scan: ScanArgs,
}

#[derive(clap::Args)]
struct ScanArgs {
    /// The CT scan: a file, or a directory of slices
    volume: PathBuf,
    /// Side of a voxel, or its three sides as X,Y,Z [default: the file's]
    #[arg(long, value_name = "MM", value_parser = parse_spacing)]
    voxel_size: Option<Spacing>,
    /// Highest grey value that is void; whole voxels are counted [default: halfway between air and the material, with partial voxels]
    #[arg(long, value_name = "GREY", allow_negative_numbers = true)]
    threshold: Option<f32>,
    /// Approximate grey value of the part, if the scan has several solids [default: the brightest]
    #[arg(long, value_name = "GREY", allow_negative_numbers = true, conflicts_with = "threshold")]
    material_level: Option<f32>,
    /// Analyse only this box of voxels, from (X0, Y0, Z0) up to but not including (X1, Y1, Z1)
    #[arg(long, value_name = "X0,Y0,Z0,X1,Y1,Z1", value_parser = parse_numbers::<usize, 6>)]
    roi: Option<[usize; 6]>,
    /// Take the pores from this mask, which lies on the scan's grid
    #[arg(long, value_name = "FILE")]
    pore_mask: Option<PathBuf>,
    /// Join voxels by their faces (6), or by edges and corners too (26) [default: 26]
    #[arg(long, value_name = "6|26")]
    connectivity: Option<u8>,
    /// Omit pores of fewer voxels [default: 1]
    #[arg(long, value_name = "N")]
    min_voxels: Option<u64>,
    /// Width of the narrowest designed feature: an open cavity this wide, of constant section, is no pore [default: 0.3]
    #[arg(long, value_name = "MM")]
    min_feature_size: Option<f64>,
    /// Diameter that separates gas pores from lack of fusion [default: 0.02]
    #[arg(long, value_name = "MM")]
    gas_diameter: Option<f64>,
    /// Minimum sphericity of a round pore [default: 0.9]
    #[arg(long, value_name = "SPHERICITY")]
    round: Option<f64>,
    /// Read the slices from last to first, which corrects a mirrored export
    #[arg(long)]
    reverse_slices: bool,
    #[command(flatten)]
    read: ReadArgs,
}

fn parse_numbers<T: FromStr, const N: usize>(text: &str) -> Result<[T; N], String> {
    let numbers: Option<Vec<T>> = text.split(',').map(|word| word.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or(format!("expected {N} numbers with commas between them"))
}

fn parse_spacing(text: &str) -> Result<Spacing, String> {
    let sides = text.parse().map(|side| [side; 3]).or_else(|_| parse_numbers(text));
    sides
        .map(|[x, y, z]| Spacing::new(x, y, z))
        .map_err(|_| "expected a number such as 0.05, or three as X,Y,Z".into())
}

impl From<ScanArgs> for ScanOptions {
    fn from(args: ScanArgs) -> Self {
        Self {
            volume: args.volume,
            voxel_size: args.voxel_size,
            threshold: args.threshold,
            material_level: args.material_level,
            roi: args.roi.map(|[x0, y0, z0, x1, y1, z1]| [x0..x1, y0..y1, z0..z1]),
            pore_mask: args.pore_mask,
            connectivity: args.connectivity,
            min_voxels: args.min_voxels,
            min_feature_size: args.min_feature_size,
            gas_diameter: args.gas_diameter,
            round: args.round,
            reverse_slices: args.reverse_slices,
            read: args.read.options(),
        }
    }
}

impl From<Correlate> for CorrelateOptions {
    fn from(args: Correlate) -> Self {
        let scan = ScanOptions::from(args.scan);
        let read_layers = ReadOptions {
            channel: args.layer_channel,
            raw_shape: args.layer_raw_shape,
            raw_type: args.layer_raw_shape.map(|_| meltwatch::io::SampleType::F32),
            colour: scan.read.colour,
            number_step: scan.read.number_step,
            mask_values: scan.read.mask_values.clone(),
            ..ReadOptions::default()
        };
        Self {
            scan,
            layers: args.layers,
            masks: args.masks,
            output_directory: args.output_directory,
            pixel_size: args.pixel_size,
            layer_height: args.layer_height,
            plate: args.plate.into(),
            part: args.part,
            landmarks: args.landmarks,
            transform: args.transform,
            tolerance: args.tolerance,
            read_layers,
        }
    }
}

impl Command {
    pub fn run(self, progress: &Progress) -> Result<String> {
        match self {
            Self::Pores(args) => {
                let Pores { output_directory, is_mask, scan } = *args;
                let mut scan = ScanOptions::from(scan);
                scan.pore_mask = scan.pore_mask.or(is_mask.then(|| scan.volume.clone()));
                let options = PoresOptions { scan, output_directory };
                Ok(format_with_report(pores(&options, progress)?, &options.output_directory))
            }
            Self::Correlate(args) => {
                let options = CorrelateOptions::from(*args);
                Ok(format_with_report(correlate(&options, progress)?, &options.output_directory))
            }
        }
    }
}
