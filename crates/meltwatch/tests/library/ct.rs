//! Pores and registration on real scans.

use crate::support::*;
use meltwatch::Spacing;
use meltwatch::ct::Pores;
use meltwatch::registration::*;

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn x_ray_and_neutron_pair_follows_a_known_transform() {
    let volumes = ["ct/concrete-xray.tif", "ct/concrete-neutron.tif"].map(read_real_stack::<f32>);
    let [x_ray, neutron] = volumes;
    let (moving, fixed) =
        (Volume::<Ct>::new(x_ray, Spacing::cube(1.0)), Volume::<Ot>::new(neutron, Spacing::cube(1.0)));
    let (moving, fixed) = (moving.unwrap(), fixed.unwrap());
    let fit = |moving: &Volume<Ct>| {
        *Fit::params().values(moving, &fixed, &MutualInformation).unwrap().transform().unwrap()
    };
    let baseline = fit(&moving);
    assert!((baseline.decompose().turn_degrees - 19.0).abs() < 3.0, "{:?}", baseline.decompose());

    let rotation = Affine::<Ct, Ct>::from_axis_angle([49.5; 3], [0.05, -0.03, 1.0], 125.0).unwrap();
    let applied = rotation.then(&Affine::<Ct, Ct>::from_translation([2.3, -1.6, 1.2]));
    let moved = moving.resample(moving.grid(), &applied.inverse(), Interpolation::Linear).unwrap();
    let recovered = applied.then(&fit(&moved));
    for corner in 0..8 {
        let point = Point::new([1, 2, 4].map(|bit| if corner & bit == 0 { 25.0 } else { 75.0 }));
        let error = recovered.apply(point).distance(baseline.apply(point));
        println!("{error:.3} voxel");
        assert!(error <= 0.3, "{error}");
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn cobalt_chrome_slice_has_its_known_porosity() {
    let slice = read_real_stack::<u16>("ct/cocr-slice.tif");
    let pores = Pores::params().spacing(Spacing::cube(0.0025)).find(&slice).unwrap();
    let porosity = pores.total().porosity().unwrap();
    assert!((porosity - 0.117).abs() < 0.005, "{porosity}");
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn cement_has_the_pores_that_scipy_finds() {
    let scan = read_real_stack::<u8>("ct/cement.tif");
    // By `ndimage.label(scan <= 60)`: the number of pores, the sum of their sizes, and that of the squares.
    for (connectivity, expected) in [(26, [1594, 214_416, 418_909_368]), (6, [1853, 214_416, 371_414_398])] {
        let params = Pores::params().spacing(Spacing::cube(0.01)).threshold(60.0).connectivity(connectivity);
        let pores = params.find(&scan).unwrap();
        assert_eq!(
            [0, 1, 2].map(|power| pores.as_slice().iter().map(|pore| pore.voxels.pow(power)).sum::<u64>()),
            expected
        );
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn cobalt_chrome_with_grey_padding_has_its_visible_pores() {
    let scan = read_real_stack::<u8>("ct/cocr-grey-padding");
    let porosity =
        Pores::params().spacing(Spacing::cube(0.0025)).find(&scan).unwrap().statistics().porosity.unwrap();
    // The published masks of the larger pores give about 0.45%.
    assert!((0.003..0.007).contains(&porosity), "{porosity}");
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn mostly_void_cobalt_chrome_has_open_porosity() {
    let scan = read_real_stack::<u8>("ct/cocr-open-porosity");
    let scan = Pores::params().spacing(Spacing::cube(0.0025)).find(&scan).unwrap().statistics();
    // By NumPy, 64% to 70% of the field of view is below 116 in these slices. The complete sample is 73% void.
    assert!((0.64..0.70).contains(&scan.open_porosity.unwrap()), "{scan:?}");
}
