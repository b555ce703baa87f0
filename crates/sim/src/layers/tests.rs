use super::*;
use ndarray::Array2;

fn fraction<T: Default + PartialEq>(values: &Array2<T>) -> f64 {
    values.iter().filter(|&value| *value != T::default()).count() as f64 / values.len() as f64
}

#[test]
fn crops_have_the_fill_and_anomalous_fraction_requested() {
    let crops = Build::params().samples(40).unwrap();
    let anomalous = crops.iter().map(|crop| fraction(&crop.truth)).sum::<f64>() / 40.0;
    assert!((0.006..0.008).contains(&anomalous), "{anomalous}");
    assert!(crops.iter().all(|crop| (fraction(&crop.parts) - 0.4).abs() < 0.01));
    assert_eq!(fraction(&Build::params().fill(1.0).build().unwrap().layer(0).parts), 1.0);
}

#[test]
fn a_patch_is_in_its_own_layers_and_a_seed_repeats() {
    let params = Build::params().layers(12).missed_patches(2).seed(3);
    let build = params.build().unwrap();
    let layers: Vec<_> = (0..12).map(|index| build.layer(index)).collect();
    assert_eq!(build.patches().iter().filter(|patch| patch.kind == PatchKind::Missed).count(), 2);
    for patch in build.patches() {
        let centre = (patch.y.round() as usize, patch.x.round() as usize);
        assert!(layers[patch.layers.clone()].iter().all(|layer| layer.truth[centre] == patch.kind as u8));
        assert!(layers.get(patch.layers.end).is_none_or(|next| next.truth[centre] == 0));
    }
    assert_eq!(params.build().unwrap().layer(7).image, layers[7].image);
}

#[test]
fn injection_scales_the_layer_by_the_contrast_where_allowed() {
    let layer = Array2::from_elem((90, 120), 1000u16);
    let allowed = Array2::from_shape_fn(layer.dim(), |(_, column)| column >= 60);
    let params = Injection::params().patch_width(8.0, 8.0).patch_contrast(0.25, 0.25).hot_fraction(0.0);
    let injected = params.clone().patches(3).inject(layer.view(), allowed.view()).unwrap();
    assert!(injected.patches.iter().all(|patch| injected.image[(patch.y as usize, patch.x as usize)] == 750));
    assert!(injected.truth.indexed_iter().all(|(at, &kind)| kind == 0 || allowed[at]));
    let crowded = params.patches(500).inject(layer.view(), allowed.view()).unwrap_err();
    assert!(crowded.to_string().contains("of 500 patches"));
}
