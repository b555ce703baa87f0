use crate::support::*;
use meltwatch::classifiers::{Examples, Forest, Mlp, Svm};
use meltwatch::ct::{Agreement, Anomalies, Pores};
use meltwatch::hotspots::baselines::Baseline;
use meltwatch::hotspots::{CurveSet, Detector, Model};
use meltwatch::jobs::demo::{DemoOptions, demo};
use meltwatch::kmeans::KMeans;
use meltwatch::layers::{evaluation::Evaluation, segmenter::Segmenter};
use meltwatch::registration::{Affine, CrossCorrelation, Fit, Ot, Solid, Volume};
use meltwatch::sim::{ct::Specimen, video::Video};
use meltwatch::{Error, Progress, Result};
use std::sync::{Arc, OnceLock};

/// Cancels `work` from its own listener, at the first task whose name starts with `task`.
#[track_caller]
fn assert_cancels_at<T>(task: &'static str, work: impl FnOnce(&Progress) -> Result<T>) {
    let handle = Arc::new(OnceLock::<Progress>::new());
    let inner = handle.clone();
    let progress = handle.get_or_init(|| {
        Progress::new(move |name, _, _| {
            inner.get().iter().filter(|_| name.starts_with(task)).for_each(|progress| progress.cancel())
        })
    });
    assert!(matches!(work(progress), Err(Error::Cancelled)));
}

#[test]
fn long_calls_are_cancellable() {
    let (video, curves, crops) = (Video::params().build().unwrap(), curves(0..1), crops(4, 0));
    assert_cancels_at("", |progress| Detector::params().progress(progress).detect(&video));
    assert_cancels_at("", |progress| {
        Detector::params().progress(progress).detect_by(&Baseline::params(), &video)
    });
    assert_cancels_at("", |progress| {
        CurveSet::params().progress(progress).build()?.add_video(&video, |_, _, _| Some(false))
    });
    assert_cancels_at("", |progress| Model::params().progress(progress).fit(&curves));

    let labels: Vec<_> = curves.hot().iter().map(|&hot| u8::from(hot)).collect();
    let examples = Examples::new(curves.curves(), &labels).unwrap();
    assert_cancels_at("", |progress| KMeans::params().progress(progress).fit(curves.curves()));
    assert_cancels_at("", |progress| Forest::params().progress(progress).fit(&examples));
    assert_cancels_at("", |progress| Svm::params().progress(progress).fit(&examples));
    assert_cancels_at("", |progress| Mlp::params().progress(progress).fit(&examples));
    assert_cancels_at("choosing", |progress| Segmenter::params().progress(progress).fit(&crops));
    assert_cancels_at("training", |progress| {
        Segmenter::params().unet(meltwatch::unet::UNet::params()).progress(progress).fit(&crops)
    });
    assert_cancels_at("", |progress| Evaluation::params().progress(progress).run(&crops));

    let specimen = Specimen::params().size(5.0, 4.8).pores(10).false_anomalies(2).build().unwrap();
    let pores = Pores::params().find(&specimen.scan()).unwrap();
    let layers = Volume::<Ot>::new(specimen.layers().mapv(f32::from), specimen.layer_spacing()).unwrap();
    let anomalies = Anomalies::of_masks(specimen.masks().view(), specimen.layer_spacing()).unwrap();
    let pose = Affine::from_matrix(specimen.ct_to_ot()).unwrap();
    assert_cancels_at("", |progress| Pores::params().progress(progress).find(&specimen.scan()));
    assert_cancels_at("", |progress| {
        Fit::params().progress(progress).outlines(&pores.solid()?, &Solid::of_layers(&layers, 1e4)?)
    });
    assert_cancels_at("", |progress| {
        Fit::params().progress(progress).values(pores.downsampled_volume(), &layers, &CrossCorrelation)
    });
    assert_cancels_at("", |progress| {
        Agreement::params().progress(progress).measure(&pores, &pose, &anomalies)
    });
}

#[test]
fn cancelled_job_leaves_no_summary_or_temporary_file() {
    for (step, job) in [("hot-spots", "hotspots"), ("layers", "layers"), ("CT", "ct")] {
        let out = tempfile::tempdir().unwrap();
        assert_cancels_at(step, |progress| {
            demo(&DemoOptions { output_directory: out.path().into(), seed: 0 }, progress)
        });
        for directory in [out.path(), &out.path().join(job)] {
            let names =
                std::fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().file_name());
            assert_eq!(
                names
                    .filter(|name| name == "summary.json" || name.to_string_lossy().contains(".tmp"))
                    .count(),
                0
            );
        }
    }
}
