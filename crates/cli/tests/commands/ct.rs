use crate::support::*;
use meltwatch::ct::{Correlation, Pores, ScanStatistics};
use meltwatch::io::{StackScale, write_image, write_mask, write_tiff};
use meltwatch::registration::{Affine, Ct, Ot, Point, Transform};
use meltwatch::sim::ct::{Specimen, SpecimenParams, SpecimenShape};
use meltwatch::{Frames, Image};

const LAYER_OPTIONS: &str = "--layers layers --masks masks --pixel-size 0.125 --layer-height 0.06 --out out";

fn write_specimen(params: SpecimenParams) -> (Sandbox, Specimen) {
    let (sandbox, specimen) =
        (Sandbox::new(), params.size(6.0, 6.0).pores(30).false_anomalies(5).build().unwrap());
    write_tiff(sandbox.path("scan.tif"), &specimen.scan(), StackScale::Unknown).unwrap();
    let (layers, masks) = (specimen.layers(), specimen.masks());
    for (index, (layer, mask)) in layers.outer_iter().zip(masks.outer_iter()).enumerate() {
        write_image(sandbox.path(&format!("layers/{index}.tif")), &layer.to_owned().into()).unwrap();
        write_mask(sandbox.path(&format!("masks/{index}.png")), mask).unwrap();
    }
    (sandbox, specimen)
}

fn run_correlate(sandbox: &Sandbox, options: &str) -> serde_json::Value {
    sandbox.ok(&format!("ct correlate scan.tif --voxel-size 0.05 {LAYER_OPTIONS} {options}"));
    sandbox.json("out/summary.json")
}

fn measure_error(summary: &serde_json::Value, specimen: &Specimen) -> f64 {
    specimen.error_at_pores(&serde_json::from_value(summary["ct_to_ot"].clone()).unwrap()).unwrap()
}

#[test]
fn pores_are_listed_as_planted_and_as_the_library_finds_them() {
    let (sandbox, specimen) = write_specimen(Specimen::params());
    assert!(sandbox.fails("ct pores scan.tif --out out").contains("--voxel-size"));
    sandbox.ok("ct pores scan.tif --voxel-size 0.05 --out out");
    let rows = sandbox.csv("out/pores.csv");
    assert_eq!(rows.len(), 30);
    for pore in specimen.pores() {
        let is_same = |row: &&Row| {
            ["x_mm", "y_mm", "z_mm"]
                .iter()
                .zip(pore.ct)
                .all(|(column, mm)| (row.number(column) - mm).abs() < 0.03)
        };
        assert!((rows.iter().find(is_same).unwrap().number("diameter_mm") - pore.diameter).abs() < 0.03);
    }
    let actual: ScanStatistics = serde_json::from_str(&sandbox.text("out/summary.json")).unwrap();
    assert_eq!(actual, Pores::params().find(&specimen.scan()).unwrap().statistics());
}

#[test]
fn correlation_equals_the_librarys_and_its_pore_masks_train_a_model() {
    let (sandbox, specimen) = write_specimen(Specimen::params().seed(1));
    let summary = run_correlate(&sandbox, "");
    assert!(measure_error(&summary, &specimen) < 0.01 && summary["pores_matched"] == 24);
    let params = Correlation::params().pixel_size(0.125).layer_height(0.06);
    let mut expected = params.run(&specimen.scan(), &specimen.layers(), specimen.masks().view()).unwrap();
    (expected.correlated_pores, expected.correlated_anomalies) = Default::default();
    let actual: Correlation = serde_json::from_str(&sandbox.text("out/summary.json")).unwrap();
    assert_eq!(serde_json::to_value(actual).unwrap(), serde_json::to_value(expected).unwrap());

    assert!(sandbox.path("out/evidence/30.png").is_file());
    sandbox.ok("layers train --images layers --masks out/pore-masks --trees 5 --model pores.model");
    sandbox.write("earlier.json", sandbox.text("out/summary.json"));
    assert_eq!(run_correlate(&sandbox, "--transform earlier.json")["pores_matched"], 24);
}

#[test]
fn pores_in_layers_without_a_mask_are_counted_apart() {
    let (sandbox, specimen) = write_specimen(Specimen::params().seed(1));
    (0..50).for_each(|layer| std::fs::remove_file(sandbox.path(&format!("masks/{layer}.png"))).unwrap());
    let summary = run_correlate(&sandbox, "");
    let below_count = specimen.pores().iter().filter(|pore| pore.ot[2] < 49.5 * 0.06).count();
    assert!(
        summary["pores"] == 30 - below_count && summary["pores_with_anomaly"]["not_assessed"] == below_count,
        "{summary}"
    );
}

#[test]
fn cylinder_is_not_scored_until_landmarks_determine_its_pose() {
    let (sandbox, specimen) =
        write_specimen(Specimen::params().shape(SpecimenShape::Cylinder).matched_fraction(0.0));
    let summary = run_correlate(&sandbox, "");
    assert!(summary["pores_matched"].is_null() && summary["ct_to_ot"].is_null());
    assert!(summary["registration"]["reason"].as_str().unwrap().contains("landmarks"));

    let format_row =
        |mm: Vec<f64>| mm.iter().map(|mm| format!("{mm:.3}").replace('.', ",")).collect::<Vec<_>>().join(";");
    let rows: Vec<_> =
        specimen.pores()[..5].iter().map(|pore| format_row([pore.ct, pore.ot].concat())).collect();
    sandbox
        .write("marks.csv", format!("\u{feff}Landmarks\nCT x;CT y;CT z;OT x;OT y;OT z\n{}", rows.join("\n")));
    assert!(measure_error(&run_correlate(&sandbox, "--landmarks marks.csv"), &specimen) < 0.01);
}

#[test]
fn landmarks_and_the_itk_transform_are_in_the_physical_frame_of_a_left_handed_scan() {
    let (sandbox, specimen) = write_specimen(Specimen::params().seed(2));
    let (scan, origin) = (specimen.scan(), [-3.0, 7.0, 20.0]);
    let side = scan.info().len;
    let top = origin[2] + 0.05 * (side - 1) as f64;
    let mut bytes = format!(
        "NRRD0004\ntype: uint16\ndimension: 3\nspace: left-posterior-superior\nsizes: {side} {side} {side}\nendian: little\n\
         encoding: raw\nspace directions: (0.05,0,0) (0,0.05,0) (0,0,-0.05)\nspace origin: (-3,7,{top})\n\n"
    )
    .into_bytes();
    for index in (0..side).rev() {
        let Image::U16(slice) = scan.read(index).unwrap() else { panic!("the scan is not u16") };
        bytes.extend(slice.iter().flat_map(|value| value.to_le_bytes()));
    }
    sandbox.write("scan.nrrd", bytes);
    let to_physical = |mm: [f64; 3]| [0, 1, 2].map(|axis| mm[axis] + origin[axis]);
    let rows = specimen.pores()[..4].iter().map(|pore| {
        [to_physical(pore.ct), pore.ot].concat().iter().map(f64::to_string).collect::<Vec<_>>().join(",")
    });
    sandbox.write(
        "marks.csv",
        format!("ct_x,ct_y,ct_z,ot_x,ot_y,ot_z\n{}", rows.collect::<Vec<_>>().join("\n")),
    );
    for options in ["", "--reverse-slices --landmarks marks.csv", "--landmarks marks.csv"] {
        sandbox.ok(&format!("ct correlate scan.nrrd {LAYER_OPTIONS} {options}"));
        let text = sandbox.text("out/ct_to_ot.tfm");
        let line = text.lines().find_map(|line| line.strip_prefix("Parameters: ")).unwrap();
        let numbers: Vec<f64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let &[x, y, z, translation] = numbers.as_chunks::<3>().0 else { panic!("{line}") };
        let to_scan = Affine::<Ot, Ct>::new([x, y, z], translation).unwrap();
        for pore in specimen.pores() {
            assert!(
                to_scan.apply(Point::new(pore.ot)).distance(Point::new(to_physical(pore.ct))) < 0.02,
                "{options}"
            );
        }
    }
}
