use crate::contacts::for_each_contact;
use crate::scan::{find_runs, unpack_runs};
use crate::union_find::UnionFind;
use crate::{Foreground, Region, Run};
use meltwatch_core::Pixel;
use ndarray::ArrayView2;

/// Which neighbours of a pixel are in its region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connectivity {
    /// Those that share a side.
    Four,
    /// Those that share a side or a corner.
    Eight,
}

/// Finds connected regions, reusing its memory from image to image.
///
/// ```
/// use meltwatch_regions::{Connectivity, Labeller, Threshold};
///
/// let frame = ndarray::array![[9u8, 9, 0, 0], [0, 0, 0, 9]];
/// let mut labeller = Labeller::new(Connectivity::Eight);
/// let regions = labeller.label(frame.view(), &Threshold::above(5.0));
/// let centroids: Vec<_> = regions.iter().map(|region| region.centroid()).collect();
/// assert_eq!(centroids, [(0.5, 0.0), (3.0, 1.0)]);
/// ```
#[derive(Debug)]
pub struct Labeller {
    max_runs: usize,
    regions: Regions,
}

impl Labeller {
    /// A labeller whose memory grows as the images need.
    pub fn new(connectivity: Connectivity) -> Self {
        Self { max_runs: u32::MAX as usize, ..Self::with_capacity(connectivity, 0) }
    }

    /// A labeller that never allocates again. An image with over `max_runs` runs [overflows](Regions::overflowed).
    pub fn with_capacity(connectivity: Connectivity, max_runs: usize) -> Self {
        let regions = Regions {
            dim: (0, 0),
            connectivity,
            overflowed: false,
            runs: Vec::with_capacity(max_runs),
            sets: UnionFind::with_capacity(max_runs),
            grouped: Vec::with_capacity(max_runs),
            ends: Vec::with_capacity(max_runs),
            areas: Vec::with_capacity(max_runs),
        };
        Self { max_runs, regions }
    }

    /// The regions of `foreground` in `image`.
    pub fn label<P: Pixel>(&mut self, image: ArrayView2<P>, foreground: &dyn Foreground) -> &Regions {
        self.regions.runs.clear();
        let fits = find_runs(P::wrap_view(image), foreground, &mut self.regions.runs, self.max_runs);
        self.regions.connect(image.dim(), fits);
        &self.regions
    }

    /// The regions that `runs` form in an image of shape `dim`. The runs may come in any order and
    /// overlap; what lies outside the image is cut off.
    pub fn label_runs(&mut self, dim: (usize, usize), runs: impl IntoIterator<Item = Run>) -> &Regions {
        let mut inside = (runs.into_iter())
            .map(|run| Run { end: (run.end as usize).min(dim.1) as u32, ..run })
            .filter(|run| (run.row as usize) < dim.0 && run.start < run.end);
        let runs = &mut self.regions.runs;
        runs.clear();
        runs.extend(inside.by_ref().take(self.max_runs));
        runs.sort_unstable();
        runs.dedup_by(|next, kept| {
            let touches = next.row == kept.row && next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        self.regions.connect(dim, inside.next().is_none());
        &self.regions
    }

    /// The regions of a bit-packed mask of shape `dim`. `rows` lists, in ascending order, the rows that may
    /// have pixels, and `words` has `dim.1.div_ceil(64)` words for each of them. Bit 0 of a row's first word is
    /// column 0, and the bits beyond the last column must be 0.
    ///
    /// ```
    /// # use meltwatch_regions::{Connectivity, Labeller};
    /// let mut labeller = Labeller::new(Connectivity::Eight);
    /// let regions = labeller.label_bits((9, 8), &[2, 3, 7], &[0b0011, 0b0100, 0b0001]);
    /// assert_eq!(regions.iter().map(|region| region.area()).collect::<Vec<_>>(), [3, 1]);
    /// ```
    pub fn label_bits(&mut self, dim: (usize, usize), rows: &[u32], words: &[u64]) -> &Regions {
        self.regions.runs.clear();
        let fits = unpack_runs(rows, words, dim.1, &mut self.regions.runs, self.max_runs);
        self.regions.connect(dim, fits);
        &self.regions
    }

    /// The regions found last.
    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    /// The regions found last, to keep.
    pub fn into_regions(self) -> Regions {
        self.regions
    }
}

/// The regions of one image, numbered from 0 in the raster order of their first pixels.
#[derive(Clone, Debug)]
pub struct Regions {
    dim: (usize, usize),
    pub(crate) connectivity: Connectivity,
    overflowed: bool,
    runs: Vec<Run>,
    sets: UnionFind,
    /// The runs again, region by region, and where each region's runs end.
    grouped: Vec<Run>,
    ends: Vec<u32>,
    areas: Vec<usize>,
}

impl Regions {
    /// The image's (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        self.dim
    }

    /// Whether the image had more runs than the labeller can hold. It then lists no regions, and the
    /// image must count as not assessed.
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The number of regions.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no regions.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The region with this number.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Region<'_>> {
        (index < self.len()).then(|| self.region(index))
    }

    /// Every region, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Region<'_>> + Clone {
        (0..self.len()).map(|index| self.region(index))
    }

    /// Every run, in raster order.
    #[inline]
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// For each of [`runs`](Self::runs), the number of its region.
    #[inline]
    pub fn labels(&self) -> &[u32] {
        self.sets.numbers()
    }

    /// The number of the region that covers this pixel.
    pub fn at(&self, row: usize, column: usize) -> Option<usize> {
        let index = self.runs.partition_point(|run| (run.row as usize, run.end as usize) <= (row, column));
        let run = self.runs.get(index)?;
        (run.row as usize == row && run.start as usize <= column).then(|| self.labels()[index] as usize)
    }

    #[inline]
    fn region(&self, index: usize) -> Region<'_> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        Region::with_area(&self.grouped[start as usize..self.ends[index] as usize], self.areas[index])
    }

    fn connect(&mut self, dim: (usize, usize), fits: bool) {
        (self.dim, self.overflowed) = (dim, !fits);
        let Self { runs, sets, grouped, ends, areas, .. } = self;
        if !fits {
            runs.clear();
        }
        sets.reset(runs.len());
        let (runs, reach) = (&runs[..], u32::from(self.connectivity == Connectivity::Eight));
        for_each_contact(runs, runs, 1, reach, |above, below| sets.join(above, below));
        let (count, labels) = sets.number();

        // A counting sort: `ends` holds the sizes, then the starts, and advances to the ends.
        ends.clear();
        ends.resize(count, 0);
        areas.clear();
        areas.resize(count, 0);
        grouped.resize(runs.len(), Run::default());
        let (ends, grouped, areas) = (&mut ends[..], &mut grouped[..], &mut areas[..]);
        labels.iter().for_each(|&label| ends[label as usize] += 1);
        ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        for (&run, &label) in runs.iter().zip(labels) {
            grouped[ends[label as usize] as usize] = run;
            ends[label as usize] += 1;
            areas[label as usize] += run.length();
        }
    }
}
