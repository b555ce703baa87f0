use crate::layers::square;
use crate::support::*;
use meltwatch::io::write_image;
use std::process::Stdio;
use std::time::{Duration, Instant};

fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "timed out");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn watch_waits_for_complete_files_and_resumes_after_being_killed() {
    let sandbox = Sandbox::new();
    let add =
        |layer: usize| write_image(sandbox.path(&format!("build/{layer}.tif")), &square(layer > 0)).unwrap();
    add(0);
    let mut watch = sandbox
        .command("layers segment build --watch --idle 60 --out out")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| sandbox.path("out/masks/0.png").exists());
    write_image(sandbox.path("complete.tif"), &square(true)).unwrap();
    sandbox.write("build/1.tif", &sandbox.bytes("complete.tif")[..5000]);
    std::thread::sleep(Duration::from_millis(600));
    sandbox.write("build/1.tif", sandbox.bytes("complete.tif"));
    wait_until(|| sandbox.path("out/masks/1.png").exists());
    watch.kill().unwrap();
    watch.wait().unwrap();

    (2..4).for_each(add);
    sandbox.ok("layers segment build --watch --idle 1 --out out");
    sandbox.ok("layers segment build --out at-once");
    assert_eq!(sandbox.csv("out/indications.csv")[0].text("last_layer"), "3");
    for table in ["indications.csv", "parts.csv", "layers.csv"] {
        assert_eq!(sandbox.text(&format!("out/{table}")), sandbox.text(&format!("at-once/{table}")));
    }
}

#[test]
fn watch_resumes_from_its_checkpoint_and_restarts_when_a_layer_changes() {
    let sandbox = Sandbox::new();
    let write = |layer: usize, is_hot| {
        write_image(sandbox.path(&format!("build/{layer}.tif")), &square(is_hot)).unwrap()
    };
    let get_mask_time = || sandbox.path("out/masks/0.png").metadata().unwrap().modified().unwrap();
    (0..3).for_each(|layer| write(layer, layer == 2));
    sandbox.ok("layers segment build --watch --idle 0 --out out");
    let mask_time = get_mask_time();
    write(3, true);
    sandbox.ok("layers segment build/ --watch --idle 0 --out out");
    assert_eq!(get_mask_time(), mask_time);
    let list_layers = || -> Vec<_> {
        sandbox
            .csv("out/indications.csv")
            .iter()
            .map(|row| (row.number("first_layer"), row.number("last_layer")))
            .collect()
    };
    assert_eq!(list_layers(), [(2.0, 3.0)]);
    write(1, true);
    sandbox.ok("layers segment build --watch --idle 0 --out out");
    assert_eq!(list_layers(), [(1.0, 3.0)]);
}

#[test]
fn watch_reports_a_mistyped_option() {
    let sandbox = Sandbox::new();
    write_image(sandbox.path("build/SI2461_1_000_060_Int_32F.tif"), &square(false)).unwrap();
    assert!(sandbox.fails("layers segment build --watch --channel Itn --out out").contains("--channel"));
}
