use crate::{lit, seeded};
use meltwatch_regions::{Connectivity, Linker, Merge};
use ndarray::{Array3, Axis, s};
use proptest::prelude::*;

/// Voxels, and how many of them lie on a voxel of the slice before.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Count(usize, usize);

impl Merge for Count {
    fn merge(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1);
    }
}

fn flood_fill(volume: &Array3<u8>, corners: bool) -> Vec<Count> {
    let mut left = volume.clone();
    let mut objects = Vec::new();
    while let Some((seed, _)) = left.indexed_iter().find(|&(_, &value)| value > 0) {
        let (mut count, mut stack) = (Count(0, 0), vec![seed]);
        while let Some((z, y, x)) = stack.pop() {
            if left.get_mut((z, y, x)).is_some_and(|value| std::mem::take(value) > 0) {
                count.merge(Count(1, usize::from(z > 0 && volume[[z - 1, y, x]] > 0)));
                let steps = ndarray::indices((3, 3, 3)).into_iter();
                let steps =
                    steps.filter(|(k, j, i)| corners || k.abs_diff(1) + j.abs_diff(1) + i.abs_diff(1) == 1);
                stack.extend(steps.map(|(k, j, i)| {
                    ((z + k).wrapping_sub(1), (y + j).wrapping_sub(1), (x + i).wrapping_sub(1))
                }));
            }
        }
        objects.push(count);
    }
    objects.sort();
    objects
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn objects_equal_a_flood_fill(noise in prop::collection::vec(0..10u8, 6 * 7 * 8), fill in 1..6u8) {
        let mut volume = Array3::from_shape_vec((6, 7, 8), noise).unwrap().mapv(|value| u8::from(value < fill));
        volume.slice_mut(s![.., 3, ..]).fill(0);
        for (connectivity, reach) in [(Connectivity::Four, 0), (Connectivity::Eight, 1)] {
            let mut linker = Linker::new(reach);
            let mut objects = Vec::new();
            for slice in volume.axis_iter(Axis(0)) {
                let regions = lit(slice, connectivity);
                objects.extend(linker.push(&regions, |_, region, covered| Count(region.area(), covered)));
                prop_assert_eq!(linker.owners().len(), regions.runs().len());
            }
            objects.extend(linker.finish());
            objects.sort();
            prop_assert_eq!(objects, flood_fill(&volume, reach == 1));
        }
    }
}
