//! The axes, calibration and times that ImageJ, OME and tifffile write in a TIFF's description.

use super::directory::Directory;
use crate::formats::text::Fields;
use crate::sample::Raster;
use crate::units::{per_millimetre, per_second};
use crate::{SampleType, bail, decode_error, ensure};
use meltwatch_core::Result;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

const X_RESOLUTION: u16 = 282;
const Y_RESOLUTION: u16 = 283;
const RESOLUTION_UNIT: u16 = 296;
const CENTIMETRE: u64 = 3;
/// A lone channel axis that is longer than this is a stack whose writer took the default axis name.
const MAX_CHANNELS: u64 = 4;

/// What a description states. Unknown numbers are NaN.
#[derive(Default)]
pub(super) struct Description {
    pub is_imagej: bool,
    pub image_count: Option<u64>,
    /// Along x, y and z, in millimetres.
    pub spacing: Vec<f64>,
    /// The position of the first voxel, in millimetres.
    pub origin: [f64; 3],
    pub fps: Option<f64>,
    /// The time of each image in seconds, if the images are frames.
    pub times: Vec<f64>,
    pub significant_bits: Option<u8>,
    /// (offset, slope) of the linear function from stored to measured values.
    pub value_calibration: Option<(f32, f32)>,
    pub notes: Vec<String>,
}

impl Description {
    /// Parses the `text` of a file with `page_count` pages, of which the first has `tags` and `raster`.
    pub fn parse(text: &str, tags: &Directory, raster: &Raster, page_count: usize) -> Result<Self> {
        if text.starts_with("ImageJ=") {
            Self::parse_imagej(&Fields::parse(text, '='), tags)
        } else if text.starts_with('<') && text.contains("openmicroscopy.org") {
            Self::parse_ome(text, raster, page_count)
        } else {
            Self::parse_tifffile(text, raster)
        }
    }

    fn parse_imagej(fields: &Fields, tags: &Directory) -> Result<Self> {
        let mut axes = Vec::new();
        for name in ["channels", "slices", "frames"] {
            axes.push((fields.number(name)?.unwrap_or(1), name));
        }
        // ImageJ's only axis may have any of the three names.
        ensure_single_axis(&axes)?;

        // Inches and centimetres are what a printing resolution becomes when ImageJ saves a picture again.
        let unit = fields.text("unit").unwrap_or_default();
        let get_unit = |key| per_millimetre(fields.text(key).unwrap_or(unit)).filter(|&count| count >= 1.0);
        // ImageJ keeps a resolution per centimetre beside a unit of micrometres.
        let is_per_cm =
            tags.read_first(RESOLUTION_UNIT)? == Some(CENTIMETRE) && get_unit("unit") == Some(1e3);
        let read_size = |tag| -> Result<f64> {
            let [pixels, units] = tags.read_numbers(tag, 2)?[..] else { return Ok(f64::NAN) };
            Ok(units as f64 / pixels as f64 * if is_per_cm { 1e4 } else { 1.0 })
        };
        let (x, y) = (read_size(X_RESOLUTION)?, read_size(Y_RESOLUTION)?);
        // ImageJ omits a spacing of 1, which is also its default: it is trusted only for cubic voxels.
        let z = fields.number("spacing")?.unwrap_or(if x == 1.0 && y == 1.0 { 1.0 } else { f64::NAN });
        let sizes = [(x, "unit"), (y, "yunit"), (z, "zunit")];

        // `fps` is the speed of ImageJ's animation. The frame interval is the camera's.
        let interval = fields.number::<f64>("finterval")?;
        let mut description = Self {
            is_imagej: true,
            image_count: fields.number("images")?,
            spacing: sizes.map(|(size, key)| size / get_unit(key).unwrap_or(f64::NAN)).into(),
            fps: per_second(fields.text("tunit").unwrap_or("sec"))
                .zip(interval)
                .map(|(count, step)| count / step),
            ..Self::default()
        };
        match (fields.number::<u32>("cf")?, fields.number::<f32>("c0")?, fields.number::<f32>("c1")?) {
            (Some(0), Some(offset), Some(slope)) if offset.is_finite() && slope.is_normal() => {
                description.value_calibration =
                    Some((offset, slope)).filter(|&function| function != (0.0, 1.0));
            }
            (Some(_), Some(_), _) => {
                description
                    .notes
                    .push("ImageJ's non-linear calibration is not applied to the values.".into());
            }
            _ => {}
        }
        Ok(description)
    }

    fn parse_ome(text: &str, raster: &Raster, page_count: usize) -> Result<Self> {
        let (mut reader, mut images, mut planes) =
            (quick_xml::Reader::from_str(text), Vec::new(), Vec::new());
        let mut file_names = std::collections::HashSet::new();
        loop {
            match reader.read_event().map_err(decode_error)? {
                Event::Start(element) | Event::Empty(element) => match element.local_name().as_ref() {
                    "Pixels" => images.push(read_attributes(&element)?),
                    "Plane" => planes.push(read_attributes(&element)?),
                    "UUID" => {
                        file_names.extend(read_attributes(&element)?.text("FileName").map(String::from))
                    }
                    _ => {}
                },
                Event::Eof => break,
                _ => {}
            }
        }
        let Some(pixels) = images.first() else { return Ok(Self::default()) };
        let get_size = |key| pixels.number::<u64>(key).map(|size| size.unwrap_or(1));
        let channel_count = (get_size("SizeC")? / raster.channels as u64).max(1);
        let (slice_count, frame_count) = (get_size("SizeZ")?, get_size("SizeT")?);
        // The description of a set of files covers them all.
        let is_multi_file = file_names.len() > 1;
        if page_count > 1 {
            let image_count = if is_multi_file { 1 } else { images.len() as u64 };
            let axes = [(channel_count, "channels"), (slice_count, "slices"), (frame_count, "frames")];
            ensure_single_axis(&[&axes[..], &[(image_count, "series")]].concat())?;
            ensure_not_channels(channel_count)?;
        }

        let read_quantity = |fields: &Fields, key: &str, default_unit, convert: fn(&str) -> Option<f64>| {
            let count = convert(fields.text(&format!("{key}Unit")).unwrap_or(default_unit));
            fields.number::<f64>(key).ok().flatten().zip(count).map(|(value, count)| value / count)
        };
        let read_size = |axis| read_quantity(pixels, &format!("PhysicalSize{axis}"), "um", per_millimetre);
        // Without a unit, a position is in the stage's own steps.
        let read_position =
            |axis| read_quantity(planes.first()?, &format!("Position{axis}"), "", per_millimetre);
        let has_all_frames = !is_multi_file && frame_count == planes.len() as u64;
        let times: Option<Vec<f64>> =
            planes.iter().map(|plane| read_quantity(plane, "DeltaT", "s", per_second)).collect();
        let image_count = channel_count.saturating_mul(slice_count).saturating_mul(frame_count);
        let is_same_shape =
            (get_size("SizeY")?, get_size("SizeX")?) == (raster.dim.0 as u64, raster.dim.1 as u64);
        Ok(Self {
            // A page that was split from a stack may keep the stack's description.
            image_count: Some(image_count).filter(|_| !is_multi_file && is_same_shape && page_count > 1),
            spacing: ['X', 'Y', 'Z'].map(|axis| read_size(axis).unwrap_or(f64::NAN)).into(),
            origin: ['X', 'Y', 'Z']
                .map(|axis| read_position(axis).filter(|value| value.is_finite()).unwrap_or(0.0)),
            fps: read_quantity(pixels, "TimeIncrement", "s", per_second).map(f64::recip),
            times: times.filter(|_| has_all_frames).unwrap_or_default(),
            significant_bits: pixels.number("SignificantBits")?,
            ..Self::default()
        })
    }

    /// tifffile writes `{"shape": [250, 71, 121]}`, and optionally `"axes": "TYX"`.
    fn parse_tifffile(text: &str, raster: &Raster) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Json {
            shape: Vec<u64>,
            axes: Option<String>,
        }
        let Ok(Json { shape, axes }) = serde_json::from_str(text) else { return Ok(Self::default()) };
        let (rows, columns, channels) = (raster.dim.0 as u64, raster.dim.1 as u64, raster.channels as u64);
        // By default, tifffile saves a stack of 3 or 4 images as the colour planes of one.
        ensure!(
            channels < 3 || shape != [channels, rows, columns] || raster.sample == SampleType::U8,
            UnsupportedFormat,
            "stores {channels} images as the colour planes of one: save it with photometric=\"minisblack\""
        );
        let squeeze = |sizes: &[u64]| sizes.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
        let squeezed = squeeze(&shape);
        let page_shapes = [[rows, columns, channels], [channels, rows, columns]];
        // A tool that crops a stack may keep its description, so it applies only if the shapes agree.
        let Some(leading) = page_shapes.iter().find_map(|page| squeezed.strip_suffix(&squeeze(page)[..]))
        else {
            return Ok(Self::default());
        };
        let letters = axes.iter().flat_map(|axes| axes.chars()).chain(std::iter::repeat('?'));
        let to_axis = |(&size, letter): (&u64, char)| match letter.to_ascii_uppercase() {
            'C' => (size, "channels"),
            'Z' => (size, "slices"),
            'T' => (size, "frames"),
            _ => (size, "images"),
        };
        let axes: Vec<_> =
            shape.iter().zip(letters).map(to_axis).filter(|axis| axis.0 != 1).take(leading.len()).collect();
        ensure_single_axis(&axes)?;
        if let [(channel_count, "channels")] = axes[..] {
            ensure_not_channels(channel_count)?;
        }
        Ok(Self { image_count: leading.first().copied(), ..Self::default() })
    }
}

/// Fails if more than one of `axes`, given as (size, name), is longer than 1.
fn ensure_single_axis(axes: &[(u64, &str)]) -> Result<()> {
    let long: Vec<_> =
        axes.iter().filter(|axis| axis.0 > 1).map(|(size, name)| format!("{size} {name}")).collect();
    ensure!(
        long.len() < 2,
        UnsupportedFormat,
        "interleaves {}: split it into stacks with one axis each",
        long.join(" and ")
    );
    Ok(())
}

fn ensure_not_channels(channel_count: u64) -> Result<()> {
    if (2..=MAX_CHANNELS).contains(&channel_count) {
        bail!(
            UnsupportedFormat,
            "its pages are {channel_count} channels of one image: save each channel separately"
        );
    }
    Ok(())
}

fn read_attributes(element: &BytesStart) -> Result<Fields> {
    let mut pairs = Vec::new();
    for attribute in element.attributes() {
        let attribute = attribute.map_err(decode_error)?;
        pairs.push((
            attribute.key.0,
            attribute.normalized_value(XmlVersion::Implicit1_0).map_err(decode_error)?,
        ));
    }
    Ok(pairs.iter().map(|(key, value)| (*key, value.as_ref())).collect())
}
