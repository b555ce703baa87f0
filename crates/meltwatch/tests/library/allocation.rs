//! What must not allocate, or must not keep more memory as it goes on.

use crate::support::*;
use meltwatch::Calibration;
use meltwatch::classifiers::Forest;
use meltwatch::hotspots::{Detector, Inputs, Method, Model};
use meltwatch::layers::monitor::{Inspector, Monitor};
use meltwatch::ndarray::{Array2, s};
use meltwatch::sim::layers::Build;
use meltwatch::sim::video::Video;

#[test]
fn detector_never_allocates_after_build() {
    let methods = Model::params().methods(&[Method::KMeans, Method::Svm, Method::Mlp]);
    let model = methods.learner(Inputs::Cooling, Forest::params().trees(10)).fit(&curves(0..1)).unwrap();
    let mut video = Video::params().frames(600).hot_spots(4).tau(30..=50).build().unwrap().to_array::<u8>();
    video.slice_mut(s![300, .., ..]).fill(255);
    video
        .slice_mut(s![301, .., ..])
        .assign(&Array2::from_shape_fn((71, 121), |(y, x)| 255 * ((x + y) % 2) as u8));
    let plain =
        Detector::params().fps(300.0).calibration(Calibration::from_pixel_size(0.25).unwrap()).first_layer(1);
    for params in [plain.clone(), plain.clone().model(model.clone()), plain.paper(model)] {
        let (mut detector, mut alarms) = (params.build((71, 121)).unwrap(), 0);
        let counted = allocation_counter::measure(|| {
            for (id, frame) in (0..).zip(video.outer_iter()).filter(|(id, _)| id % 97 != 50) {
                alarms += detector.push(id, frame).unwrap().alarms().len();
            }
            detector.flush();
        });
        assert!(alarms >= 2, "{params:?}");
        assert_eq!(counted.count_total, 0, "{params:?}");
    }
}

#[test]
fn monitor_memory_does_not_grow_with_the_layer_count() {
    let (build, inspector) =
        (Build::params().layers(20).build().unwrap(), Inspector::params().build().unwrap());
    let inspect = |index| inspector.inspect(build.layer(index).image.view()).unwrap().findings;
    let findings: Vec<_> = (0..20).map(inspect).collect();
    let [short, long] = [200, 2000].map(|layers| {
        let counted = allocation_counter::measure(|| {
            let mut monitor = Monitor::params().retain_layers(false).build().unwrap();
            (0..layers)
                .zip(findings.iter().cycle())
                .for_each(|(number, it)| _ = monitor.push(number, None, it).unwrap());
        });
        counted.bytes_max
    });
    assert!(long < 2 * short, "{short} bytes, then {long}");
}
