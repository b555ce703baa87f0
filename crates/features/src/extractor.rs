use crate::global::background::Background;
use crate::global::canny;
use crate::kernels::gabor::{self, Taps};
use crate::kernels::{pointwise, separable, stencil};
use crate::plane::Plane;
use crate::step::{Op, Step};
use crate::{Bank, Tile};
use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use meltwatch_core::filter::gaussian_weights;
use meltwatch_core::{Error, Result, simd_level};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use std::cell::Cell;

/// Computes the features of a bank for any tile of one image.
/// A pixel's features are the same, bit for bit, whichever tile it is in.
pub struct FeatureExtractor<'a> {
    bank: &'a Bank,
    channels: Vec<Array2<f32>>,
    part: Option<Array2<bool>>,
    /// One for each step of the bank.
    precomputed: Vec<Precomputed>,
}

/// What a step computes once for the image.
enum Precomputed {
    None,
    Weights(Vec<f32>),
    Taps(Taps),
    Edges(Array2<u8>),
    Background(Background),
}

/// The memory in which a tile is computed.
#[derive(Default)]
struct Workspace {
    planes: Vec<Plane>,
    line: Plane,
}

thread_local! {
    /// Kept from tile to tile and from image to image: mapping fresh pages costs more than filtering them.
    static WORKSPACE: Cell<Workspace> = Cell::default();
}

/// The features of one tile.
#[derive(Clone, Copy)]
pub struct TileFeatures<'a> {
    bank: &'a Bank,
    planes: &'a [Plane],
}

impl<'a> TileFeatures<'a> {
    /// One feature over the tile. Each row is contiguous.
    ///
    /// # Panics
    /// If the bank has no feature at `index`.
    pub fn get(&self, index: usize) -> ArrayView2<'a, f32> {
        self.planes[self.bank.data.outputs[index].1].view(0)
    }
}

impl<'a> FeatureExtractor<'a> {
    /// Takes channels that are [normalised](crate::Normalisation) already, and where the parts are,
    /// and makes the passes that need the full image.
    pub fn new(bank: &'a Bank, channels: Vec<Array2<f32>>, part: Option<Array2<bool>>) -> Result<Self> {
        if channels.len() < bank.channel_count() {
            let (actual, expected) = (channels.len(), bank.channel_count());
            return Err(Error::shape_mismatch(format!("the bank reads {expected} channel(s), got {actual}")));
        }
        let dim = channels[0].dim();
        if dim.0 == 0 || dim.1 == 0 {
            return Err(Error::input("the image is empty"));
        }
        if let Some(other) =
            channels.iter().map(Array2::dim).chain(part.as_ref().map(Array2::dim)).find(|&other| other != dim)
        {
            return Err(Error::shape_mismatch(format!(
                "a channel or the part mask has shape {other:?}, expected {dim:?}"
            )));
        }
        let channels: Vec<_> = channels.into_iter().map(row_major).collect();
        let part = part.map(row_major);
        let image = |channel: u8| channels[usize::from(channel)].view();
        let prepare = |step: &Step| match step.op {
            Op::Gaussian { sigma, radius } => Precomputed::Weights(gaussian_weights(sigma, radius)),
            Op::Gabor(kernel) => Precomputed::Taps(gabor::taps(kernel)),
            Op::Canny { channel, low, high } => Precomputed::Edges(canny::edges(image(channel), low, high)),
            Op::Background { channel, radius } => Precomputed::Background(Background::new(
                image(channel),
                part.as_ref().map(Array2::view),
                radius,
            )),
            _ => Precomputed::None,
        };
        let precomputed = bank.data.steps.iter().map(prepare).collect();
        Ok(Self { bank, channels, part, precomputed })
    }

    /// The image's (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        self.channels[0].dim()
    }

    /// Computes the tiles on the current rayon pool, hands each to `consume` while it is in the cache,
    /// and returns the results in order.
    pub fn map_tiles<T: Send>(
        &self,
        tiles: &[Tile],
        consume: impl Fn(&Tile, TileFeatures) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        tiles
            .par_iter()
            .with_max_len(1)
            .map(|tile| self.with_tile(tile, |features| consume(tile, features)))
            .collect()
    }

    /// Computes one tile on this thread and hands it to `consume`.
    pub fn with_tile<T>(&self, tile: &Tile, consume: impl FnOnce(TileFeatures) -> Result<T>) -> Result<T> {
        let mut workspace = WORKSPACE.take();
        self.compute(tile, &mut workspace)?;
        let result = consume(TileFeatures { bank: self.bank, planes: &workspace.planes });
        WORKSPACE.set(workspace);
        result
    }

    fn compute(&self, tile: &Tile, workspace: &mut Workspace) -> Result<()> {
        let (height, width) = self.dim();
        if tile.rows.is_empty()
            || tile.columns.is_empty()
            || tile.rows.end > height
            || tile.columns.end > width
        {
            return Err(Error::shape_mismatch(format!(
                "{tile:?} is empty or extends beyond an image of {width} x {height}"
            )));
        }
        let (steps, margins) = (&self.bank.data.steps, &self.bank.margins);
        if workspace.planes.len() < steps.len() {
            workspace.planes.resize_with(steps.len(), Plane::default);
        }
        workspace
            .planes
            .iter_mut()
            .zip(margins)
            .for_each(|(plane, &margin)| plane.reshape(tile.dim(), margin));
        let mut index = 0;
        while index < steps.len() {
            index += dispatch!(simd_level(), simd => compute_steps(simd, self, index, tile, workspace))?;
        }
        Ok(())
    }

    /// The Gabor kernels, from step `first` on without a break, that filter the same area of the same input.
    fn gabor_group(&self, first: usize) -> Vec<&Taps> {
        let (steps, margins) = (&self.bank.data.steps, &self.bank.margins);
        let is_same_input =
            |&index: &usize| steps[index].inputs == steps[first].inputs && margins[index] == margins[first];
        let taps = |index: usize| {
            if let Precomputed::Taps(taps) = &self.precomputed[index] { Some(taps) } else { None }
        };
        (first..steps.len()).take_while(is_same_input).map_while(taps).collect()
    }
}

/// Computes step `index`, and the steps that are grouped with it. Returns their number.
#[simd]
fn compute_steps<S: Simd>(
    simd: S,
    extractor: &FeatureExtractor,
    index: usize,
    tile: &Tile,
    workspace: &mut Workspace,
) -> Result<usize> {
    let Step { op, inputs } = &extractor.bank.data.steps[index];
    let (earlier, later) = workspace.planes.split_at_mut(index);
    let (out, line) = (&mut later[0], &mut workspace.line);
    let radius = out.margin + op.radius();
    let input = |which: usize| earlier[inputs[which]].window(radius);
    match (op, &extractor.precomputed[index]) {
        (_, Precomputed::Weights(weights)) => separable::blur(simd, input(0), weights, line, out),
        (_, Precomputed::Edges(marks)) => {
            out.load(marks.view(), tile, |mark| f32::from(u8::from(mark == canny::EDGE)))
        }
        (_, Precomputed::Background(background)) => background.load(tile, out),
        (_, Precomputed::Taps(_)) => {
            let group = extractor.gabor_group(index);
            gabor::apply(simd, input(0), &group, &mut later[..group.len()]);
            return Ok(group.len());
        }
        (Op::Channel(channel), _) => {
            out.load(extractor.channels[usize::from(*channel)].view(), tile, |value| value)
        }
        (Op::Part, _) => match &extractor.part {
            Some(part) => out.load(part.view(), tile, |inside| f32::from(u8::from(inside))),
            None => out.view_mut().fill(1.0),
        },
        (Op::Constant(value), _) => out.view_mut().fill(*value),
        (Op::Stencil(kind), _) => stencil::apply(simd, *kind, input(0), out),
        (Op::Minimum(radius), _) => separable::minimum(simd, input(0), *radius, line, out),
        (Op::Maximum(radius), _) => separable::maximum(simd, input(0), *radius, line, out),
        (Op::Magnitude, _) => pointwise::magnitude(simd, input(0), out),
        (Op::Arithmetic(kind), _) => pointwise::arithmetic(simd, *kind, input(0), input(1), out),
        (Op::Custom(custom), _) => {
            custom.filter.apply(earlier[inputs[0]].view(radius), out.view_mut())?;
            if let Some(value) = out.view_mut().iter().find(|value| !value.is_finite()) {
                return Err(Error::input(format!(
                    "the filter `{custom:?}` returned {value}, expected finite values"
                )));
            }
        }
        (
            Op::Gaussian { .. } | Op::Gabor(_) | Op::Canny { .. } | Op::Background { .. },
            Precomputed::None,
        ) => {
            unreachable!("Scene::new prepares these steps")
        }
    }
    Ok(1)
}

fn row_major<T: Clone>(image: Array2<T>) -> Array2<T> {
    if image.is_standard_layout() { image } else { image.as_standard_layout().into_owned() }
}
