//! Fitting and prediction of each classifier, on the paper's features of simulated crops.

use criterion::{Criterion, Throughput};
use meltwatch::Progress;
use meltwatch::classifiers::{Examples, Forest, Learner, Mlp, Svm, TreeLearner};
use meltwatch::features::Bank;
use meltwatch::ndarray::{Array2, s};
use meltwatch::sim::layers::Build;
use meltwatch_benches::Result;

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let (mut planes, mut labels) = (Array2::zeros((42, 0)), Vec::new());
    for crop in Build::params().samples(5)? {
        let features = Bank::paper().apply(crop.image.view())?;
        planes.append(meltwatch::ndarray::Axis(1), features.to_shape((42, crop.image.len()))?.view())?;
        labels.extend(crop.anomalous());
    }
    let crop = planes.slice(s![.., ..217 * 217]).as_standard_layout().into_owned().reversed_axes();

    // The SVM and the network are meant for curves, so they get fewer rows.
    let learners: [(&str, usize, &dyn Learner); 4] = [
        ("forest", 1, &Forest::params()),
        ("linfa-trees", 50, &Forest::params().trees(4).tree_learner(TreeLearner::LinfaTrees)),
        ("svm", 20, &Svm::params()),
        ("network", 20, &Mlp::params()),
    ];
    for (name, step, learner) in learners {
        let labels: Vec<u8> = labels.iter().copied().step_by(step).collect();
        let examples = Examples::new(planes.slice(s![.., ..;step]).reversed_axes(), &labels)?;
        let fit = || learner.learn(&examples, &Progress::default());
        let (model, mut out) = (fit()?, Array2::zeros((crop.nrows(), 2)));
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(labels.len() as u64));
        group.bench_function(format!("fit {} rows", labels.len()), |b| b.iter(fit));
        group.throughput(Throughput::Elements(crop.nrows() as u64));
        group.bench_function("predict 217x217", |b| {
            b.iter(|| model.probabilities(crop.view(), out.view_mut()))
        });
    }
    Ok(())
}
