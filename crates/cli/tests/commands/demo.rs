//! The demo, and the assessment of its plate. The tests share one run of the demo, and write beside it.

use crate::browser::visit_page;
use crate::support::*;
use std::sync::{Arc, Mutex, Weak};

const SEGMENT: &str = "layers segment input/build --nominal input/plate.cli --pixel-size 0.125";
const DETECT: &str = "hotspots detect input/video.tif --nominal input/plate.cli --calibration input/calibration.csv --first-layer 40";

/// A sandbox in which the demo has run. It is removed when no running test holds it.
fn run_demo() -> Arc<Sandbox> {
    static DEMO: Mutex<Weak<Sandbox>> = Mutex::new(Weak::new());
    let mut cached = DEMO.lock().unwrap();
    cached.upgrade().unwrap_or_else(|| {
        let sandbox = Arc::new(Sandbox::new());
        assert!(sandbox.ok("demo --out . --seed 5").contains("simulated"));
        *cached = Arc::downgrade(&sandbox);
        sandbox
    })
}

fn read_verdicts(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let parts = sandbox.csv(&format!("{directory}/parts.csv"));
    parts.iter().map(|part| format!("{} {}", part.text("part_name"), part.text("verdict"))).collect()
}

#[test]
fn each_planted_flaw_is_one_finding_of_the_sensors_that_see_it() {
    let sandbox = run_demo();
    let findings = sandbox.csv("assessment/findings.csv");
    let plate = meltwatch::sim::plate::Plate::new(5);
    for (flaw, sensors) in plate.flaws().iter().zip([
        "video+layers+ct",
        "video+layers+ct",
        "layers+ct",
        "video+layers",
        "layers",
    ]) {
        let is_near = |row: &&Row| {
            (0..3).all(|axis| {
                (row.number(["plate_x_mm", "plate_y_mm", "plate_z_mm"][axis]) - flaw.position[axis]).abs()
                    < 0.2
            })
        };
        let actual: Vec<_> =
            findings.iter().filter(is_near).map(|row| (row.text("part_name"), row.text("sensors"))).collect();
        assert_eq!(actual, [(flaw.part_name, sensors)]);
    }
    assert_eq!(findings.iter().filter(|row| row.text("exceeds_limits") == "true").count(), 5);
    let expected = [
        "bracket anomalous",
        "manifold anomalous",
        "nozzle normal",
        "hinge anomalous",
        "heat sink normal",
        "witness normal",
    ];
    let mut actual = read_verdicts(&sandbox, "assessment");
    actual.sort_by_key(|line| expected.iter().position(|expected| expected == line));
    assert_eq!(actual, expected);
    assert_eq!(sandbox.json("summary.json")["false_finding_count"], 0);
}

#[test]
fn commands_on_the_page_reproduce_the_demo_with_baseline_instructions() {
    let sandbox = run_demo();
    let page = sandbox.text("report.html");
    let commands: Vec<_> =
        page.split("<pre>meltwatch ").skip(1).map(|rest| rest.split_once("</pre>").unwrap().0).collect();
    assert_eq!(commands.len(), 4);
    for (command, table) in commands.into_iter().zip(["events", "indications", "pores", "findings"]) {
        let (command, directory) = command.split_once(" --out ").unwrap();
        let mut command = sandbox.command(&format!("{command} --out baseline/{directory}"));
        assert!(command.env("MELTWATCH_SIMD", "baseline").output().unwrap().status.success(), "{command:?}");
        assert_eq!(
            sandbox.text(&format!("baseline/{directory}/{table}.csv")),
            sandbox.text(&format!("{directory}/{table}.csv"))
        );
    }
}

#[test]
fn limits_file_accepts_findings_and_refuses_unknown_names() {
    let sandbox = run_demo();
    let assess = |limits: &str| {
        sandbox.write("limits.toml", limits);
        "assess --layers layers --limits limits.toml --out limited"
    };
    sandbox.ok(assess(
        "\u{feff}[all]\r\nmax_indication_size_mm = 5\r\n[parts.hinge]\r\nmax_indication_depth_mm = 0.3\r\n",
    ));
    let mut verdicts = read_verdicts(&sandbox, "limited");
    verdicts.retain(|line| !line.ends_with(" normal"));
    assert_eq!(verdicts, ["hinge anomalous"]);
    assert!(sandbox.fails(assess("[all]\nmax_pore_mm = 1")).contains("max_pore_mm"));
    assert!(sandbox.fails(assess("[parts.hing]\nmax_hot_spot_count = 1")).contains("unknown part \"hing\""));
}

#[test]
fn unusable_results_are_refused_with_the_cause() {
    let sandbox = run_demo();
    sandbox.ok("hotspots detect input/video.tif --out pixels");
    sandbox.write("other.cli", sandbox.text("input/plate.cli").replace("witness", "coupon"));
    sandbox.ok(&format!("{} --out other", DETECT.replace("input/plate.cli", "other.cli")));
    sandbox.write("released/summary.json", r#"{"meltwatch": "0.1.0", "verdict": "normal"}"#);
    sandbox.write("unfinished/events.csv", "id\n");
    sandbox.write("edited/summary.json", sandbox.text("hotspots/summary.json"));
    sandbox.write("edited/events.csv", "id\n");
    for (directory, cause) in [
        ("pixels", "no plate position"),
        ("other", "different builds"),
        ("released", "rerun \"hotspots detect\""),
        ("unfinished", "no finished run"),
        ("edited", "but lists 0"),
        ("ct", "not of \"hotspots detect\""),
        ("hotspots hotspots", "the same results"),
    ] {
        let message = sandbox.fails(&format!("assess --layers layers --hotspots {directory} --out refused"));
        assert!(message.contains(cause), "{directory}: {message}");
    }
}

#[test]
fn part_under_a_blocked_layer_camera_is_not_assessed() {
    let (sandbox, plate) = (run_demo(), meltwatch::sim::plate::Plate::new(5).without_flaws());
    for number in 1..=meltwatch::sim::plate::LAYER_COUNT {
        let mut layer = plate.layer(number);
        if (21..=30).contains(&number) {
            layer.slice_mut(meltwatch::ndarray::s![.., 145..]).fill(0);
        }
        meltwatch::io::write_image(sandbox.path(&format!("blocked/{number}.tif")), &layer.into()).unwrap();
    }
    sandbox.ok(&format!("{} --out blocked-layers", SEGMENT.replace("input/build", "blocked")));
    sandbox.ok("assess --layers blocked-layers --out blocked-assessment");
    let mut verdicts = read_verdicts(&sandbox, "blocked-assessment");
    verdicts.retain(|line| !line.ends_with(" not_assessed"));
    verdicts.sort();
    assert_eq!(verdicts, ["bracket normal", "hinge normal"]);
}

#[test]
#[ignore = "requires chromium"]
fn every_report_works_in_a_browser() {
    let sandbox = run_demo();
    for (index, crop) in meltwatch::sim::layers::Build::params().samples(6).unwrap().into_iter().enumerate() {
        meltwatch::io::write_mask(sandbox.path(&format!("labels/{index}.png")), crop.truth.view()).unwrap();
        meltwatch::io::write_image(sandbox.path(&format!("crops/{index}.tif")), &crop.image.into()).unwrap();
    }
    sandbox.ok("layers evaluate --images crops --masks labels --folds 2 --trees 10 --out scores");
    sandbox.ok("ct pores input/scan.nrrd --out pores");
    sandbox.ok("hotspots train input/video.tif --classifier kmeans --model curves.model --out training");
    for job in [".", "assessment", "hotspots", "training", "layers", "scores", "pores", "ct"] {
        let visit = visit_page(&sandbox.path(&format!("{job}/report.html")));
        assert_eq!(visit.errors, [""; 0], "{job}");
        let count = |control: &str| visit.counts[control].as_u64().unwrap();
        assert!(count("charts") + count("pictures") > 0, "{job}");
        assert!(job != "layers" || count("sliders") == 1);
        assert!(!["ct", "assessment"].contains(&job) || (count("red") > 100 && count("blue") > 100), "{job}");
        // Two findings of three sensors, two of two, and five of one.
        assert!(job != "assessment" || (count("pictures"), count("scenes")) == (15, 6));
    }
}
