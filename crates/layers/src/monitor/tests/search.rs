use super::*;
use meltwatch_sim::layers::{Build, BuildParams};

#[test]
fn single_images_give_their_patches_and_nothing_else() {
    let params = Build::params().patch_width(6.0, 14.0).patch_contrast(0.25, 0.5);
    let inspector = Inspector::params().build().unwrap();
    // The pixels that are planted and flagged, planted, and flagged.
    let count_pixels = |params: BuildParams| {
        let layers = params.samples(8).unwrap().into_iter();
        let pairs = layers.flat_map(|layer| {
            layer.truth.into_iter().zip(inspector.inspect(layer.image.view()).unwrap().mask)
        });
        pairs.fold([0.0; 3], |[both, planted, flagged], (truth, class)| {
            [
                both + f64::from(truth > 0 && class > 0),
                planted + f64::from(truth > 0),
                flagged + f64::from(class > 0),
            ]
        })
    };
    for params in
        [params.clone(), params.clone().bed(0.2).noise(0.06), params.clone().stripes(0.16).fill(1.0)]
    {
        let [both, planted, flagged] = count_pixels(params.clone());
        assert!(
            2.0 * both / (planted + flagged) > 0.8,
            "{both} of {planted}, with {flagged} flagged: {params:?}"
        );
        assert_eq!(count_pixels(params.anomalous(0.0))[2], 0.0);
    }
}

#[test]
fn mask_is_invariant_to_gain_and_offset() {
    let layer = Build::params().build().unwrap().layer(0).image.mapv(f32::from);
    let inspect =
        |layer: Array2<f32>| Inspector::params().build().unwrap().inspect(layer.view()).unwrap().mask;
    let expected = inspect(layer.clone());
    assert!(expected.iter().any(|&class| class > 0));
    assert_eq!((inspect(&layer / 4096.0), inspect(&layer + 512.0)), (expected.clone(), expected));
}

#[test]
fn lasting_or_recurring_flaw_never_becomes_its_own_reference() {
    let (_, results) = run_build(90, |number| {
        let heat =
            scale_patch(create_plate(), 30..40, 30..40, if (10..=80).contains(&number) { 0.7 } else { 1.0 });
        scale_patch(heat, 30..40, 110..120, if number % 2 == 0 { 1.35 } else { 1.0 })
    });
    let (cold, hot): (Vec<_>, Vec<_>) =
        list_indications(&results).into_iter().partition(|row| row.0 == "cold");
    assert_eq!((cold, hot.len()), (vec![("cold", 10, 80)], 45));
    assert!(results.indications[0].persistent);
    assert_eq!(list_part_verdicts(&results), [Verdict::Anomalous, Verdict::Anomalous, Verdict::Normal]);
}

#[test]
fn slowly_growing_flaw_is_reported_once() {
    let (_, results) =
        run_build(100, |number| scale_patch(create_plate(), 30..42, 30..42, 1.0 + 0.004 * number as f32));
    let [indication] = &results.indications[..] else { panic!("{:?}", list_indications(&results)) };
    assert!(indication.persistent && indication.class_name == "hot" && indication.last_layer == 100);
}

#[test]
fn wide_zone_is_flagged_whole() {
    let (reports, _) = run_build(6, |number| {
        scale_patch(create_plate(), 20..50, 20..50, if number == 6 { 0.7 } else { 1.0 })
    });
    let mask = reports[5].mask();
    assert!(mask.slice(s![22..48, 22..48]).iter().all(|&class| class == 2));
    assert!(mask.iter().filter(|&&class| class > 0).count() < 34 * 34);
}

#[test]
fn contours_and_downskin_are_expected_but_one_hot_corner_is_not() {
    let create_heat = |number: u64, corner_gain: f32| {
        let mut heat = create_plate() * 1.25;
        [14, 94, 174].into_iter().for_each(|left| heat.slice_mut(s![14..66, left..left + 52]).fill(1.0));
        // The upper half of the middle part is an overhang from layer 10.
        let overhang = if number < 10 {
            0.0
        } else if number < 13 {
            1.3
        } else {
            1.0
        };
        scale_patch(scale_patch(heat, 0..36, 80..160, overhang), 10..22, 170..182, corner_gain)
    };
    assert_eq!(list_indications(&run_build(30, |number| create_heat(number, 1.0)).1), []);
    assert_eq!(list_indications(&run_build(30, |number| create_heat(number, 1.6)).1), [("hot", 1, 30)]);
}

#[test]
fn streak_across_parts_is_one_indication() {
    let (_, results) = run_build(8, |number| {
        scale_patch(create_plate(), 40..46, 0..240, if number == 6 { 0.65 } else { 1.0 })
    });
    assert_eq!(list_indications(&results), [("cold", 6, 6)]);
    assert_eq!((results.indications[0].other_parts.len(), results.affected_part_count), (2, 3));
}
