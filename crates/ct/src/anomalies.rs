//! The anomalies in a build's masks, joined from layer to layer.

use meltwatch_core::{Error, Result, Spacing, check};
use meltwatch_regions::{Connectivity, Labeller, Linker, Merge, Region, Run, Threshold};
use meltwatch_registration::{Ot, Point};
use ndarray::{ArrayView2, ArrayView3};

/// The monitor's findings in one layer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LayerMask {
    /// The anomalous pixels.
    pub anomalous: Vec<Run>,
    /// The pixels that were not assessed.
    pub unassessed: Vec<Run>,
}

impl LayerMask {
    /// From an image in which any value but 0 is anomalous. Every pixel is assessed.
    pub fn from_dense(mask: ArrayView2<u8>) -> Self {
        let anomalous =
            Labeller::new(Connectivity::Eight).label(mask, &Threshold::above(0.0)).runs().to_vec();
        Self { anomalous, unassessed: Vec::new() }
    }
}

/// Anomalous pixels that touch, within a layer or from one to the next.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Anomaly {
    /// Its centre of volume.
    pub centre: Point<Ot>,
    /// Its volume in cubic millimetres.
    pub volume: f64,
    /// Its runs, each with the index of its layer.
    pub runs: Vec<(usize, Run)>,
}

impl Anomaly {
    pub(crate) fn cell_count(&self) -> usize {
        self.runs.iter().map(|(_, run)| run.length()).sum()
    }
}

/// A cell of the build, which may lie outside it: (column, row, layer).
pub(crate) type Cell = [i64; 3];

/// The anomalies of a build, and where it was assessed.
#[derive(Clone, Debug)]
pub struct Anomalies {
    dim: (usize, usize),
    pixel_size: f64,
    /// The heights of the layer boundaries, from the bottom of the first layer to the top of the last.
    faces: Vec<f64>,
    anomalies: Vec<Anomaly>,
    /// Each layer's runs in raster order, with the index of their anomaly.
    anomalous_runs: Vec<Vec<(Run, usize)>>,
    /// Each layer's unassessed runs; `None` if all of it is.
    unassessed: Vec<Option<Vec<Run>>>,
}

struct AnomalyRuns(Vec<(usize, Run)>);

impl Merge for AnomalyRuns {
    fn merge(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

impl Anomalies {
    /// From a stack of masks, in which any value but 0 is anomalous. All of it counts as assessed.
    pub fn of_masks(masks: ArrayView3<u8>, spacing: Spacing) -> Result<Self> {
        check::ensure(spacing.x == spacing.y, "spacing.y", spacing.y, "equal to spacing.x")?;
        let layers = masks.outer_iter().map(|mask| (spacing.z, Some(LayerMask::from_dense(mask))));
        Self::new((masks.dim().1, masks.dim().2), spacing.x, layers)
    }

    /// From each layer's thickness in millimetres and its mask, or `None` if it was not assessed. The layers
    /// have shape `dim` (rows, columns), and the middle of the first is at z = 0.
    pub fn new(
        dim: (usize, usize),
        pixel_size: f64,
        layers: impl IntoIterator<Item = (f64, Option<LayerMask>)>,
    ) -> Result<Self> {
        check::ensure_positive("pixel_size", pixel_size)?;
        let (mut faces, mut unassessed, mut completed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut labeller, mut linker) = (Labeller::new(Connectivity::Eight), Linker::new(1));
        for (index, (thickness, mask)) in layers.into_iter().enumerate() {
            check::ensure_positive("thickness", thickness)?;
            faces.extend((index == 0).then_some(-0.5 * thickness));
            faces.push(faces[index] + thickness);
            let (anomalous, unassessed_runs) = mask.map(|mask| (mask.anomalous, mask.unassessed)).unzip();
            unassessed.push(unassessed_runs.map(|runs| labeller.label_runs(dim, runs).runs().to_vec()));
            let regions = labeller.label_runs(dim, anomalous.unwrap_or_default());
            completed.extend(linker.push(regions, |_, region: Region, _| {
                AnomalyRuns(region.runs().iter().map(|&run| (index, run)).collect())
            }));
        }
        if faces.is_empty() {
            return Err(Error::input("`layers` is empty"));
        }
        completed.extend(linker.finish());
        let mut result = Self {
            dim,
            pixel_size,
            faces,
            anomalies: Vec::new(),
            anomalous_runs: vec![Vec::new(); unassessed.len()],
            unassessed,
        };
        result.anomalies =
            completed.into_iter().map(|AnomalyRuns(runs)| result.measure_anomaly(runs)).collect();
        result.anomalies.sort_by(|a, b| b.volume.total_cmp(&a.volume));
        for (index, anomaly) in result.anomalies.iter().enumerate() {
            anomaly.runs.iter().for_each(|&(layer, run)| result.anomalous_runs[layer].push((run, index)));
        }
        result.anomalous_runs.iter_mut().for_each(|runs| runs.sort_unstable());
        Ok(result)
    }

    fn measure_anomaly(&self, runs: Vec<(usize, Run)>) -> Anomaly {
        let (mut volume, mut moments) = (0.0, [0.0; 3]);
        for &(layer, run) in &runs {
            let weight =
                run.length() as f64 * self.pixel_size.powi(2) * (self.faces[layer + 1] - self.faces[layer]);
            let centre = self.point(0.5 * f64::from(run.start + run.end - 1), run.row.into(), layer).mm;
            volume += weight;
            moments = std::array::from_fn(|axis| moments[axis] + weight * centre[axis]);
        }
        Anomaly { centre: Point::new(moments.map(|moment| moment / volume)), volume, runs }
    }

    /// The anomalies, largest first.
    pub fn as_slice(&self) -> &[Anomaly] {
        &self.anomalies
    }

    /// The index of the layer that holds a point, if one does.
    pub fn layer_at(&self, point: Point<Ot>) -> Option<usize> {
        usize::try_from(self.locate(point)[2]).ok().filter(|&layer| layer < self.anomalous_runs.len())
    }

    /// Whether a point is in an anomalous pixel.
    pub fn contains(&self, point: Point<Ot>) -> bool {
        self.find_near([self.locate(point); 2], [0, 0]).next().is_some()
    }

    /// The centre of the pixel in column `x` and row `y` of a layer.
    pub(crate) fn point(&self, x: f64, y: f64, layer: usize) -> Point<Ot> {
        Point::new([
            x * self.pixel_size,
            y * self.pixel_size,
            0.5 * (self.faces[layer] + self.faces[layer + 1]),
        ])
    }

    /// The centres of an anomaly's cells.
    pub fn points<'a>(&'a self, anomaly: &'a Anomaly) -> impl Iterator<Item = Point<Ot>> + 'a {
        anomaly.runs.iter().flat_map(move |&(layer, run)| {
            run.columns().map(move |x| self.point(x as f64, run.row.into(), layer))
        })
    }

    pub(crate) fn pixel_size(&self) -> f64 {
        self.pixel_size
    }

    /// The cell that holds a point. Beyond the ends of the build, the nearest layer's thickness continues.
    pub(crate) fn locate(&self, point: Point<Ot>) -> Cell {
        let [x, y, z] = point.mm;
        let layer = self.faces.partition_point(|&face| face <= z).clamp(1, self.anomalous_runs.len()) - 1;
        let fraction = (z - self.faces[layer]) / (self.faces[layer + 1] - self.faces[layer]);
        [x / self.pixel_size + 0.5, y / self.pixel_size + 0.5, layer as f64 + fraction]
            .map(|index| i64::from(index.floor() as i32))
    }

    pub(crate) fn is_assessed(&self, [x, y, layer]: Cell) -> bool {
        let Some(Some(unassessed_runs)) =
            usize::try_from(layer).ok().and_then(|layer| self.unassessed.get(layer))
        else {
            return false;
        };
        let next = unassessed_runs.partition_point(|run| (i64::from(run.row), i64::from(run.end)) <= (y, x));
        (0..self.dim.1 as i64).contains(&x)
            && (0..self.dim.0 as i64).contains(&y)
            && unassessed_runs.get(next).is_none_or(|run| i64::from(run.row) > y || i64::from(run.start) > x)
    }

    /// The anomalies within `pixels` and `layers` of a box of cells, with repeats.
    pub(crate) fn find_near(
        &self,
        [min, max]: [Cell; 2],
        [pixels, layers]: [i64; 2],
    ) -> impl Iterator<Item = usize> {
        let [first, end] = [min[2] - layers, max[2] + layers + 1]
            .map(|layer| layer.clamp(0, self.anomalous_runs.len() as i64) as usize);
        self.anomalous_runs[first..end].iter().flat_map(move |runs| {
            let rows = runs[runs.partition_point(|(run, _)| i64::from(run.row) < min[1] - pixels)..].iter();
            let rows = rows.take_while(move |(run, _)| i64::from(run.row) <= max[1] + pixels);
            rows.filter(move |(run, _)| {
                i64::from(run.start) <= max[0] + pixels && i64::from(run.end) > min[0] - pixels
            })
            .map(|&(_, index)| index)
        })
    }
}
