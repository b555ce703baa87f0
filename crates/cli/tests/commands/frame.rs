//! Behaviour common to all commands.

use crate::support::*;

#[test]
fn usage_error_exits_with_2() {
    let sandbox = Sandbox::new();
    for line in ["", "layers", "polish", "demo", "demo --out o --threads 0", "demo --out o --fast"] {
        assert_eq!(sandbox.run(line).status.code(), Some(2), "{line}");
    }
}

#[test]
fn error_names_the_option_of_an_invalid_parameter() {
    let sandbox = Sandbox::new();
    let video = meltwatch::ndarray::Array3::<u8>::zeros((4, 8, 8));
    meltwatch::io::write_nrrd(sandbox.path("video.nrrd"), &video, meltwatch::Spacing::cube(1.0)).unwrap();
    assert!(sandbox.fails("hotspots detect video.nrrd --fps 0 --out out").contains("--fps must be"));
}

#[test]
fn user_file_in_the_output_directory_is_preserved() {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.html", "user");
    assert!(sandbox.fails("demo --out out").contains("choose another --out"));
    assert_eq!(sandbox.text("out/report.html"), "user");
}
