//! Trains on labelled crops, then follows a build layer by layer. All the data is simulated.

use meltwatch::layers::monitor::{Inspector, Monitor};
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::sim::layers::Build;

fn main() -> meltwatch::Result<()> {
    let crops = Build::params().samples(20)?;
    let labelled: Vec<_> = crops.into_iter().map(|crop| LabelledLayer::new(crop.image, crop.truth)).collect();
    let model = Segmenter::params().class_names(["hot", "cold"]).fit(&labelled)?;
    println!("{model}");

    let build = Build::params().dim((400, 400)).parts(4).layers(30).seed(1).build()?;
    let inspector = Inspector::params().segmenter(model).build()?;
    let mut monitor = Monitor::params().pixel_size(0.125).layer_height(0.06).build()?;
    let mut indications = Vec::new();
    for number in 0..30 {
        let inspection = inspector.inspect(build.layer(number).image.view())?;
        indications.extend(monitor.push(number as u64, None, &inspection.findings)?.ended);
    }
    indications.extend(monitor.finish());

    indications.sort_by(|a, b| b.severity.total_cmp(&a.severity));
    for it in indications.iter().take(5) {
        let (Some(part), Some(volume)) = (it.part, it.volume_mm3) else { continue };
        println!(
            "part {part}, layers {} to {}: {volume:.2} mm³ of class {}",
            it.first_layer, it.last_layer, it.class
        );
    }
    Ok(())
}
