//! Model files of each released format must open, and predict as they did when they were saved.
//! `tests/fixtures/README.md` says how they were made. Never regenerate them: add a directory for a new format.

use meltwatch::hotspots::{Detector, Method, Model};
use meltwatch::io::{self, HOTSPOT_MODEL, LAYER_MODEL};
use meltwatch::layers::segmenter::Segmenter;
use std::path::PathBuf;

fn get_fixture_path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Asserts that the layer model `name` gives its recorded mask, also after conversion to the current format.
fn assert_mask_matches(name: &str, max_mismatch_count: usize) {
    let layer = [io::read_image(get_fixture_path("layer.png"), &Default::default()).unwrap()];
    let model: Segmenter = io::load_model(get_fixture_path(&format!("{name}.model")), LAYER_MODEL).unwrap();
    let expected = io::read_mask(get_fixture_path(&format!("{name}.png"))).unwrap();
    assert!(expected.iter().any(|&class| class > 0), "{name}");
    for model in [Segmenter::from_bytes(&model.to_bytes().unwrap()).unwrap(), model] {
        let actual = model.segment_channels(&layer, None).unwrap().classes;
        let mismatch_count = actual.iter().zip(&expected).filter(|(a, b)| a != b).count();
        assert!(
            actual.dim() == expected.dim() && mismatch_count <= max_mismatch_count,
            "{name}: {mismatch_count}"
        );
    }
}

#[test]
fn forests_give_their_recorded_masks() {
    for name in ["format-1/default", "format-1/paper", "format-2/default", "format-2/paper"] {
        assert_mask_matches(name, 0);
    }
}

#[test]
fn unet_gives_its_recorded_mask() {
    // Rounding depends on whether the processor has fused multiply-add. The mask has 105 marked pixels.
    assert_mask_matches("format-2/unet", 2);
}

#[test]
fn hot_spot_models_give_their_recorded_alarms() {
    let video = io::open(get_fixture_path("video.tif"), &Default::default()).unwrap();
    for format in ["format-1", "format-2"] {
        let model: Model =
            io::load_model(get_fixture_path(&format!("{format}/curves.model")), HOTSPOT_MODEL).unwrap();
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        for (method, name) in [(Method::KMeans, "kmeans"), (Method::Svm, "svm"), (Method::Mlp, "mlp")] {
            let name = format!("{format}/{name}.csv");
            let events = Detector::params()
                .fps(300.0)
                .paper(model.only(method).unwrap())
                .detect(&video)
                .unwrap()
                .events;
            let table = io::Table::read(get_fixture_path(&name), &[&["alarm_frame"]]).unwrap();
            let [frame, score] = [["alarm_frame"], ["score"]].map(|names| table.require(&names).unwrap());
            assert!(!events.is_empty() && events.len() == table.rows().len(), "{name}");
            for (event, row) in events.iter().zip(table.rows()) {
                assert_eq!(event.alarm_frame, row.parse_u64(frame).unwrap(), "{name}");
                assert!((event.score - row.parse_f64(score).unwrap()).abs() < 0.001, "{name}");
            }
        }
    }
}
