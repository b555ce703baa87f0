//! Trains a layer model on the pores in one part's CT scan, with no drawn labels, and tests it on another part.
//! All the data is simulated.

use meltwatch::ct::Correlation;
use meltwatch::layers::monitor::Monitor;
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::sim::ct::{Specimen, SpecimenShape};

fn main() -> meltwatch::Result<()> {
    // Four pores in five show as hot spots in the layers, and no other hot spot occurs.
    let params = Specimen::params().false_anomalies(0).sawn(0.5);
    let (first, second) =
        (params.clone().seed(1).build()?, params.shape(SpecimenShape::Wedge).seed(2).build()?);

    // The pore masks need no findings from the monitor.
    let layers = first.layers();
    let no_findings = layers.mapv(|_| 0u8);
    let correlation = Correlation::params().pixel_size(0.125).layer_height(0.06).run(
        &first.scan(),
        &layers,
        no_findings.view(),
    )?;
    let labelled = layers.outer_iter().enumerate().filter_map(|(index, layer)| {
        Some(LabelledLayer::new(layer.to_owned(), correlation.volumes.as_ref()?.compute_pore_mask(index)?))
    });
    let model = Segmenter::params().class_names(["pore"]).fit(&labelled.collect::<Vec<_>>())?;

    let layers = second.layers();
    let mut monitor = Monitor::params().pixel_size(0.125).layer_height(0.06).segmenter(model).build()?;
    for (number, layer) in (1..).zip(layers.outer_iter()) {
        monitor.push_layer(number, layer)?;
    }
    let correlation = Correlation::params().run(&second.scan(), &layers, &monitor.results())?;

    // The simulation knows which pores left a trace in the layers.
    let visible: Vec<_> = second.pores().iter().filter(|pore| pore.has_anomaly).collect();
    let is_detected = |centre: [f64; 3]| {
        let mut matched = correlation.correlated_pores.iter().filter(|pore| pore.matched == Some(true));
        matched.any(|pore| (0..3).all(|axis| (pore.ct_mm[axis] - centre[axis]).abs() < 0.1))
    };
    let detected_count = visible.iter().filter(|pore| is_detected(pore.ct)).count();
    println!("{detected_count} of {} pore-causing anomalies found", visible.len());
    if let Some(calls) = correlation.anomalies_with_pore {
        println!("{} false calls among {}", calls.total - calls.matched, calls.total);
    }
    Ok(())
}
