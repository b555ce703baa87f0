#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = meltwatch_fuzz::write("input.cli", bytes);
    let Ok(file) = meltwatch_io::build_files::describe_build_file(path) else { return };
    let bounds = file.geometry.bounds();
    for fraction in [0.25, 0.5, 0.75, 1.0] {
        let _ = file.geometry.section(bounds.min[2] + fraction * (bounds.max[2] - bounds.min[2]));
    }
});
