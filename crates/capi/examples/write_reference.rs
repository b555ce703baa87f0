//! Writes simulated inputs for the C, C++ and C# examples into a directory, with the output that the Rust API gives.

use meltwatch::hotspots::Detector;
use meltwatch::io::build_files::read_build;
use meltwatch::layers::monitor::Monitor;
use meltwatch::sim::plate::{PIXEL_SIZE, Plate};
use meltwatch::sim::video::Video;
use meltwatch_c::MELTWATCH_UNASSESSED;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn write_video(directory: &Path) -> Result<()> {
    let video = Video::params().frames(300).hot_spots(2).build()?.to_array::<u8>();
    std::fs::write(directory.join("video.raw"), video.iter().copied().collect::<Vec<_>>())?;
    let (mut detector, mut text) =
        (Detector::params().fps(300.0).build((71, 121))?, File::create(directory.join("video.txt"))?);
    for (id, frame) in (0..).zip(video.outer_iter()) {
        for event in detector.push(id, frame)?.alarms() {
            writeln!(text, "frame {id}: hot-spot {} at {:.2}, {:.2}", event.id, event.x, event.y)?;
        }
    }
    Ok(())
}

fn write_layers(directory: &Path) -> Result<()> {
    let (plate, build_file) = (Plate::new(0), directory.join("job.cli"));
    std::fs::write(&build_file, plate.build_file())?;
    let mut monitor =
        Monitor::params().pixel_size(PIXEL_SIZE).geometry(read_build(&[build_file], &[])?).build()?;
    let [layers, masks, text] =
        ["layers.raw", "masks.raw", "layers.txt"].map(|name| File::create(directory.join(name)));
    let (mut layers, mut masks, mut text) = (layers?, masks?, text?);
    for number in 1..=8 {
        let mut layer = plate.layer(number);
        if number == 6 {
            let part_columns = layer.slice_mut(meltwatch::ndarray::s![.., 60..68]);
            part_columns.into_iter().for_each(|value| *value /= 2);
        }
        layers.write_all(&layer.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>())?;
        let report = monitor.push_layer(number, layer.view())?;
        let mut mask = report.mask();
        if let Some(unassessed) = report.unassessed_mask() {
            mask.zip_mut_with(&unassessed, |value, &is_set| {
                *value = if is_set { MELTWATCH_UNASSESSED } else { *value }
            });
        }
        masks.write_all(&mask.into_iter().collect::<Vec<_>>())?;
    }
    let results = monitor.results();
    for indication in results.indications {
        let [x, y] = [indication.plate_x_mm, indication.plate_y_mm].map(|value| value.unwrap_or(f64::NAN));
        let (class, part) = (indication.class_name, indication.part_name.unwrap_or_default());
        writeln!(text, "{class} in {part} from layer {} at {x:.2}, {y:.2} mm", indication.first_layer)?;
    }
    for part in results.part_verdicts {
        writeln!(text, "{}: {}", part.part_name, part.verdict.to_string().replace(' ', "_"))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let directory = PathBuf::from(std::env::args().nth(1).ok_or("usage: write_reference DIRECTORY")?);
    write_video(&directory)?;
    write_layers(&directory)
}
