use crate::support::*;
use meltwatch::hotspots::Detector;
use meltwatch::io::{StackScale, write_image, write_nrrd, write_tiff};
use meltwatch::sim::video::Video;
use meltwatch::{Calibration, Spacing, ndarray::Array3};

/// A sandbox with `video.tif`, which states no frame rate, and a table of its hot-spots in `zones.csv`.
fn with_video() -> (Sandbox, Video) {
    let (sandbox, video) =
        (Sandbox::new(), Video::params().frames(700).hot_spots(5).tau(25..=50).build().unwrap());
    write_tiff(sandbox.path("video.tif"), &video, StackScale::Unknown).unwrap();
    let rows = video
        .hot_spots()
        .iter()
        .map(|spot| format!("{:.2},{:.2},4,{},{}\n", spot.x, spot.y, spot.onset, spot.end()));
    sandbox.write("zones.csv", format!("x,y,radius,first_frame,last_frame\n{}", rows.collect::<String>()));
    (sandbox, video)
}

#[test]
fn every_form_of_a_video_gives_the_events_of_the_library() {
    let (sandbox, video) = with_video();
    let frames = video.to_array::<u8>();
    write_nrrd(sandbox.path("video.nrrd"), &frames, Spacing::cube(1.0)).unwrap();
    sandbox.write("video.raw", frames.as_slice().unwrap());
    for (index, frame) in frames.outer_iter().enumerate() {
        write_image(sandbox.path(&format!("frames/{index}.png")), &frame.to_owned().into()).unwrap();
    }
    sandbox.ok("hotspots detect video.tif --fps 300 --out tif");
    let alarms: Vec<_> =
        sandbox.csv("tif/events.csv").iter().map(|row| row.number("alarm_frame") as u64).collect();
    let events = Detector::params().detect(&video).unwrap().events;
    assert_eq!(alarms.len(), 5);
    assert_eq!(alarms, events.iter().map(|event| event.alarm_frame).collect::<Vec<_>>());
    for form in ["video.nrrd", "frames", "video.raw --raw-shape 121x71 --raw-type u8"] {
        sandbox.ok(&format!("hotspots detect {form} --fps 300 --out other"));
        assert_eq!(sandbox.text("other/events.csv"), sandbox.text("tif/events.csv"), "{form}");
    }
}

#[test]
fn no_frame_rate_is_guessed() {
    let message = with_video().0.fails("hotspots detect video.tif --out out");
    assert!(message.contains("video.tif") && message.contains("--fps"), "{message}");
}

#[test]
fn dark_camera_is_not_normal() {
    let sandbox = Sandbox::new();
    let noise = Array3::from_shape_fn((60, 40, 40), |(t, y, x)| {
        20 + ((t * 1600 + y * 40 + x).pow(2) % 1009 % 7) as u8
    });
    write_tiff(sandbox.path("dark.tif"), &noise, StackScale::Fps(300.0)).unwrap();
    for method in ["stillness", "st-pca"] {
        sandbox.ok(&format!("hotspots detect dark.tif --method {method} --out out"));
        assert_eq!(sandbox.json("out/summary.json")["verdict"], "not_assessed", "{method}");
    }
}

#[test]
fn each_method_runs_and_a_model_refuses_another_camera() {
    let (sandbox, video) = with_video();
    sandbox.ok("hotspots train video.tif --fps 300 --classifier all --zones zones.csv --model all.model");
    assert!(sandbox.ok("info all.model").contains("300"));
    for method in ["stillness", "kmeans", "svm", "mlp", "all"] {
        sandbox.ok(&format!("hotspots detect video.tif --fps 300 --model all.model --method {method} --zones zones.csv --out out"));
        assert!(sandbox.json("out/summary.json")["zones"]["inside"].as_u64() >= Some(3), "{method}");
    }
    for method in ["average", "t-pca", "st-pca"] {
        sandbox.ok(&format!("hotspots detect video.tif --fps 300 --method {method} --out out"));
        assert_eq!(sandbox.json("out/summary.json")["method"], method);
    }

    assert!(
        sandbox.fails("hotspots detect video.tif --fps 5000 --model all.model --out out").contains("300")
    );
    write_tiff(sandbox.path("deep.tif"), &video.to_array::<u16>(), StackScale::Fps(300.0)).unwrap();
    assert!(sandbox.fails("hotspots detect deep.tif --model all.model --out out").contains("bit"));
}

#[test]
fn spreadsheet_export_of_zones_gives_the_same_model() {
    let (sandbox, _) = with_video();
    let european = sandbox.text("zones.csv").replace(',', ";").replace('.', ",").replace('\n', "\r\n");
    sandbox.write("saved.csv", format!("\u{feff}Defects of build 12\r\n{european}"));
    for name in ["zones", "saved"] {
        sandbox.ok(&format!(
            "hotspots train video.tif --fps 300 --classifier svm --zones {name}.csv --model {name}.model"
        ));
    }
    assert!(sandbox.bytes("zones.model") == sandbox.bytes("saved.model"));
}

#[test]
fn train_replaces_no_file_but_a_model() {
    let (sandbox, _) = with_video();
    let before = sandbox.bytes("video.tif");
    // The path is checked before the video is opened.
    assert!(
        sandbox
            .fails("hotspots train missing.tif --fps 300 --classifier kmeans --model video.tif")
            .contains("video.tif")
    );
    sandbox.fails("hotspots train video.tif --fps 300 --classifier kmeans --model ./video.tif");
    assert!(before == sandbox.bytes("video.tif"));
}

#[test]
fn summary_has_the_figures_of_the_library_on_arrays() {
    let (sandbox, video) = with_video();
    sandbox.write(
        "camera.csv",
        "pixel_x,pixel_y,plate_x,plate_y\n0,0,0,0\n100,0,25,0\n100,60,25,15\n0,60,0,15\n",
    );
    sandbox.ok("hotspots detect video.tif --fps 300 --calibration camera.csv --first-layer 3 --layer-height 0.06 --out out");
    let params = Detector::params().fps(300.0).calibration(Calibration::from_pixel_size(0.25).unwrap());
    let findings = params.first_layer(3).layer_height(0.06).detect(&video.to_array::<u8>()).unwrap();
    let (summary, expected) = (sandbox.json("out/summary.json"), serde_json::to_value(&findings).unwrap());
    for key in ["verdict", "coverage", "plate_frame", "part_verdicts", "layers", "fps", "layer_thickness_mm"]
    {
        assert_eq!(summary[key], expected[key], "{key}");
    }
    let rows = sandbox.csv("out/events.csv");
    assert_eq!((rows.len(), summary["events"].as_u64()), (5, Some(5)));
    for (row, event) in rows.iter().zip(&findings.events) {
        assert!((row.number("plate_x_mm") - event.x / 4.0).abs() < 1e-3);
        assert_eq!((row.number("layer"), row.number("plate_z_mm")), (3.0, 0.15));
        assert!(sandbox.bytes(&format!("out/evidence/{}.png", event.id)).starts_with(b"\x89PNG"));
    }
}

#[test]
fn zone_that_applies_to_no_input_is_an_error() {
    let (sandbox, _) = with_video();
    for row in ["30,30,4,other.tif,0", "300,30,4,,0", "30,30,4,video,700"] {
        sandbox.write("zones.csv", format!("x,y,radius,video,first_frame\n30,30,4,video.tif,0\n{row}\n"));
        assert!(
            sandbox
                .fails("hotspots detect video.tif --fps 300 --zones zones.csv --out out")
                .contains("zones.csv"),
            "{row}"
        );
    }
}
