//! Assesses a simulated plate from its video, its layers and a CT scan of one part, all in memory.

use meltwatch::assessment::{Assessment, Limits, SensorResult};
use meltwatch::ct::Correlation;
use meltwatch::geometry::{Geometry, Outline, Role, Slice};
use meltwatch::hotspots::Detector;
use meltwatch::layers::monitor::Monitor;
use meltwatch::ndarray::{Axis, stack};
use meltwatch::registration::calibration::{CalibrationPoint, fit_calibration};
use meltwatch::sim::plate::{LAYER_COUNT, LAYER_HEIGHT, PIXEL_SIZE, Plate, VIDEO_LAYERS, project_to_video};

/// The nominal build from each layer's contours. `meltwatch::io::build_files::read_build` reads it from files.
fn build_geometry(plate: &Plate) -> meltwatch::Result<Geometry> {
    let stack_slices = |get_outline: &dyn Fn(u64) -> Outline| {
        (1..=LAYER_COUNT)
            .map(|number| Slice { top: number as f64 * LAYER_HEIGHT, shape: get_outline(number) })
            .collect()
    };
    let supports = |number| Outline {
        contours: Vec::new(),
        lines: plate.support_tracks(number).into_iter().map(Vec::from).collect(),
    };
    let mut builder = Geometry::builder().slices("supports", Role::Support, stack_slices(&supports));
    for part in plate.parts() {
        builder = builder.slices(
            part.name,
            Role::Part,
            stack_slices(&|number| Outline::from_contours(part.contours(number))),
        );
    }
    builder.build()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let plate = Plate::new(0);
    let geometry = build_geometry(&plate)?;

    // The video camera is calibrated from four marks on the plate.
    let marks = [[4.0, 4.0], [44.0, 4.0], [44.0, 28.0], [4.0, 28.0]];
    let camera =
        fit_calibration(&marks.map(|plate| CalibrationPoint { pixel: project_to_video(plate), plate }))?;
    let detector = Detector::params().calibration(camera.calibration).geometry(geometry.clone());
    let events = detector.first_layer(*VIDEO_LAYERS.start() as u32).detect(&plate.video()?)?;

    // The layer camera needs no calibration: the monitor aligns the images with the geometry.
    let images: Vec<_> = (1..=LAYER_COUNT).map(|number| plate.layer(number)).collect();
    let layers = stack(Axis(0), &images.iter().map(|image| image.view()).collect::<Vec<_>>())?;
    let mut monitor = Monitor::params().geometry(geometry.clone()).pixel_size(PIXEL_SIZE).build()?;
    for (number, layer) in (1..).zip(layers.outer_iter()) {
        monitor.push_layer(number, layer)?;
    }
    let indications = monitor.results();

    let correlation =
        Correlation::params().part("bracket").run(&plate.specimen()?.scan(), &layers, &indications)?;

    let mut limits = Limits::default();
    limits.parts.entry("bracket".into()).or_default().max_pore_extent_mm = Some(0.4);
    let results: [SensorResult; 3] =
        [(&events).try_into()?, (&indications).try_into()?, (&correlation).try_into()?];
    let assessment = Assessment::params().geometry(geometry).limits(limits).run(&results)?;

    for part in &assessment.parts {
        println!("{}: {} ({})", part.part_name, part.verdict, part.reason);
    }
    for finding in assessment.findings.iter().filter(|finding| finding.exceeds_limits) {
        let (Some(part_name), Some([first, last])) = (finding.part_name(), finding.layers) else { continue };
        println!("{} in {part_name}, layers {first} to {last}", finding.sensor_names());
    }
    Ok(())
}
