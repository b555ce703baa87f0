#![no_main]

use meltwatch::hotspots::{Detector, Model};
use meltwatch::layers::segmenter::Segmenter;
use meltwatch::model::{HOTSPOT_MODEL, LAYER_MODEL, from_bytes};
use meltwatch::ndarray::Array2;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With a valid checksum, a mutated file reaches the decoder.
    let mut bytes = bytes.to_vec();
    if let Some((head, body)) = bytes.split_at_mut_checked(16) {
        head[12..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    }
    let image = Array2::from_shape_fn((12, 12), |(y, x)| if x.min(y) > 6 { 240 + x as u8 } else { 20 });
    if let Ok(model) = from_bytes::<Segmenter>(&bytes, LAYER_MODEL) {
        let _ = (model.to_string(), model.segment(image.view()));
    }
    if let Ok(model) = from_bytes::<Model>(&bytes, HOTSPOT_MODEL)
        && let Ok(mut detector) = Detector::params().fps(model.fps()).paper(model).build(image.dim())
    {
        (0..16).for_each(|id| _ = detector.push(id, image.view()));
    }
});
