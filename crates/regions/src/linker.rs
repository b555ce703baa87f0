use crate::contacts::for_each_contact;
use crate::union_find::UnionFind;
use crate::{Region, Regions, Run};
use serde::{Deserialize, Serialize};

/// The accumulated measurements of an object that spans slices.
pub trait Merge {
    /// Merges another component of the same object.
    fn merge(&mut self, other: Self);
}

/// Joins the regions of successive slices into 3D objects, holding only the last slice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linker<T> {
    max_offset: u32,
    /// The last slice's runs, and the index in `active` of each one's object.
    runs: Vec<Run>,
    owners: Vec<u32>,
    active: Vec<T>,
}

impl<T: Merge> Linker<T> {
    /// Links pixels of neighbouring slices that are at most `max_offset` rows and columns apart.
    /// With four-connected regions, 0 gives 6-connectivity; with eight-connected ones, 1 gives 26.
    pub fn new(max_offset: u8) -> Self {
        Self { max_offset: max_offset.into(), runs: Vec::new(), owners: Vec::new(), active: Vec::new() }
    }

    /// Adds the next slice, and returns the objects that ended in the slice before it.
    ///
    /// `measure(number, region, covered)` describes one region, of which `covered` pixels lie directly on
    /// regions of the last slice. Newer components are merged into older ones.
    pub fn push(&mut self, slice: &Regions, mut measure: impl FnMut(usize, Region, usize) -> T) -> Vec<T> {
        let (older, runs, labels) = (self.active.len(), slice.runs(), slice.labels());
        let mut sets = UnionFind::default();
        sets.reset(older + slice.len());
        let mut covered = vec![0; slice.len()];
        for down in -i64::from(self.max_offset)..=i64::from(self.max_offset) {
            for_each_contact(&self.runs, runs, down, self.max_offset, |i, j| {
                // A linker read from a damaged file may name an object that it does not have.
                if let Some(&owner) = self.owners.get(i).filter(|&&owner| (owner as usize) < older) {
                    sets.join(owner as usize, older + labels[j] as usize);
                }
                if down == 0 {
                    covered[labels[j] as usize] += self.runs[i].shared_columns(runs[j]);
                }
            });
        }
        let (count, numbers) = sets.number();

        let newer = slice.iter().enumerate().map(|(index, region)| measure(index, region, covered[index]));
        let mut objects: Vec<T> = Vec::with_capacity(count);
        for (component, &number) in self.active.drain(..).chain(newer).zip(numbers) {
            match objects.get_mut(number as usize) {
                Some(object) => object.merge(component),
                None => objects.push(component),
            }
        }

        let mut active_indices = vec![None; count];
        numbers[older..].iter().for_each(|&number| active_indices[number as usize] = Some(0));
        let mut ended = Vec::new();
        for (object, index) in objects.into_iter().zip(&mut active_indices) {
            if let Some(index) = index {
                *index = self.active.len() as u32;
                self.active.push(object);
            } else {
                ended.push(object);
            }
        }
        runs.clone_into(&mut self.runs);
        self.owners.clear();
        self.owners.extend(
            labels.iter().filter_map(|&label| active_indices[numbers[older + label as usize] as usize]),
        );
        ended
    }

    /// The objects that extend to the last slice.
    pub fn active_objects(&self) -> &[T] {
        &self.active
    }

    /// For each of the last slice's [runs](Regions::runs), the index of its object in [`active_objects`](Self::active_objects).
    pub fn owners(&self) -> &[u32] {
        &self.owners
    }

    /// Ends every active object, as after the last slice or before a gap.
    pub fn finish(&mut self) -> Vec<T> {
        self.runs.clear();
        self.owners.clear();
        std::mem::take(&mut self.active)
    }
}
