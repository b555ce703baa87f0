use meltwatch_regions::{Curves, Region, Run};
use ndarray::Array2;

const SPOT: [Run; 1] = [Run { row: 1, start: 2, end: 5 }];

/// Starts a curve in each frame of a video whose frame `n` has the value `100 - n` throughout.
fn follow(curves: &mut Curves, frames: std::ops::Range<u64>) -> Vec<(u64, Vec<f32>)> {
    let mut finished = Vec::new();
    for frame in frames {
        let image = Array2::from_elem((4, 20), 100 - frame as u8);
        assert_eq!(curves.push(frame, image.view(), [Region::new(&SPOT)]), 0);
        finished.extend(curves.finished().map(|curve| (curve.frame, curve.values.to_vec())));
    }
    finished
}

#[test]
fn a_curve_samples_every_step_from_its_own_frame() {
    let mut curves = Curves::params().length(3).step(2).build().unwrap();
    assert_eq!(follow(&mut curves, 0..6), [(0, vec![100.0, 98.0, 96.0]), (1, vec![99.0, 97.0, 95.0])]);
}

#[test]
fn no_curve_spans_a_gap() {
    let mut curves = Curves::params().length(3).build().unwrap();
    assert_eq!(follow(&mut curves, 0..2), []);
    curves.clear();
    assert_eq!(follow(&mut curves, 7..10), [(7, vec![93.0, 92.0, 91.0])]);
}

#[test]
fn regions_beyond_the_capacity_are_counted() {
    let mut curves = Curves::params().length(1).capacity(2, 100).build().unwrap();
    assert_eq!(curves.push(0, Array2::<u8>::ones((4, 20)).view(), [Region::new(&SPOT); 5]), 3);
    assert_eq!(curves.finished().count(), 2);
}
