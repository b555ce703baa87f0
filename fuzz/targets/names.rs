#![no_main]

use meltwatch_io::Layers;

// Each line is the stem of an image in one directory.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let directory = tempfile::tempdir().unwrap();
    for stem in text.lines().filter(|stem| !stem.contains(['/', '\\'])).take(12) {
        let _ = std::fs::write(
            directory.path().join(format!("{stem}.png")),
            include_bytes!("../seeds/pixel.png"),
        );
    }
    if let Ok(layers) = Layers::open(directory.path(), &Default::default()) {
        assert!(layers.list().is_sorted_by(|a, b| a.number < b.number));
        let _ = (layers.gaps(), layers.z_ranges(None), layers.z_ranges(Some(0.05)));
    }
    let _ = meltwatch_io::open(directory.path(), &Default::default()).map(|source| source.gaps());
});
