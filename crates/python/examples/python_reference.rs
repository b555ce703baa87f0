//! Calls the library with no Python in between: the reference for the tests and the benchmark of the bindings.
//!
//! `python_reference detect VIDEO FPS`, `time VIDEO FPS`, `monitor LAYERS` and `train IMAGES LABELS MODEL`
//! read stacks, and print JSON.

use meltwatch::hotspots::Detector;
use meltwatch::io::{LAYER_MODEL, ReadOptions, open, save_model};
use meltwatch::layers::monitor::Monitor;
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::{Frames, Image, ImageMetadata};
use serde_json::{Value, json};
use std::hint::black_box;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn read_stack(path: &str) -> Result<Vec<Image>> {
    let source = open(path, &ReadOptions::default())?;
    (0..source.info().len).map(|index| Ok(source.read(index)?)).collect()
}

fn detect_events(frames: &[Image], fps: f64) -> Result<Value> {
    let mut detector = Detector::params().fps(fps).build(frames[0].dim())?;
    let mut events = Vec::new();
    for (id, frame) in (0..).zip(frames) {
        events.extend(
            detector.push_with_metadata(id, frame.view(), ImageMetadata::default())?.ended().cloned(),
        );
    }
    events.extend(detector.flush().ended().cloned());
    Ok(json!(events))
}

/// The mean seconds of one `push`.
fn time_push(frames: &[Image], fps: f64) -> Result<Value> {
    let mut detector = Detector::params().fps(fps).build(frames[0].dim())?;
    let start = Instant::now();
    for (id, frame) in (0..).zip(frames) {
        black_box(detector.push_with_metadata(id, frame.view(), ImageMetadata::default())?);
    }
    Ok(json!(start.elapsed().as_secs_f64() / frames.len() as f64))
}

fn monitor_layers(layers: &[Image]) -> Result<Value> {
    let mut monitor = Monitor::params().build()?;
    let mut masks = Vec::new();
    for (number, layer) in (1..).zip(layers) {
        masks.push(Vec::from_iter(monitor.push_layer(number, layer.view())?.mask()));
    }
    Ok(json!({ "masks": masks, "indications": monitor.results().indications }))
}

fn train_segmenter(images: Vec<Image>, labels: Vec<Image>, path: &str) -> Result<Value> {
    let to_layer = |(image, labels): (Image, Image)| {
        LabelledLayer::new(image, labels.to_f32().mapv(|label| label as u8))
    };
    let layers: Vec<_> = images.into_iter().zip(labels).map(to_layer).collect();
    let segmenter = Segmenter::params().trees(10).pixels(5000).fit(&layers)?;
    save_model(path, LAYER_MODEL, &segmenter)?;
    Ok(json!(Vec::from_iter(segmenter.segment_channels(&layers[0].channels, None)?.classes)))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let output = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["detect", video, fps] => detect_events(&read_stack(video)?, fps.parse()?)?,
        ["time", video, fps] => time_push(&read_stack(video)?, fps.parse()?)?,
        ["monitor", layers] => monitor_layers(&read_stack(layers)?)?,
        ["train", images, labels, model] => train_segmenter(read_stack(images)?, read_stack(labels)?, model)?,
        _ => return Err("expected detect, time, monitor or train, with its arguments".into()),
    };
    println!("{output}");
    Ok(())
}
