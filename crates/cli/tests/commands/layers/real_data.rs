//! The search with no model, on real images. `--nocapture` prints the figures of docs/performance.md.

use meltwatch::io::{Layers, ReadOptions};
use meltwatch::layers::monitor::{BuildResults, LayerReport, Monitor};
use meltwatch::layers::parts::Parts;
use meltwatch::ndarray::Array2;
use meltwatch::regions::Region;
use meltwatch::regions::runs::{area, erode};
use meltwatch::sim::layers::Injection;
use std::path::PathBuf;

fn read_layers(name: &str, count: usize) -> Vec<Array2<f32>> {
    let directory = PathBuf::from(std::env::var_os("MELTWATCH_DATA").expect("MELTWATCH_DATA is not set"));
    let layers = Layers::open(directory.join(name), &ReadOptions::default()).unwrap();
    (0..layers.len().min(count)).map(|index| layers.read(index).unwrap().to_f32().into_owned()).collect()
}

fn run_monitor(layers: &[Array2<f32>]) -> (Vec<LayerReport>, BuildResults) {
    let mut monitor = Monitor::params().use_history(layers.len() > 1).build().unwrap();
    let reports =
        (0..).zip(layers).map(|(number, layer)| monitor.push_layer(number, layer.view()).unwrap()).collect();
    (reports, monitor.results())
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn single_layer_has_27_parts_with_hot_spots_in_the_top_nine() {
    let (_, results) = run_monitor(&read_layers("ot-layer", 1));
    let (top, lower): (Vec<_>, Vec<_>) =
        results.indications.iter().partition(|indication| indication.part <= Some(9));
    let hot_count = top.iter().filter(|indication| indication.class_name == "hot").count();
    println!(
        "{} parts; {hot_count} hot spots in the top nine, {} indications elsewhere",
        results.part_count,
        lower.len()
    );
    assert!(results.part_count == 27 && hot_count >= 8 && lower.len() <= 4);
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn build_has_few_indications_and_laid_in_flaws_are_found() {
    const FIRST_LAYER: usize = 20;
    let mut layers = read_layers("ot-build", 145);
    let (_, results) = run_monitor(&layers);
    let count =
        results.indications.iter().filter(|indication| indication.last_layer >= FIRST_LAYER as u64).count();
    let rate = 100.0 * count as f64 / (8 * (layers.len() - FIRST_LAYER)) as f64;

    // Every fourth layer starts eight flaws of 1 to 3 layers, where +40% is not clipped.
    let mut flaws = Vec::new();
    for (first, duration) in (FIRST_LAYER..layers.len() - 2).step_by(4).zip((1..=3).cycle()) {
        let mut allowed = Array2::from_elem(layers[first].dim(), false);
        for part in Parts::detect(layers[first].view()).parts().iter().filter(|part| part.level < 45_000.0) {
            Region::new(&erode(&erode(&part.runs))).fill_mask(allowed.view_mut(), true);
        }
        let params =
            Injection::params().patches(8).patch_width(6.0, 14.0).patch_contrast(0.25, 0.4).hot_fraction(0.5);
        for (index, layer) in layers.iter_mut().enumerate().skip(first).take(duration) {
            let injection = params.clone().seed(first as u64).inject(layer.view(), allowed.view()).unwrap();
            *layer = injection.image.mapv(|value| value.min(65_535.0));
            if index == first {
                flaws.extend(
                    injection.patches.iter().map(|patch| (first..first + duration, patch.x, patch.y)),
                );
            }
        }
    }
    let (reports, _) = run_monitor(&layers);
    let is_found = |(range, x, y): &&(std::ops::Range<usize>, f32, f32)| {
        let mut runs = reports[range.clone()]
            .iter()
            .flat_map(|report| &report.sections)
            .flat_map(|section| &section.runs);
        runs.any(|run| run.row == y.round() as u32 && run.columns().contains(&(x.round() as usize)))
    };
    let recall = flaws.iter().filter(is_found).count() as f64 / flaws.len() as f64;
    println!(
        "{} parts; {rate:.1} indications per 100 part-layers; {:.1}% of {} flaws",
        results.part_count,
        100.0 * recall,
        flaws.len()
    );
    assert!(results.part_count == 8 && rate <= 6.0 && recall >= 0.9);
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn photographs_with_no_defect_are_almost_unflagged() {
    for name in ["recoated-bed/no-defect", "powder-defects/no-defects"] {
        let layers = read_layers(name, usize::MAX);
        let sections = run_monitor(&layers).0.into_iter().flat_map(|report| report.sections);
        let fraction = sections.map(|section| area(&section.runs)).sum::<usize>() as f64
            / (layers.len() * layers[0].len()) as f64;
        println!("{name}: {:.2}% of pixels flagged", 100.0 * fraction);
        assert!(fraction < 0.01);
    }
}
