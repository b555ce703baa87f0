use crate::{Connectivity, Labeller, Regions, Run};

/// Background that one region encloses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hole {
    /// The number of the region around it.
    pub region: usize,
    /// Its pixels, in raster order. [`Region::new`](crate::Region::new) measures them.
    pub runs: Vec<Run>,
}

impl Regions {
    /// The runs of all pixels that are in no region, in raster order.
    pub fn gaps(&self) -> Vec<Run> {
        let (rows, width) = (self.dim().0 as u32, self.dim().1 as u32);
        let mut runs = self.runs().iter().peekable();
        let mut gaps = Vec::with_capacity(self.runs().len() + rows as usize);
        for row in 0..rows {
            let mut start = 0;
            while let Some(run) = runs.next_if(|run| run.row == row) {
                gaps.push(Run { row, start, end: run.start });
                start = run.end;
            }
            gaps.push(Run { row, start, end: width });
        }
        gaps.retain(|gap| gap.start < gap.end);
        gaps
    }

    /// Every component of background that does not touch the image's border.
    pub fn holes(&self) -> Vec<Hole> {
        // The background takes the dual connectivity, so that a diagonal wall encloses it.
        let mut labeller = Labeller::new(match self.connectivity {
            Connectivity::Four => Connectivity::Eight,
            Connectivity::Eight => Connectivity::Four,
        });
        let background = labeller.label_runs(self.dim(), self.gaps());
        let enclosed = background.iter().filter(|gap| !gap.touches_border(self.dim()));
        enclosed
            .filter_map(|gap| {
                let first = gap.runs().first()?;
                let region = self.at(first.row as usize - 1, first.start as usize)?;
                Some(Hole { region, runs: gap.runs().to_vec() })
            })
            .collect()
    }
}
