//! Our side of benches/peers/rows_ct.py.
//!
//! - `peer_ct register DIRECTORY` writes a simulated scan of 260^3 voxels with its 150 layers and their masks,
//!   times their registration from memory, and prints that with the truth.
//! - `peer_ct scan SCAN.nrrd SIDE` writes a simulated scan with 2,000 pores.

use meltwatch::io;
use meltwatch::ndarray::{Array3, Zip};
use meltwatch::registration::{Ct, Ot, Solid, Volume, register};
use meltwatch::sim::ct::{Pose, Specimen};
use meltwatch_benches::{Result, best_time, in_memory};
use serde_json::json;
use std::path::Path;

/// The grey values between air and metal in the scan, and between bed and part in the layers.
const LEVELS: [f32; 2] = [22_000.0, 10_000.0];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["register", directory] => time_registration(directory.as_ref()),
        ["scan", path, side] => {
            let side: usize = side.parse()?;
            let pores = Specimen::params().pores(2000).pore_diameters(0.04, 0.12).false_anomalies(0);
            // Pores are planted some pixels of the layers apart, so small pixels allow many.
            let pores = pores.pixel_size(0.025);
            let specimen = pores.scan_side(side).voxel_size(13.0 / side as f64).build()?;
            Ok(io::write_nrrd(path, &specimen.scan(), specimen.scan_spacing())?)
        }
        _ => Err("expected `register` or `scan`, with its arguments".into()),
    }
}

fn time_registration(directory: &Path) -> Result<()> {
    // Upright, so that the peer's starts need only cover the rotation about z.
    let pose = Pose {
        rotation: 137.0,
        tilt: 3.0,
        tilt_direction: 40.0,
        scale: [0.995, 0.992, 0.997],
        translation: [0.2, -0.1, 0.15],
    };
    let specimen = Specimen::params().scan_side(260).pose(pose).seed(9001).build()?;
    let (scan, layers, masks) = (in_memory::<u16>(&specimen.scan())?, specimen.layers(), specimen.masks());
    io::write_nrrd(directory.join("scan.nrrd"), &scan, specimen.scan_spacing())?;
    io::write_nrrd(directory.join("layers.nrrd"), &layers, specimen.layer_spacing())?;
    for (index, (layer, mask)) in layers.outer_iter().zip(masks.outer_iter()).enumerate() {
        io::write_image(directory.join(format!("layers/{index}.tif")), &layer.to_owned().into())?;
        io::write_mask(directory.join(format!("masks/{index}.png")), mask)?;
    }
    let floats = |values: &Array3<u16>| Zip::from(values).par_map_collect(|&value| f32::from(value));
    let (seconds, fit) = best_time(5, || {
        let (scan, layers) = rayon::join(
            || Solid::<Ct>::from_scan(&Volume::new(floats(&scan), specimen.scan_spacing())?, LEVELS[0]),
            || Solid::<Ot>::of_layers(&Volume::new(floats(&layers), specimen.layer_spacing())?, LEVELS[1]),
        );
        register(&scan?, &layers?)
    })?;
    let pores: Vec<_> = specimen.pores().iter().map(|pore| [pore.ct, pore.ot]).collect();
    let ct_to_ot = fit.transform()?.matrix();
    println!("{}", json!({ "seconds": seconds, "ct_to_ot": ct_to_ot, "pores": pores, "levels": LEVELS }));
    Ok(())
}
