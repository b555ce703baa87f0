use super::{pictures, read_zones};
use crate::output::OutputDirectory;
use meltwatch_core::{Error, Frames, Progress, Result};
use meltwatch_hotspots::{
    ClassifierScores, CurveSet, CurveSetParams, Method, Model, ModelParams, Voting, Zones,
};
use meltwatch_io::{
    HOTSPOT_MODEL, ReadOptions, Source, check_model_output, check_not_input, model_checksum, save_model,
};
use meltwatch_metrics::Counts;
use meltwatch_report::{ConfusionChart, HtmlTable, Page, format_count, row};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

/// The options of [`train`].
#[derive(Clone, Debug, Default)]
pub struct HotspotTrainOptions {
    /// The videos to learn from, all from one camera.
    pub videos: Vec<PathBuf>,
    /// The file to save the model as.
    pub model: PathBuf,
    /// The classifiers to fit.
    pub classifiers: Vec<Method>,
    /// How several of them decide.
    pub voting: Voting,
    /// A table of defect zones, which all but k-means need: see [`read_zones`].
    pub zones: Option<PathBuf>,
    /// Videos to score the model on, and not to learn from.
    pub test: Vec<PathBuf>,
    /// The frame rate, in place of the files'.
    pub fps: Option<f64>,
    /// The samples in a curve; 10 by default.
    pub length: Option<usize>,
    /// The grey value above which a pixel is bright; estimated from the video by default.
    pub threshold: Option<f32>,
    /// Whether the SVM gets only the paper's summary of each curve.
    pub paper: bool,
    /// The seed of everything random.
    pub seed: u64,
    /// The directory for a report.
    pub output_directory: Option<PathBuf>,
    /// What the files do not state.
    pub read: ReadOptions,
}

/// What [`train`] made.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HotspotTrainSummary {
    /// The model, in words.
    pub model: String,
    /// The checksum of its file.
    pub checksum: String,
    /// The curves that scores learnt from.
    pub curves: usize,
    /// The number in a defect zone, if there are zones.
    pub hot_curves: Option<usize>,
    /// Whether the scores are from test videos. Those from the training videos are optimistic.
    pub held_out: bool,
    /// The scores against the zones, if there are zones.
    pub scores: Vec<ClassifierScores>,
}

/// Fits the paper's classifiers to the brightness curves of some videos, and saves the model.
pub fn train(options: &HotspotTrainOptions, progress: &Progress) -> Result<HotspotTrainSummary> {
    check_model_output(&options.model, HOTSPOT_MODEL)?;
    let paths: Vec<_> = options.videos.iter().chain(&options.test).collect();
    let open = |&path: &&PathBuf| {
        let mut source = meltwatch_io::open(path, &options.read)?;
        source.resolve_fps(options.fps).map_err(|error| error.in_file(path))?;
        Ok(source)
    };
    let sources = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
    let videos: Vec<_> =
        paths.iter().zip(&sources).map(|(&path, source)| (path, source as &dyn Frames)).collect();
    let zones = match &options.zones {
        Some(path) => read_zones(path, &videos)?,
        None if options.test.is_empty() && options.classifiers == [Method::KMeans] => {
            vec![Zones::default(); paths.len()]
        }
        None => {
            return Err(Error::ambiguous_input(
                "only k-means is fitted without labels: set `zones`",
                "zones",
            ));
        }
    };
    let inputs: Vec<_> = sources.iter().flat_map(Source::files).chain(&options.zones).collect();
    check_not_input(&options.model, &inputs)?;
    let create_output = |path| {
        OutputDirectory::create(path, "hotspots-train", inputs.iter().copied().chain([&options.model]))
    };
    let output = options.output_directory.as_deref().map(create_output).transpose()?;

    let collect = |indices: std::ops::Range<usize>| {
        let mut curves = curve_params(options).progress(progress).build()?;
        for index in indices {
            let label = |frame, x, y| zones[index].label(frame, x, y);
            curves.add_video(&sources[index], label).map_err(|error| error.in_file(paths[index]))?;
        }
        Ok::<_, Error>(curves)
    };
    let curves = collect(0..options.videos.len())?;
    let test = (!options.test.is_empty()).then(|| collect(options.videos.len()..paths.len())).transpose()?;
    let params = if options.paper { ModelParams::paper() } else { Model::params() };
    let model = params
        .methods(&options.classifiers)
        .voting(options.voting)
        .seed(options.seed)
        .progress(progress)
        .fit(&curves)?;
    let scored = test.as_ref().unwrap_or(&curves);
    let scores = if options.zones.is_some() { model.scores(scored)? } else { Vec::new() };
    save_model(&options.model, HOTSPOT_MODEL, &model)?;

    let summary = HotspotTrainSummary {
        model: model.to_string(),
        checksum: model_checksum(&options.model)?,
        curves: curves.len(),
        hot_curves: options.zones.as_ref().map(|_| curves.hot().iter().filter(|&&is_hot| is_hot).count()),
        held_out: test.is_some(),
        scores,
    };
    if let Some(output) = output {
        output.finish(&summary, &create_page(options, &summary, scored, &model)?)?;
    }
    Ok(summary)
}

fn curve_params(options: &HotspotTrainOptions) -> CurveSetParams {
    let params = options.fps.into_iter().fold(CurveSet::params(), CurveSetParams::fps);
    let params = options.length.into_iter().fold(params, CurveSetParams::length);
    options.threshold.into_iter().fold(params, CurveSetParams::threshold)
}

fn create_page(
    options: &HotspotTrainOptions,
    summary: &HotspotTrainSummary,
    curves: &CurveSet,
    model: &Model,
) -> Result<Page> {
    let mut page = Page::new("Hot-spot model", options.model.display());
    page.verdict(None, summary.headline()).section("Model");
    summary.model.lines().for_each(|line| _ = page.text(line.trim()));
    page.add(pictures::draw_classified_curves(curves, model)?.wide());
    if !summary.held_out {
        page.not_assessed("How the model does on other videos: no test video was given");
    }
    if !summary.scores.is_empty() {
        let mut table = HtmlTable::new(["classifier", "error rate", "precision", "recall"]);
        summary.scores.iter().for_each(|scores| {
            _ = table.row(row![&scores.classifier, scores.error_rate, scores.precision, scores.recall])
        });
        page.section(summary.scores_heading()).add(table).grid(summary.scores.iter().map(|scores| {
            let Counts { true_negatives, false_positives, false_negatives, true_positives } = scores.counts;
            let counts =
                ndarray::array![[true_negatives, false_positives], [false_negatives, true_positives]];
            ConfusionChart::new(
                &scores.classifier,
                ["normal", "hot"],
                counts.mapv(|count| count as f64).view(),
            )
        }));
    }
    let names =
        |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
    page.setting("videos", names(&options.videos))
        .setting("test videos", summary.held_out.then(|| names(&options.test)));
    page.setting("zones", options.zones.as_ref().map(|path| path.display().to_string()));
    page.setting("paper's SVM inputs", options.paper).setting("seed", options.seed);
    page.model(options.model.display(), &summary.checksum);
    Ok(page)
}

impl HotspotTrainSummary {
    fn headline(&self) -> String {
        let hot = self.hot_curves.map_or(String::new(), |hot| format!(", {hot} of them in a defect zone"));
        format!("Learnt from {}{hot}", format_count(self.curves, "curve"))
    }

    fn scores_heading(&self) -> &'static str {
        if self.held_out { "Scores on the test videos" } else { "Scores on the training videos" }
    }
}

impl fmt::Display for HotspotTrainSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.headline(), self.model)?;
        if !self.scores.is_empty() {
            writeln!(f, "{}", self.scores_heading())?;
        }
        for ClassifierScores { classifier, error_rate, precision, recall, .. } in &self.scores {
            let [error, precision, recall] = [error_rate, precision, recall]
                .map(|score| score.map_or("-".into(), |score| format!("{score:.3}")));
            writeln!(f, "  {classifier:<8} error rate {error}, precision {precision}, recall {recall}")?;
        }
        Ok(())
    }
}
