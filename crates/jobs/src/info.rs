//! `info`: what is read from a file or a directory.

use meltwatch_core::{Error, Frames, Image, Pixel, Progress, Result, with_pixels};
use meltwatch_io::build_files::{describe_build_file, is_build_file};
use meltwatch_io::{
    HOTSPOT_MODEL, LAYER_MODEL, Layers, ReadOptions, Source, VolumeGeometry, load_model, model_checksum,
    model_kind,
};
use meltwatch_layers::segmenter::Segmenter;
use meltwatch_report::format_count;
use ndarray::Array2;
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

/// The settings of [`info`].
#[derive(Clone, Debug, Default)]
pub struct InfoOptions {
    /// A video, a volume, an image, a directory of images, a build file or a model.
    pub path: PathBuf,
    /// How to read it.
    pub read: ReadOptions,
}

/// The result of [`info`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InfoSummary {
    /// Each fact's name and text.
    pub facts: Vec<(String, String)>,
    /// The error of each image that could not be read.
    pub unreadable: Vec<String>,
}

impl InfoSummary {
    /// Fails, naming the first, if any image could not be read. The command exits with 1 then.
    pub fn ensure_all_read(&self) -> Result<()> {
        let to_error = |first| {
            Error::corrupt_data(format!(
                "{} unreadable: {first}",
                format_count(self.unreadable.len(), "image")
            ))
        };
        self.unreadable.first().map(to_error).map_or(Ok(()), Err)
    }

    fn add(&mut self, name: &str, text: impl ToString) {
        self.facts.push((name.into(), text.to_string()));
    }
}

impl fmt::Display for InfoSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.facts.iter().try_for_each(|(name, text)| writeln!(f, "{:<13}{text}", format!("{name}:")))
    }
}

/// Reads every pixel, or the whole model, and describes it.
pub fn info(options: &InfoOptions, progress: &Progress) -> Result<InfoSummary> {
    match model_kind(&options.path)? {
        Some(kind) => describe_model(&options.path, &kind),
        None if options.path.is_dir() => describe_directory(options, progress),
        None if is_build_file(&options.path) => describe_build(&options.path),
        None => describe_file(options, progress),
    }
}

fn describe_model(path: &Path, kind: &str) -> Result<InfoSummary> {
    let description = match kind {
        HOTSPOT_MODEL => load_model::<meltwatch_hotspots::Model>(path, kind)?.to_string(),
        LAYER_MODEL => load_model::<Segmenter>(path, kind)?.to_string(),
        _ => String::new(),
    };
    let mut summary = InfoSummary::default();
    summary.add("Model", kind);
    summary.add("Checksum", model_checksum(path)?);
    for line in description.lines() {
        let (name, text) = line.split_once(": ").unwrap_or(("Holds", line));
        summary.add(name, text);
    }
    Ok(summary)
}

fn describe_build(path: &Path) -> Result<InfoSummary> {
    const MAX_LISTED_BODIES: usize = 50;
    let (file, mut summary) = (describe_build_file(path)?, InfoSummary::default());
    let format_extent =
        |min: [f64; 3], max: [f64; 3]| format!("{} to {} mm", format_vector(min), format_vector(max));
    summary.add("Format", file.format);
    summary.add("Bounds", format_extent(file.geometry.bounds().min, file.geometry.bounds().max));
    if let Some((layer_count, top)) = file.layer_count.zip(file.top_z_mm) {
        summary.add("Layers", format!("{layer_count}, up to z = {} mm", top as f32));
        summary.add(
            "Polylines",
            format!("{} closed, {} open", file.closed_polyline_count, file.open_polyline_count),
        );
        summary.add("Hatches", file.hatch_count);
    }
    if file.triangle_count > 0 {
        summary.add("Triangles", file.triangle_count);
    }
    for (role, bodies) in [("Part", file.geometry.parts()), ("Support", file.geometry.supports())] {
        let omitted_note = if bodies.len() > MAX_LISTED_BODIES {
            format!(", of which {MAX_LISTED_BODIES} are listed")
        } else {
            String::new()
        };
        summary.add(&format!("{role}s"), format!("{}{omitted_note}", bodies.len()));
        for body in bodies.iter().take(MAX_LISTED_BODIES) {
            summary.add(role, format!("{}, {}", body.name, format_extent(body.bounds.min, body.bounds.max)));
        }
    }
    Ok(summary)
}

fn describe_file(options: &InfoOptions, progress: &Progress) -> Result<InfoSummary> {
    let source = meltwatch_io::open(&options.path, &options.read)?;
    let (len, mut summary) = (source.info().len, InfoSummary::default());
    summary.add("Format", source.format());
    PixelStatistics::compute(len, |index, image| source.read_into(index, image), Err, progress)?
        .describe(len, &mut summary);
    describe_source(&source, &mut summary);
    Ok(summary)
}

/// The images of a directory may differ in size, and an unreadable one does not end the description.
fn describe_directory(options: &InfoOptions, progress: &Progress) -> Result<InfoSummary> {
    let layers = Layers::open(&options.path, &options.read)?;
    let source = meltwatch_io::open(&options.path, &options.read).ok();
    let (mut summary, mut unreadable) = (InfoSummary::default(), Vec::new());
    let on_error = |error: Error| {
        unreadable.push(error.to_string());
        Ok(())
    };
    let read = |index, image: &mut Image| layers.read_into(index, image);
    summary.add("Format", format!("a directory of {}", source.as_ref().map_or("images", Source::format)));
    PixelStatistics::compute(layers.len(), read, on_error, progress)?.describe(layers.len(), &mut summary);
    let (first, last) = (&layers.list()[0], &layers.list()[layers.len() - 1]);
    summary.add("Files", format!("{} to {}", first.stem, last.stem));
    if layers.is_numbered() {
        summary.add("Layers", format!("{} to {}", first.number, last.number));
    }
    if let Some((min, max)) = first.height_mm.zip(last.height_mm) {
        summary.add("Heights", format!("{min} to {max} mm"));
    }
    layers.channel().into_iter().for_each(|channel| summary.add("Channel", channel));
    match &source {
        Some(source) => describe_source(source, &mut summary),
        None => summary.add("Gaps", format_gaps(&layers.gaps())),
    }
    Ok(InfoSummary { unreadable, ..summary })
}

fn describe_source(source: &Source, summary: &mut InfoSummary) {
    let info = source.info();
    summary.add("Type", format!("{}, {} bits", source.sample_type(), info.bit_depth));
    info.white_level.into_iter().for_each(|level| summary.add("White level", level));
    let frame_rate = match (info.fps, source.playback_fps()) {
        (Some(fps), _) => format!("{} fps", fps as f32),
        (None, Some(fps)) => format!("{} fps, possibly for playback only", fps as f32),
        (None, None) => "not stated".into(),
    };
    summary.add("Frame rate", frame_rate);
    let spacing = match (info.spacing, source.pixel_size()) {
        (Some(cell), _) => format!("{} x {} x {} mm", cell.x as f32, cell.y as f32, cell.z as f32),
        (None, Some([x, y])) => format!("{} x {} mm", x as f32, y as f32),
        (None, None) => "not stated".into(),
    };
    summary.add("Spacing", spacing);
    let (geometry, identity) = (source.geometry(), VolumeGeometry::default());
    if geometry.origin != identity.origin {
        summary.add("Origin", format!("{} mm", format_vector(geometry.origin)));
    }
    if geometry.axes != identity.axes {
        let handedness = if geometry.is_left_handed() { "left-handed (mirrored)" } else { "right-handed" };
        summary.add("Axes", format!("{}, {handedness}", geometry.axes.map(format_vector).join(" ")));
    }
    summary.add("Gaps", format_gaps(&source.gaps()));
    source.notes().iter().for_each(|note| summary.add("Note", note));
}

fn format_vector(vector: [f64; 3]) -> String {
    let [x, y, z] = vector.map(|component| component as f32);
    format!("({x}, {y}, {z})")
}

fn format_gaps(gaps: &[std::ops::RangeInclusive<u64>]) -> String {
    let named = gaps.iter().take(10).map(|gap| match gap.clone().into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    });
    match (named.collect::<Vec<_>>().join(", "), gaps.len()) {
        (_, 0) => "none".into(),
        (named, ..=10) => format!("{named} missing"),
        (named, count) => format!("{named} missing, and {} more", format_count(count - 10, "gap")),
    }
}

/// The shapes, range and sum of a sequence's pixels.
struct PixelStatistics {
    dims: BTreeSet<(usize, usize)>,
    range: (f32, f32),
    sum: f64,
    non_finite_count: u64,
}

impl PixelStatistics {
    fn compute(
        len: usize,
        read: impl Fn(usize, &mut Image) -> Result<()>,
        mut on_error: impl FnMut(Error) -> Result<()>,
        progress: &Progress,
    ) -> Result<Self> {
        let mut statistics = Self {
            dims: BTreeSet::new(),
            range: (f32::INFINITY, f32::NEG_INFINITY),
            sum: 0.0,
            non_finite_count: 0,
        };
        let mut image = Image::default();
        for index in 0..len {
            progress.report("reading", index, len)?;
            match read(index, &mut image) {
                Ok(()) => with_pixels!(&image, |pixels| statistics.add(pixels)),
                Err(error) => on_error(error)?,
            }
        }
        Ok(statistics)
    }

    fn add<P: Pixel>(&mut self, pixels: &Array2<P>) {
        self.dims.insert(pixels.dim());
        pixels.for_each(|&pixel| {
            let value: f32 = pixel.into();
            if value.is_finite() {
                self.range = (self.range.0.min(value), self.range.1.max(value));
                self.sum += f64::from(value);
            } else {
                self.non_finite_count += 1;
            }
        });
    }

    fn describe(&self, len: usize, summary: &mut InfoSummary) {
        let sizes: Vec<_> = self.dims.iter().map(|(rows, columns)| format!("{columns} x {rows}")).collect();
        let size = match &sizes[..] {
            [] => "unknown size".into(),
            [only] => format!("{only} (width x height)"),
            [first, .., last] => format!("{} sizes, from {first} to {last}", sizes.len()),
        };
        summary.add("Shape", format!("{} of {size}", format_count(len, "image")));
        let (min, max) = self.range;
        summary.add("Range", if min <= max { format!("{min} to {max}") } else { "no finite value".into() });
        summary.add("Sum", self.sum);
        if self.non_finite_count > 0 {
            summary.add("Not finite", format_count(self.non_finite_count as usize, "pixel"));
        }
    }
}
