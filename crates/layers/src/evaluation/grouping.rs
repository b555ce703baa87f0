//! Which layers, or which parts of them, each fold trains and tests on.

use crate::parts::Parts;
use crate::segmenter::{LabelledLayer, LabelledLayers, UNLABELLED};
use meltwatch_core::{Error, Progress, Result, check, with_pixels};
use meltwatch_metrics::TrainTestSplit;
use meltwatch_regions::{Connectivity, Labeller, Region, Threshold};
use ndarray::{Array2, azip};
use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

/// The unit that is never divided between training and testing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    /// Each fold holds out one run of consecutive layers, and a single split holds out the last.
    /// Neighbouring layers share their anomalies, so this is safe whether or not the layers are one build's.
    #[default]
    Block,
    /// Layers are held out at random, which suits unrelated images.
    Image,
    /// Parts are held out, through all layers. Parts that ever overlap from above count as one.
    Part,
    /// Layers with the same name, such as their build's, stay together. There is one name for each layer.
    Named(Vec<String>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SplitScheme {
    Folds(Option<usize>),
    HoldOut(f64),
}

impl Default for SplitScheme {
    fn default() -> Self {
        Self::Folds(None)
    }
}

impl SplitScheme {
    fn split<G: Ord>(self, groups: &[G], group_noun: &str, seed: u64) -> Result<Vec<TrainTestSplit>> {
        let folds = self.folds(groups.iter().collect::<BTreeSet<_>>().len(), group_noun)?;
        match self {
            Self::Folds(_) => TrainTestSplit::folds(groups, folds, seed),
            Self::HoldOut(fraction) => Ok(vec![TrainTestSplit::hold_out(groups, fraction, seed)?]),
        }
    }

    /// The number of folds, if there are enough groups for them.
    fn folds(self, groups: usize, group_noun: &str) -> Result<usize> {
        if groups < 2 {
            return Err(Error::input(format!("a split requires at least 2 {group_noun}, got {groups}")));
        }
        match self {
            Self::Folds(None) => Ok(groups.min(5)),
            Self::Folds(Some(folds)) => {
                let expected = format_args!("in 2..={groups}, the number of {group_noun}");
                check::ensure((2..=groups).contains(&folds), "folds", folds, expected).map(|()| folds)
            }
            Self::HoldOut(fraction) => check::ensure(
                fraction > 0.0 && fraction < 1.0,
                "hold_out",
                fraction,
                "greater than 0 and less than 1",
            )
            .map(|()| 1),
        }
    }

    fn blocks(self, layers: usize) -> Result<Vec<TrainTestSplit>> {
        let folds = self.folds(layers, "layers")?;
        let block = |fold: usize| match self {
            Self::Folds(_) => fold * layers / folds..(fold + 1) * layers / folds,
            Self::HoldOut(fraction) => {
                layers - ((fraction * layers as f64).round() as usize).clamp(1, layers - 1)..layers
            }
        };
        let split = |block: std::ops::Range<usize>| {
            let (test, train) = (0..layers).partition(|index| block.contains(index));
            TrainTestSplit { train, test }
        };
        Ok((0..folds).map(block).map(split).collect())
    }
}

impl Grouping {
    /// Each fold's training and test partition.
    pub(super) fn split<'a>(
        &self,
        layers: &'a dyn LabelledLayers,
        scheme: SplitScheme,
        seed: u64,
        progress: &Progress,
    ) -> Result<Vec<(Partition<'a>, Partition<'a>)>> {
        let all: Vec<usize> = (0..layers.len()).collect();
        let mut nearest = None;
        let splits = match self {
            Self::Block => scheme.blocks(layers.len())?,
            Self::Image => scheme.split(&all, "images", seed)?,
            Self::Named(names) => {
                if names.len() != layers.len() {
                    let (actual, expected) = (names.len(), layers.len());
                    return Err(Error::shape_mismatch(format!(
                        "`grouping` has {actual} names for {expected} layers"
                    )));
                }
                scheme.split(names, "groups of images", seed)?
            }
            Self::Part => {
                let (map, parts) = map_nearest_parts(layers, progress)?;
                nearest = Some(Arc::new(map));
                scheme.split(&(0..parts).collect::<Vec<_>>(), "separate parts", seed)?
            }
        };
        let partition = |members: Vec<usize>| match &nearest {
            None => Partition { layers, indices: members, parts: None },
            Some(nearest) => {
                let mut is_included = vec![false; members.last().map_or(0, |last| last + 1)];
                members.into_iter().for_each(|part| is_included[part] = true);
                Partition { layers, indices: all.clone(), parts: Some((Arc::clone(nearest), is_included)) }
            }
        };
        Ok(splits
            .into_iter()
            .map(|TrainTestSplit { train, test }| (partition(train), partition(test)))
            .collect())
    }
}

/// The training or test partition of a split: some layers, or all layers with the labels of only some parts.
pub(super) struct Partition<'a> {
    layers: &'a dyn LabelledLayers,
    pub indices: Vec<usize>,
    /// Each pixel's nearest part, and whether each part is in this partition.
    parts: Option<(Arc<Array2<u32>>, Vec<bool>)>,
}

impl LabelledLayers for Partition<'_> {
    fn len(&self) -> usize {
        self.indices.len()
    }

    fn read(&self, position: usize) -> Result<Cow<'_, LabelledLayer>> {
        let mut layer = self.layers.read(self.indices[position])?;
        if let Some((nearest, is_included)) = &self.parts {
            ensure_plate_size(layer.labels.dim(), nearest.dim())
                .map_err(|error| error.with_context(self.name(position)))?;
            azip!((label in &mut layer.to_mut().labels, &part in &**nearest) {
                if is_included.get(part as usize) != Some(&true) {
                    *label = UNLABELLED;
                }
            });
        }
        Ok(layer)
    }

    fn name(&self, position: usize) -> String {
        self.layers.name(self.indices[position])
    }
}

/// The index of the part nearest to each pixel, seen from above through all layers, and the number of
/// parts. Bed pixels are assigned too, so that a false alarm or a label beside a part is scored.
fn map_nearest_parts(layers: &dyn LabelledLayers, progress: &Progress) -> Result<(Array2<u32>, usize)> {
    const NONE: u32 = u32::MAX;
    let mut covered = Array2::<u8>::zeros((0, 0));
    for index in 0..layers.len() {
        progress.report("finding parts", index, layers.len())?;
        let layer = layers.read(index)?;
        let Some(image) = layer.channels.first() else { continue };
        if covered.is_empty() {
            covered = Array2::zeros(image.dim());
        }
        ensure_plate_size(image.dim(), covered.dim())
            .map_err(|error| error.with_context(layers.name(index)))?;
        for part in with_pixels!(image, |pixels| Parts::detect(pixels.view())).parts() {
            Region::new(&part.filled()).fill_mask(covered.view_mut(), 1);
        }
    }

    let mut nearest = Array2::from_elem(covered.dim(), NONE);
    let mut parts = 0;
    for footprint in Labeller::new(Connectivity::Eight).label(covered.view(), &Threshold::above(0.0)).iter() {
        footprint.fill_mask(nearest.view_mut(), parts);
        parts += 1;
    }
    let mut queue: VecDeque<_> =
        nearest.indexed_iter().filter(|pixel| *pixel.1 != NONE).map(|pixel| pixel.0).collect();
    while let Some((y, x)) = queue.pop_front() {
        for next in [(y.wrapping_sub(1), x), (y + 1, x), (y, x.wrapping_sub(1)), (y, x + 1)] {
            if nearest.get(next) == Some(&NONE) {
                nearest[next] = nearest[(y, x)];
                queue.push_back(next);
            }
        }
    }
    Ok((nearest, parts as usize))
}

fn ensure_plate_size(actual: (usize, usize), expected: (usize, usize)) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(Error::shape_mismatch(format!(
        "grouping by part requires layers of one size, but this is {} x {} and the first is {} x {}",
        actual.1, actual.0, expected.1, expected.0
    )))
}
