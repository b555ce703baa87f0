//! Other people's files, in the directory that `MELTWATCH_DATA` names.

use crate::support::*;
use meltwatch_core::Frames;
use meltwatch_io::{Layers, MaskRole, ReadOptions, SampleType, Table};
use std::path::PathBuf;

fn get_data_path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MELTWATCH_DATA").expect("MELTWATCH_DATA is set")).join(name)
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn samples_read_as_independent_readers_read_them() {
    let directory = get_data_path("formats");
    let table = Table::read(directory.join("expected.csv"), &[&["file"], &["sum"]]).unwrap();
    assert!(table.rows().len() > 30);
    for row in table.rows() {
        let text = |name| row.text(table.require(&[name]).unwrap());
        let number = |name| text(name).parse::<f64>().unwrap();
        let (file, source) = (text("file"), open(directory.join(text("file"))).unwrap());
        let read = read_values(&source).unwrap().mapv(f64::from);
        assert_eq!(read.shape(), ["frames", "rows", "columns"].map(|name| number(name) as usize), "{file}");
        assert_eq!(source.sample_type(), text("type").parse::<SampleType>().unwrap(), "{file}");
        let (low, high) =
            read.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        let tolerance = if text("type").starts_with("float") { 1e-8 } else { 0.0 };
        for (name, actual) in [("min", low), ("max", high), ("sum", read.sum())] {
            assert!((actual - number(name)).abs() <= tolerance * actual.abs(), "{file}: {name} is {actual}");
        }
        let header = match (source.info().fps, source.info().spacing, source.pixel_size()) {
            (Some(fps), ..) => format!("fps {fps:.0}"),
            (_, Some(cell), _) => format!("spacing {} {} {}", cell.x, cell.y, cell.z),
            (.., Some([x, y])) => format!("spacing {x} {y}"),
            _ => String::new(),
        };
        let expected = match text("header") {
            // A spacing of 1 without a unit is a placeholder.
            "spacing 1 1" => "",
            // Every tenth frame was saved: the time stamps are 111.07 µs apart.
            _ if file.ends_with("cine_781.cine") => "fps 9003",
            // One frame in 2,500 was saved.
            _ if file.ends_with("beam.cihx") => "fps 20",
            stated => stated,
        };
        assert_eq!(header, expected, "{file}");
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn eos_layer_has_its_number_and_height_and_no_size_from_its_dpi() {
    let directory = get_data_path("ot-layer");
    let layers = Layers::open(directory, &ReadOptions::default()).unwrap();
    let layer = &layers.list()[0];
    assert_eq!((layer.number, layer.height_mm, layers.channel()), (184, Some(5.55), Some("Int")));
    assert_eq!((layers.read(0).unwrap().dim(), layers.pixel_size()), ((2000, 2000), None));
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn anti_aliased_masks_are_cut_at_half() {
    let directory = get_data_path("magnetic-tile/Crack/masks");
    let masks = open_masks(directory, MaskRole::Labels).unwrap();
    for (index, mask) in masks.list().iter().enumerate() {
        let stored = meltwatch_io::read_image(&mask.path, &ReadOptions::default()).unwrap();
        assert!(
            masks.read(index).unwrap() == stored.to_f32().mapv(|value| u8::from(value > 127.0)),
            "{}",
            mask.stem
        );
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn colour_cameras_video_is_not_false_colour() {
    let path = get_data_path("hotspot-video/blown-powder.m4v");
    let video = open(path).unwrap();
    assert_eq!((video.info().len, video.playback_fps(), video.gaps()), (400, Some(20.0), vec![]));
    assert!((0..400).all(|index| video.read(index).unwrap().dim() == (474, 634)));
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn published_masks_need_no_mapping() {
    for (name, class_count) in [
        ("powder-bed/masks", 2),
        ("powder-defects/masks", 6),
        ("powder-defects/masks-team2", 6),
        ("magnetic-tile/Blowhole/masks", 2),
    ] {
        assert_eq!(
            open_masks(get_data_path(name), MaskRole::Labels).unwrap().classes().len(),
            class_count,
            "{name}"
        );
        assert_eq!(
            open_masks(get_data_path(name), MaskRole::Anomalies).unwrap().classes().len(),
            2,
            "{name}"
        );
    }
}
