use crate::step::{MAX_MARGIN, Op, Step, import};
use crate::{Feature, FeatureExtractor, Normalisation, Tile};
use meltwatch_core::{Error, Pixel, Result, check};
use ndarray::{Array3, ArrayView2, s};
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

const MAX_STEPS: usize = 4096;
const MAX_GLOBAL_STEPS: usize = 64;
const MAX_FEATURES: usize = 1024;
/// The maximum number of values that one thread may hold for one tile.
const MAX_TILE_VALUES: usize = 1 << 26;

/// The features that a classifier sees, in order, and the normalisation that they expect.
/// Work that several features have in common is done once.
///
/// ```
/// use meltwatch_features::{Bank, Feature, Normalisation};
/// let bank = Bank::new(Normalisation::None, [Feature::pixel().maximum(1)])?;
/// let features = bank.apply(ndarray::array![[1u8, 5, 2, 0]].view())?;
/// assert_eq!(features, ndarray::array![[[5.0, 5.0, 5.0, 2.0]]]);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BankData", into = "BankData")]
pub struct Bank {
    pub(crate) data: BankData,
    /// How far beyond a tile each step's values are needed.
    pub(crate) margins: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BankData {
    normalisation: Normalisation,
    pub steps: Vec<Step>,
    /// Each feature's name and last step.
    pub outputs: Vec<(String, usize)>,
}

impl BankData {
    fn empty(normalisation: Normalisation) -> Self {
        Self { normalisation, steps: Vec::new(), outputs: Vec::new() }
    }

    fn push(&mut self, name: String, steps: &[Step], output: usize) {
        self.outputs.push((name, import(&mut self.steps, steps, output)));
    }
}

impl Bank {
    /// A bank of these features.
    pub fn new(normalisation: Normalisation, features: impl IntoIterator<Item = Feature>) -> Result<Self> {
        let mut data = BankData::empty(normalisation);
        features.into_iter().for_each(|feature| data.push(feature.name, &feature.steps, feature.output));
        data.try_into()
    }

    /// This bank and one more feature.
    pub fn with(mut self, feature: Feature) -> Result<Self> {
        self.data.push(feature.name, &feature.steps, feature.output);
        self.data.try_into()
    }

    /// The features at these indices alone. Work that only the others need is dropped.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let mut data = BankData::empty(self.normalisation());
        for &index in indices {
            check::ensure_in_range("indices", index, 0..=self.feature_count() - 1)?;
            let (name, output) = &self.data.outputs[index];
            data.push(name.clone(), &self.data.steps, *output);
        }
        data.try_into()
    }

    /// A bank for one channel, repeated for each of `channels`.
    pub fn for_channels(&self, channels: usize) -> Result<Self> {
        if channels == self.channel_count() {
            return Ok(self.clone());
        }
        if self.channel_count() != 1 {
            let expected = self.channel_count();
            return Err(Error::shape_mismatch(format!("the bank reads {expected} channels, got {channels}")));
        }
        check::ensure_in_range("channels", channels, 1..=16)?;
        let mut data = BankData::empty(self.normalisation());
        let mut steps = self.data.steps.clone();
        for channel in 0..channels as u8 {
            steps.iter_mut().filter_map(|step| step.op.channel_mut()).for_each(|read| *read = channel);
            for (name, output) in &self.data.outputs {
                // A feature of the part's outline alone is the same in every channel.
                let step = import(&mut data.steps, &steps, *output);
                if data.outputs.iter().all(|existing| existing.1 != step) {
                    data.outputs.push((format!("{name} [channel {channel}]"), step));
                }
            }
        }
        data.try_into()
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        self.data.outputs.len()
    }

    /// The features' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.data.outputs.iter().map(|(name, _)| name.as_str())
    }

    /// The number of channels that an image needs.
    pub fn channel_count(&self) -> usize {
        let read = self.data.steps.iter().filter_map(|step| step.op.clone().channel_mut().copied());
        usize::from(read.max().unwrap_or(0)) + 1
    }

    /// How an image is scaled before it is filtered.
    pub fn normalisation(&self) -> Normalisation {
        self.data.normalisation
    }

    /// The name of the first filter that is not built in, which prevents serialisation.
    pub fn own_filter(&self) -> Option<String> {
        self.data.steps.iter().find_map(|step| match &step.op {
            Op::Custom(custom) => Some(custom.filter.name()),
            _ => None,
        })
    }

    /// Normalises a small image and returns all its features, as (feature, row, column).
    /// That takes 4 bytes for each pixel and feature: for a large image, go through a [`FeatureExtractor`].
    pub fn apply<P: Pixel>(&self, image: ArrayView2<P>) -> Result<Array3<f32>> {
        let extractor = FeatureExtractor::new(self, vec![self.normalisation().apply(image)?], None)?;
        let cube = Mutex::new(Array3::zeros((self.feature_count(), image.nrows(), image.ncols())));
        extractor.map_tiles(&Tile::cover(image.dim()), |tile, features| {
            let mut cube = cube.lock().expect("copying a tile does not panic");
            for index in 0..self.feature_count() {
                cube.slice_mut(s![index, tile.rows.clone(), tile.columns.clone()])
                    .assign(&features.get(index));
            }
            Ok(())
        })?;
        Ok(cube.into_inner().expect("copying a tile does not panic"))
    }
}

impl TryFrom<BankData> for Bank {
    type Error = Error;

    fn try_from(data: BankData) -> Result<Self> {
        let BankData { steps, outputs, .. } = &data;
        check::ensure_in_range("feature_count", outputs.len(), 1..=MAX_FEATURES)?;
        check::ensure_in_range("filter_count", steps.len(), 1..=MAX_STEPS)?;
        if outputs.iter().any(|&(_, step)| step >= steps.len()) {
            return Err(Error::corrupt_data("a feature refers to a filter index that is out of range"));
        }
        let mut margins = vec![0; steps.len()];
        for (index, Step { op, inputs }) in steps.iter().enumerate().rev() {
            op.validate()?;
            if inputs.len() != op.input_count() || inputs.iter().any(|&input| input >= index) {
                return Err(Error::corrupt_data(format!("filter {index} of the bank has invalid inputs")));
            }
            let radius = margins[index] + op.radius();
            check::ensure_in_range("total_radius", radius, 0..=MAX_MARGIN)?;
            inputs.iter().for_each(|&input| margins[input] = margins[input].max(radius));
        }
        let global_steps =
            steps.iter().filter(|step| matches!(step.op, Op::Canny { .. } | Op::Background { .. }));
        let global_count = global_steps.count();
        if global_count > MAX_GLOBAL_STEPS {
            return Err(Error::limit_exceeded(format!(
                "the bank has {global_count} Canny and background features; the maximum is {MAX_GLOBAL_STEPS}"
            )));
        }
        let values: usize = margins.iter().map(|margin| (Tile::SIDE + 2 * margin).pow(2)).sum();
        if values > MAX_TILE_VALUES {
            return Err(Error::limit_exceeded(format!(
                "the bank needs {values} values for a tile; the maximum is {MAX_TILE_VALUES}"
            )));
        }
        Ok(Self { data, margins })
    }
}

impl From<Bank> for BankData {
    fn from(bank: Bank) -> Self {
        bank.data
    }
}
