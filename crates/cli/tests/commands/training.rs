use crate::support::*;
use meltwatch::io::{StackScale, read_mask, write_image, write_mask, write_tiff};
use meltwatch::layers::evaluation::Evaluation;
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::ndarray::Array2;
use meltwatch::sim::layers::Build;

fn with_labelled_crops() -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, crop) in Build::params().samples(6).unwrap().into_iter().enumerate() {
        write_mask(sandbox.path(&format!("masks/{index}.png")), crop.truth.view()).unwrap();
        write_image(sandbox.path(&format!("images/{index}.tif")), &crop.image.into()).unwrap();
    }
    sandbox
}

#[test]
fn model_segments_a_stack_and_a_directory_identically() {
    let sandbox = with_labelled_crops();
    sandbox.ok("layers train --images images --masks masks --trees 20 --model crops.model");
    let build = Build::params().layers(2).seed(9).build().unwrap();
    write_tiff(sandbox.path("stack.tif"), &build, StackScale::Unknown).unwrap();
    (0..2).for_each(|index| {
        write_image(sandbox.path(&format!("build/{index}.png")), &build.layer(index).image.into()).unwrap()
    });
    sandbox.ok("layers segment build --model crops.model --probabilities --out a");
    sandbox.ok("layers segment stack.tif --model crops.model --out b");
    assert_eq!(sandbox.text("a/indications.csv"), sandbox.text("b/indications.csv"));

    let (mask, truth) = (read_mask(sandbox.path("a/masks/0.png")).unwrap(), build.layer(0).anomalous());
    let error_count = mask.iter().zip(&truth).filter(|(a, b)| a != b).count();
    assert!(error_count < truth.iter().filter(|&&class| class > 0).count(), "{error_count} pixels are wrong");
    let checksum = sandbox.json("a/summary.json")["model_checksum"].as_str().unwrap().to_owned();
    assert!(
        sandbox.text("a/report.html").contains(&checksum)
            && sandbox.ok("info crops.model").contains(&checksum)
    );
}

#[test]
fn evaluation_summary_matches_the_library() {
    let sandbox = with_labelled_crops();
    sandbox.ok("layers evaluate --images images --masks masks --folds 3 --trees 20 --out out");
    let summary = sandbox.json("out/summary.json");
    let counts = ["true_positives", "false_positives", "false_negatives", "true_negatives"];
    assert_eq!(counts.iter().map(|name| summary[name].as_u64().unwrap()).sum::<u64>(), 6 * 217 * 217);
    assert!(sandbox.csv("out/folds.csv").len() == 3 && summary["dice"].as_f64() > Some(0.7));

    let crops = Build::params().samples(6).unwrap().into_iter();
    let layers: Vec<_> = crops.map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect();
    let evaluation =
        Evaluation::params().segmenter(Segmenter::params().trees(20)).folds(3).run(&layers).unwrap();
    assert_eq!(summary["dice"].as_f64(), evaluation.pooled.anomalies().dice());
    assert_eq!(summary["accuracy"].as_f64(), evaluation.pooled.accuracy());
    assert_eq!(summary["mean_confusion"][1][1].as_f64(), Some(evaluation.mean[[1, 1]]));
    assert_eq!(summary["importances"][0]["feature"], evaluation.importances[0].0);
}

#[test]
fn errors_name_the_mismatched_mask() {
    let (sandbox, train) =
        (with_labelled_crops(), "layers train --images images --masks masks --model crops.model");
    write_mask(sandbox.path("masks/stray.png"), Array2::ones((217, 217)).view()).unwrap();
    assert!(sandbox.fails(train).contains("stray"));
    std::fs::remove_file(sandbox.path("masks/stray.png")).unwrap();
    write_mask(sandbox.path("masks/3.png"), Array2::ones((20, 20)).view()).unwrap();
    assert!(sandbox.fails(train).contains("3.png"));
    (0..6).for_each(|index| {
        write_mask(sandbox.path(&format!("masks/{index}.png")), Array2::zeros((217, 217)).view()).unwrap()
    });
    assert!(sandbox.fails(train).contains("class 0"));
}

#[test]
fn model_path_is_checked_before_the_images_are_read() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("notes.txt"), "user data").unwrap();
    assert!(
        sandbox
            .fails("layers train --images missing --masks missing --model notes.txt")
            .contains("notes.txt")
    );
    assert_eq!(sandbox.text("notes.txt"), "user data");
}

#[test]
fn unet_trains_evaluates_and_segments_with_clean_images() {
    let sandbox = with_labelled_crops();
    for (index, crop) in Build::params().anomalous(0.0).seed(5).samples(2).unwrap().into_iter().enumerate() {
        write_image(sandbox.path(&format!("clean/{index}.tif")), &crop.image.into()).unwrap();
    }
    let options = "--images images --masks masks --clean clean --method unet --steps 1";
    let output = sandbox.ok(&format!("layers train {options} --model unet.model"));
    assert!(output.contains("U-Net") && output.contains("of 8 layer(s)"), "{output}");
    sandbox.ok("layers segment images/0.tif --model unet.model --probabilities --out masks-out");
    sandbox.ok(&format!("layers evaluate {options} --hold-out 0.4 --out scores"));
    assert!(sandbox.text("scores/images.csv").contains("1 (clean)"));
    assert!(sandbox.json("scores/summary.json")["clean_false_positive_rate"].is_f64());

    assert!(
        sandbox.fails(&format!("layers train {options} --trees 5 --model unet.model")).contains("--trees")
    );
    assert!(
        sandbox
            .fails("layers train --images images --masks masks --steps 5 --model unet.model")
            .contains("--steps")
    );
}
