use super::*;

/// Parses `stems`, and puts them in natural order as a directory listing does.
fn parse_sorted<'a>(stems: &[&'a str]) -> Vec<Name<'a>> {
    let mut stems = stems.to_vec();
    stems.sort_by(|a, b| alphanumeric_sort::compare_str(a, b));
    stems.into_iter().map(Name::parse).collect()
}

/// Asserts that the series is in the order of `stems`.
#[track_caller]
fn find_series(stems: &[&str]) -> Series {
    let names = parse_sorted(stems);
    let series = Series::find(&names).unwrap();
    assert_eq!(series.indices.iter().map(|&index| names[index].stem).collect::<Vec<_>>(), stems);
    assert_eq!(find_two_series(&names), None);
    series
}

#[test]
fn counter_is_distinguished_from_other_numbers() {
    assert_eq!(find_series(&["cam2_8_16bit", "cam2_9_16bit", "cam2_12_16bit"]).numbers, [8, 9, 12]);
    assert_eq!(find_series(&["120000_L1", "120041_L2", "120119_L3"]).numbers, [1, 2, 3]);
    assert_eq!(find_series(&["L1_z0.03", "L2_z0.06", "L4_z0.12"]).numbers, [1, 2, 4]);
    assert_eq!(find_series(&["f7_10ms", "f8_10ms"]).numbers, [7, 8]);
    assert_eq!(find_series(&["sample2.9", "sample2.10", "sample2.11"]).numbers, [9, 10, 11]);
    assert_eq!(find_series(&["20240101_000001", "20240101_000002", "20240101_000004"]).numbers, [1, 2, 4]);
    assert_eq!(find_series(&["20240101_120050_007", "20240101_120130_008"]).numbers, [7, 8]);
    assert_eq!(find_series(&["scan2_layer7"]).numbers, [7]);
    assert_eq!(find_series(&["layer_3", "layer_17", "layer_40", "layer_41"]).numbers, [3, 17, 40, 41]);
}

#[test]
fn minus_sign_is_distinguished_from_hyphen() {
    assert_eq!(find_series(&["Img-02", "Img-01", "Img000", "Img002"]).numbers, [0, 1, 2, 4]);
    assert_eq!(find_series(&["f-1", "f+0", "f+1"]).numbers, [0, 1, 2]);
    assert_eq!(find_series(&["f_-3", "f_-2", "f_-1"]).numbers, [0, 1, 2]);
    assert_eq!(find_series(&["f-0", "f-1", "f-2"]).numbering, Numbering::Counter { may_be_negative: false });
    assert_eq!(find_series(&["f-1", "f-2", "f-3"]).numbering, Numbering::Counter { may_be_negative: true });
}

#[test]
fn heights_give_order_numbers_and_gaps() {
    for stems in [
        ["z0.9", "z0.95", "z1", "z1.1"],
        ["h_0,90", "h_0,95", "h_1,00", "h_1,10"],
        ["0.9mm", "0.9500000000000001mm", "1.0mm", "1.1mm"],
        ["z900um", "z950um", "z1000um", "z1100um"],
    ] {
        let series = find_series(&stems);
        assert_eq!(series.numbers, [18, 19, 20, 22], "{stems:?}");
        assert_eq!(series.heights_mm.unwrap()[3], 1.1);
    }
    // A thickness of 0.025, printed with two decimals.
    assert_eq!(find_series(&["z0.03", "z0.05", "z0.08", "z0.10", "z0.13"]).numbers, [1, 2, 3, 4, 5]);
}

#[test]
fn dates_and_times_give_order_without_gaps() {
    for stems in [
        ["20240131235930", "20240201000001", "20240201000032"],
        ["b_20240101_120000", "b_20240101_120031", "b_20240101_120102"],
        ["31-01-2024 23-59-30", "01-02-2024 00-00-01", "01-02-2024 00-00-44"],
        ["ot 2024-01-01 12.00.05", "ot 2024-01-01 12.00.25", "ot 2024-01-01 12.00.55"],
        ["120000", "120041", "120119"],
        ["120058", "120059", "120100"],
        ["1700000000.5", "1700000041.25", "1700000119.0"],
        ["1700000000", "1700000041", "1700000119"],
    ] {
        assert_eq!(find_series(&stems).numbers, [0, 1, 2], "{stems:?}");
    }
    assert_eq!(find_series(&["t998ms", "t1000ms", "t1002ms"]).times, Some((vec![0.998, 1.0, 1.002], 1e-3)));
}

#[test]
fn unix_milliseconds_show_dropped_frames() {
    let stems = [0, 33, 67, 100, 167, 200].map(|offset| (1_700_000_000_000u64 + offset).to_string());
    let series = find_series(&stems.each_ref().map(String::as_str));
    assert_eq!((series.numbers, series.times), (vec![0, 1, 2, 3, 5, 6], None));
}

#[test]
fn regular_steps_are_detected() {
    assert_eq!(find_series(&["s0", "s2", "s4", "s6", "s10"]).regular_step(), Some((2.0, true)));
    assert_eq!(find_series(&["f0", "f33", "f67", "f100", "f133"]).regular_step(), Some((33.0, false)));
    assert_eq!(find_series(&["s0", "s1", "s2", "s4", "s6"]).regular_step(), None);
}

#[test]
fn eos_names_give_layer_and_height() {
    let name = EosName::parse("SI246120230518190639_184_005_550_Int_32F").unwrap();
    assert_eq!((name.layer, name.height_mm()), (Some(184), 5.55));
    let bed = ["SI377320211019193917_005460", "SI377320211019193917_005490", "SI377320211019193917_005550"];
    assert_eq!(find_series(&bed).numbers, [182, 183, 185]);
    assert_eq!(EosName::parse("frame_1_2_300"), None);
}

#[test]
fn several_series_are_detected_and_unrelated_images_are_not() {
    let [job_1, job_2] = ["SI377320211019193917", "SI377320211104084106"];
    let eos = [(job_1, 30), (job_1, 60), (job_2, 90), (job_2, 120)].map(|(job, z)| format!("{job}_{z:06}"));
    for stems in [
        &["a1", "a2", "b1", "b2"][..],
        &["cam1_1_t50", "cam1_2_t90", "cam2_1_t51", "cam2_2_t91"],
        &["s1", "s2", "s3", "s4", "s5", "s6", "s7", "projection1", "projection2"],
        &eos.each_ref().map(String::as_str),
    ] {
        assert!(find_two_series(&parse_sorted(stems)).is_some(), "{stems:?}");
    }
    assert_eq!(
        find_two_series(&parse_sorted(&["e1_n3191", "e1_n24959", "e2_n85", "e2_n2656", "tile"])),
        None
    );
}

#[test]
fn channel_is_a_complete_word_or_a_template() {
    assert_eq!(
        ["L8_max", "Max8", "print_8", "8 Int"].map(find_channel),
        [Some("Max"), Some("Max"), None, Some("Int")]
    );
    assert_eq!(["layer_8", "layer_8_mask"].map(|stem| matches_selector(stem, "layer_#")), [true, false]);
}
