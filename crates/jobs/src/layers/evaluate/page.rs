//! The report of an evaluation.

use super::summary::format_score;
use super::{EvaluateOptions, EvaluateSummary, Scores};
use meltwatch_core::Verdict;
use meltwatch_layers::evaluation::{Evaluation, Prediction};
use meltwatch_layers::segmenter::UNLABELLED;
use meltwatch_metrics::Counts;
use meltwatch_report::{
    Block, Cell, Chart, Colour, ConfusionChart, HtmlTable, Page, Picture, Ranking, Slide, Slider, Window, row,
};
use ndarray::Zip;

/// A held-out layer, with its correct and misclassified pixels in colour.
pub(super) fn draw_slide(slider: &Slider, label: &str, prediction: &Prediction) -> Slide {
    let Prediction { layer, classes, counts, .. } = prediction;
    let image = &layer.channels[0];
    let labelled = |test: fn(u8, u8) -> bool| {
        Zip::from(&layer.labels)
            .and(classes)
            .map_collect(|&truth, &predicted| truth != UNLABELLED && test(truth, predicted))
    };
    let mut picture = Picture::from_image(image, Window::from_image(image)).shrink(slider.side());
    type Test = fn(u8, u8) -> bool;
    let outcomes: [(_, _, Test); 4] = [
        ("not assessed", Colour::NOT_ASSESSED, |_, predicted| predicted == UNLABELLED),
        ("true positive", Colour::GREEN, |truth, predicted| {
            truth != 0 && predicted != 0 && predicted != UNLABELLED
        }),
        ("false positive", Colour::BLUE, |truth, predicted| {
            truth == 0 && predicted != 0 && predicted != UNLABELLED
        }),
        ("false negative", Colour::RED, |truth, predicted| truth != 0 && predicted == 0),
    ];
    for (name, colour, test) in outcomes {
        picture = picture.tint(labelled(test).view(), colour).key(name, colour);
    }
    let has_low_dice = counts.dice().is_some_and(|dice| dice < 0.5);
    slider.slide(label, &picture).flagged(has_low_dice).note(format!("Dice {}", format_score(counts.dice())))
}

pub(super) fn build_page(
    options: &EvaluateOptions,
    evaluation: &Evaluation,
    summary: &EvaluateSummary,
    slider: Slider,
    label: &dyn Fn(usize, usize) -> String,
) -> Page {
    let mut page = Page::new("Evaluation", options.dataset.images[0].display());
    let Scores { dice, iou, precision, recall, counts } = summary.pooled;
    page.verdict(dice.is_none().then_some(Verdict::NotAssessed), summary.headline());
    for reason in &summary.not_assessed {
        page.not_assessed(reason);
    }
    page.figure("Dice", dice).figure("IoU", iou).figure("Precision", precision).figure("Recall", recall);
    let normal = 100.0 * (counts.true_negatives + counts.false_positives) as f64
        / evaluation.pooled.total().max(1) as f64;
    page.figure("Accuracy", summary.accuracy.map(|accuracy| format!("{:.2}%", 100.0 * accuracy)));

    if let Some(rate) = summary.clean_false_positive_rate {
        page.figure("Flagged in clean images", format!("{:.2}%", 100.0 * rate));
    }
    let names = || summary.classes.iter().map(|class| &class.name);
    page.section("Scores").text(format!(
        "Each model is scored on data that it was not trained on. Accuracy is inflated by class imbalance: predicting normal everywhere would score {normal:.2}%."
    ));
    page.grid([
        Block::from(ConfusionChart::new("Mean confusion matrix, in pixels", names(), evaluation.mean.view())),
        chart_fold_scores(summary).into(),
    ]);
    page.add(table("Fold", summary.folds.iter().map(|fold| (fold.fold.into(), fold.scores))));
    if summary.classes.len() > 2 {
        page.add(table("Class", summary.classes.iter().map(|class| (Cell::from(&class.name), class.scores))));
    }

    page.section("Predictions").text("Images with a Dice under 0.5 are flagged. The table starts with those that have the most misclassified pixels.");
    let folds = evaluation.folds.iter().enumerate();
    let mut layers: Vec<(String, Counts)> = folds
        .flat_map(|(n, fold)| fold.layers.iter().map(move |&(index, counts)| (label(index, n), counts)))
        .collect();
    layers.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.false_positives + counts.false_negatives));
    page.add(slider).add(table(
        "Image",
        layers.into_iter().map(|(name, counts)| (Cell::slide(&name, &name), counts.into())),
    ));

    if !evaluation.importances.is_empty() {
        page.section("Features").text("The mean decrease in Gini impurity, averaged over the folds. Correlated features divide their importance.");
        page.grid([
            Block::from(Ranking::new("Importance", evaluation.importances.iter().cloned())),
            chart_cumulative_importance(evaluation).into(),
        ]);
    }
    if summary.folds.len() > 1 {
        page.section("Each fold").grid(summary.folds.iter().take(20).map(|fold| {
            ConfusionChart::new(
                format!("Fold {}", fold.fold),
                names(),
                fold.confusion.counts().mapv(|n| n as f64).view(),
            )
        }));
    }
    page.setting("masks", options.dataset.masks.display().to_string());
    page.setting("folds", summary.folds.len())
        .setting("split by", summary.grouped_by)
        .settings(&options.training);
    page
}

fn table(first: &str, rows: impl Iterator<Item = (Cell, Scores)>) -> HtmlTable {
    let mut table = HtmlTable::new([first].into_iter().chain(Scores::HEADINGS));
    for (name, scores) in rows {
        table.row(row![name].into_iter().chain(scores.cells()));
    }
    table
}

fn chart_fold_scores(summary: &EvaluateSummary) -> Chart {
    let chart = Chart::new("Scores by fold").x("fold").y_range(0.0, 1.0).categories(1..=summary.folds.len());
    summary.scores.iter().take(4).enumerate().fold(chart, |chart, (series, scores)| {
        let bars = scores.folds.iter().enumerate().filter_map(|(fold, score)| Some((fold as f64, (*score)?)));
        chart.bars(&scores.name, bars, Colour::series(series))
    })
}

fn chart_cumulative_importance(evaluation: &Evaluation) -> Chart {
    let cumulative_importances =
        evaluation.importances.iter().scan((0.0, 0.0), |(feature_count, total), (_, importance)| {
            (*feature_count, *total) = (*feature_count + 1.0, *total + importance);
            Some((*feature_count, *total))
        });
    Chart::new("Cumulative importance").x("features kept").y("fraction of importance").y_range(0.0, 1.0).line(
        "",
        cumulative_importances,
        Colour::BLUE,
    )
}
