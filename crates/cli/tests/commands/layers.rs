mod real_data;

use crate::support::*;
use meltwatch::io::write_image;
use meltwatch::layers::monitor::Monitor;
use meltwatch::ndarray::{Array2, s};
use meltwatch::sim::plate::Plate;

/// A square part, optionally with a hot patch.
pub fn square(is_hot: bool) -> meltwatch::Image {
    let mut layer = Array2::<u16>::zeros((90, 90));
    layer.slice_mut(s![15..75, 15..75]).fill(4000);
    layer.slice_mut(s![30..40, 50..60]).fill(if is_hot { 5600 } else { 4000 });
    layer.into()
}

#[test]
fn eos_export_gives_an_indication_in_millimetres_and_reports_its_gap() {
    let sandbox = Sandbox::new();
    for (layer, height) in [(8, 240), (9, 270), (10, 300), (12, 360)] {
        for channel in ["Int", "Max"] {
            let name = format!("build/SI2461_{layer}_000_{height}_{channel}_32F.tif");
            write_image(sandbox.path(&name), &square(channel == "Int" && (9..=10).contains(&layer))).unwrap();
        }
    }
    sandbox.write("build/Thumbs.db", "not an image");
    sandbox.ok("layers segment build --pixel-size 0.1 --out out");
    let [indication] = &sandbox.csv("out/indications.csv")[..] else {
        panic!("{}", sandbox.text("out/indications.csv"))
    };
    assert_eq!(
        ["class", "first_layer", "last_layer"].map(|column| indication.text(column)),
        ["hot", "9", "10"]
    );
    for (column, expected) in [("x_mm", 5.45), ("y_mm", 3.45), ("z_mm", 0.285), ("volume_mm3", 0.06)] {
        assert!((indication.number(column) - expected).abs() < 0.006, "{indication:?}");
    }
    assert_eq!(sandbox.json("out/summary.json")["layers_missing"], 1);
    assert_eq!(sandbox.csv("out/parts.csv")[3].number("z_mm"), 0.36);
}

#[test]
fn unreadable_layer_is_not_assessed_and_the_rest_are() {
    let sandbox = Sandbox::new();
    (0..3)
        .for_each(|layer| write_image(sandbox.path(&format!("build/{layer}.tif")), &square(false)).unwrap());
    sandbox.write("build/1.tif", &sandbox.bytes("build/1.tif")[..3000]);
    assert!(sandbox.fails("layers segment build --out out").contains("1.tif"));
    assert_eq!(sandbox.json("out/summary.json")["verdict"], "not_assessed");
    assert_eq!(
        [0, 1, 2].map(|layer| sandbox.path(&format!("out/masks/{layer}.png")).exists()),
        [true, false, true]
    );
}

#[test]
fn run_that_reads_no_layer_keeps_the_earlier_results() {
    let sandbox = Sandbox::new();
    write_image(sandbox.path("build/1.tif"), &square(true)).unwrap();
    write_image(sandbox.path("nominal/plate.tif"), &square(false)).unwrap();
    sandbox.ok("layers segment build --out out");
    let expected = sandbox.text("out/summary.json");
    sandbox.fails("layers segment build --nominal nominal --out out");
    assert!(sandbox.text("out/summary.json") == expected && sandbox.path("out/masks/1.png").exists());
}

#[test]
fn file_names_are_escaped() {
    let sandbox = Sandbox::new();
    write_image(sandbox.path("<b>x/=1+1.tif"), &square(true)).unwrap();
    sandbox.ok("layers segment <b>x --out out");
    assert!(!sandbox.text("out/report.html").contains("<b>x"));
    assert_eq!(sandbox.csv("out/parts.csv")[0].text("file"), "'=1+1");
}

#[test]
fn layer_height_does_not_move_stated_heights() {
    let sandbox = Sandbox::new();
    write_image(sandbox.path("build/SI2461_127_007_620_Int_32F.tif"), &square(true)).unwrap();
    sandbox.ok("layers segment build --layer-height 0.06 --out out");
    let row = &sandbox.csv("out/indications.csv")[0];
    assert_eq!((row.number("z_mm"), row.number("plate_z_mm")), (7.62, 7.59));
}

#[test]
fn dark_layer_is_written_as_unassessed() {
    let sandbox = Sandbox::new();
    write_image(sandbox.path("build/0.tif"), &square(false)).unwrap();
    let dark = square(false).to_f32().mapv(|value| (0.03 * value) as u16);
    write_image(sandbox.path("build/1.tif"), &dark.into()).unwrap();
    sandbox.ok("layers segment build --out out");
    let unassessed =
        meltwatch::io::read_image(sandbox.path("out/unassessed/1.png"), &Default::default()).unwrap();
    assert!(unassessed.to_f32().iter().all(|&value| value == 255.0));
    assert_eq!(sandbox.json("out/summary.json")["coverage"]["unassessed"]["dark"], 1);
}

fn write_plate(sandbox: &Sandbox, plate: &Plate) -> Vec<Array2<u16>> {
    let layers: Vec<_> = (1..=120).map(|number| plate.layer(number)).collect();
    for (number, layer) in (1..).zip(&layers) {
        write_image(sandbox.path(&format!("build/{number}.tif")), &layer.clone().into()).unwrap();
    }
    sandbox.write("job.cli", plate.build_file());
    layers
}

#[test]
fn build_file_names_and_locates_the_planted_flaws() {
    let (sandbox, plate) = (Sandbox::new(), Plate::new(3));
    write_plate(&sandbox, &plate);
    sandbox.ok("layers segment build --nominal job.cli --pixel-size 0.125 --out out");
    let (rows, summary) = (sandbox.csv("out/indications.csv"), sandbox.json("out/summary.json"));
    assert_eq!(
        (rows.len(), &summary["parts"], &summary["parts_affected"]),
        (plate.flaws().len(), &6.into(), &3.into())
    );
    for flaw in plate.flaws() {
        let distance = |row: &Row| {
            let offsets = ["plate_x_mm", "plate_y_mm", "plate_z_mm"].iter().zip(flaw.position);
            offsets.map(|(column, expected)| (row.number(column) - expected).powi(2)).sum::<f64>().sqrt()
        };
        let row = rows
            .iter()
            .find(|row| distance(row) < 0.1)
            .unwrap_or_else(|| panic!("{flaw:?} is not in {rows:?}"));
        assert_eq!(row.text("part_name"), flaw.part_name);
        assert!(sandbox.path(&format!("out/evidence/{}.png", row.text("id"))).exists());
    }
}

#[test]
fn monitor_reproduces_the_summary_from_arrays() {
    let sandbox = Sandbox::new();
    let layers = write_plate(&sandbox, &Plate::new(4));
    sandbox.ok("layers segment build --pixel-size 0.125 --layer-height 0.06 --out out");
    let mut monitor = Monitor::params().pixel_size(0.125).layer_height(0.06).build().unwrap();
    (1..).zip(&layers).for_each(|(number, layer)| drop(monitor.push_layer(number, layer.view()).unwrap()));
    let (results, summary) =
        (serde_json::to_value(monitor.results()).unwrap(), sandbox.json("out/summary.json"));
    for key in ["verdict", "coverage", "plate_frame", "part_verdicts", "resolution_mm", "layers_fingerprint"]
    {
        assert_eq!(results[key], summary[key], "{key}");
    }
    for (field, key) in
        [("part_count", "parts"), ("indication_count", "indications"), ("departure_count", "departures")]
    {
        assert_eq!(results[field], summary[key], "{key}");
    }
    assert!(summary["indications"].as_u64() > Some(0));
    assert_eq!(results["indications"][0]["id"], summary["worst"][0]["id"]);
}
