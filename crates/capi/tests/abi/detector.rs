use crate::{assert_invalid, assert_ok, read_string, sized};
use meltwatch::hotspots::{Detector, Event};
use meltwatch::ndarray::{Array3, s};
use meltwatch::sim::video::Video;
use meltwatch::{Calibration, Pixel};
use meltwatch_c::*;
use std::ptr::{null, null_mut};

fn make_params() -> MeltwatchDetectorParams {
    sized!(MeltwatchDetectorParams, width: 121, height: 71, fps: 300.0)
}

fn assert_same_event(actual: &MeltwatchEvent, expected: &Event) {
    assert_eq!(
        (actual.id, actual.first_frame, actual.alarm_frame, actual.last_frame, Some(actual.layer)),
        (expected.id, expected.first_frame, expected.alarm_frame, expected.last_frame, expected.layer)
    );
    assert_eq!(
        [actual.x, actual.y, actual.area, actual.score],
        [expected.x, expected.y, expected.area, expected.score]
    );
    assert!((actual.plate_x_mm - expected.plate_x_mm.unwrap()).abs() < 1e-6 && actual.plate_z_mm.is_nan());
    assert_eq!(read_string(actual.part_name), "");
}

/// Pushes padded frames through both interfaces, with one dropped frame.
fn compare_with_rust<P: Pixel>(pixel_type: u32) {
    let video = Video::params().frames(300).hot_spots(2).build().unwrap().to_array::<u8>();
    let mut padded = Array3::from_elem((300, 71, 128), P::from_f32(255.0));
    padded.slice_mut(s![.., .., ..121]).assign(&video.mapv(|value| P::from_f32(value.into())));
    let rust_params = Detector::params().fps(300.0).first_layer(7).roi(0..70, 1..121);
    let mut rust =
        rust_params.calibration(Calibration::from_pixel_size(0.5).unwrap()).build((71, 121)).unwrap();
    let points = [[0.0, 0.0], [8.0, 0.0], [8.0, 8.0], [0.0, 8.0]].map(|[x, y]| MeltwatchCalibrationPoint {
        pixel_x: x,
        pixel_y: y,
        plate_x: x / 2.0,
        plate_y: y / 2.0,
    });
    let (mut calibration, mut detector, mut event_count) = (null_mut(), null_mut(), 0);
    let (mut result, mut event) = (sized!(MeltwatchFrameResult), sized!(MeltwatchEvent));
    unsafe {
        assert_ok(meltwatch_calibration_fit(points.as_ptr(), 4, &mut calibration));
        let params = MeltwatchDetectorParams {
            first_layer: 7,
            calibration,
            roi_x: 1,
            roi_width: 120,
            roi_height: 70,
            ..make_params()
        };
        assert_ok(meltwatch_detector_create(&params, &mut detector));
        meltwatch_calibration_free(calibration);
        for (id, frame) in (0..).zip(padded.outer_iter()).filter(|(id, _)| *id != 298) {
            let row_stride = 128 * size_of::<P>() as u32;
            let image = MeltwatchImage {
                data: frame.as_ptr().cast(),
                pixel_type,
                width: 121,
                height: 71,
                row_stride,
            };
            let allocations = allocation_counter::measure(|| {
                assert_ok(meltwatch_detector_push(detector, id, f64::NAN, &image, &mut result));
            });
            assert_eq!(allocations.count_total, 0);
            let expected = rust.push(id, frame.slice(s![.., ..121])).unwrap();
            let reason = (!result.unassessed_reason.is_null()).then(|| read_string(result.unassessed_reason));
            assert_eq!(reason.as_deref(), expected.not_assessed().map(|reason| reason.label()));
            assert_eq!(
                (result.verdict, result.dropped_count),
                (expected.verdict().into(), u64::from(id == 299))
            );
            assert_eq!(
                [result.alarm_count, result.ended_count],
                [expected.alarms(), expected.ended()].map(|events| events.len() as u32)
            );
            for (index, expected) in (0..).zip(expected.alarms()) {
                assert_ok(meltwatch_detector_get_alarm(detector, index, &mut event));
                assert_same_event(&event, expected);
                event_count += 1;
            }
            for (index, expected) in (0..).zip(expected.ended()) {
                assert_ok(meltwatch_detector_get_ended(detector, index, &mut event));
                assert_same_event(&event, expected);
            }
        }
        assert_ok(meltwatch_detector_flush(detector, &mut result));
        assert_eq!(result.ended_count as usize, rust.flush().ended().len());
        meltwatch_detector_free(detector);
    }
    assert!(event_count > 0);
}

#[test]
fn events_equal_those_of_rust_and_push_does_not_allocate() {
    compare_with_rust::<u8>(MELTWATCH_PIXEL_U8);
    compare_with_rust::<u16>(MELTWATCH_PIXEL_U16);
    compare_with_rust::<f32>(MELTWATCH_PIXEL_F32);
}

#[test]
fn invalid_arguments_are_errors() {
    let pixels = vec![0u16; 122 * 71];
    let valid = MeltwatchImage {
        data: pixels.as_ptr().cast(),
        pixel_type: MELTWATCH_PIXEL_U16,
        width: 121,
        height: 71,
        row_stride: 0,
    };
    let (mut detector, mut result) = (std::ptr::dangling_mut(), sized!(MeltwatchFrameResult));
    unsafe {
        assert_invalid(meltwatch_detector_create(null(), &mut detector), "params");
        assert!(detector.is_null());
        assert_invalid(meltwatch_detector_create(&make_params(), null_mut()), "detector");
        assert_invalid(meltwatch_detector_create(&Default::default(), &mut detector), "struct_size");
        assert_invalid(
            meltwatch_detector_create(&MeltwatchDetectorParams { fps: 0.0, ..make_params() }, &mut detector),
            "fps",
        );
        assert_invalid(meltwatch_detector_push(detector, 0, f64::NAN, &valid, &mut result), "detector");
        meltwatch_detector_free(detector);

        assert_ok(meltwatch_detector_create(&make_params(), &mut detector));
        assert_invalid(meltwatch_detector_push(detector, 0, f64::NAN, null(), &mut result), "frame");
        assert_invalid(meltwatch_detector_push(detector, 0, f64::NAN, &valid, null_mut()), "result");
        let images = [
            (MeltwatchImage { data: null(), ..valid }, "data"),
            (MeltwatchImage { data: valid.data.byte_add(1), ..valid }, "data"),
            (MeltwatchImage { pixel_type: 0, ..valid }, "pixel_type"),
            (MeltwatchImage { row_stride: 122, ..valid }, "row_stride"),
            (MeltwatchImage { row_stride: 243, ..valid }, "row_stride"),
            (MeltwatchImage { height: 0, ..valid }, "height"),
        ];
        for (image, parameter) in images {
            assert_invalid(meltwatch_detector_push(detector, 0, f64::NAN, &image, &mut result), parameter);
        }
        let smaller = MeltwatchImage { width: 120, ..valid };
        assert_eq!(
            meltwatch_detector_push(detector, 0, f64::NAN, &smaller, &mut result),
            MeltwatchStatus::ShapeMismatch
        );
        assert_invalid(meltwatch_detector_get_alarm(detector, 0, &mut sized!(MeltwatchEvent)), "index");
        assert_ok(meltwatch_detector_push(detector, 0, f64::NAN, &valid, &mut result));
        meltwatch_detector_free(detector);
    }
}

#[test]
fn structs_of_older_and_newer_versions_are_accepted() {
    #[repr(C)]
    struct NewerParams(MeltwatchDetectorParams, u64);
    let mut newer = NewerParams(
        MeltwatchDetectorParams { struct_size: size_of::<NewerParams>() as u32, ..make_params() },
        1,
    );
    // The invalid value lies beyond the older struct's end.
    let older = MeltwatchDetectorParams { struct_size: 24, min_pause: -1.0, ..make_params() };
    let mut result =
        MeltwatchFrameResult { struct_size: 16, ended_count: 9, dropped_count: 9, ..Default::default() };
    let mut detector = null_mut();
    unsafe {
        assert_invalid(meltwatch_detector_create((&raw const newer).cast(), &mut detector), "params");
        newer.1 = 0;
        assert_ok(meltwatch_detector_create((&raw const newer).cast(), &mut detector));
        meltwatch_detector_free(detector);
        assert_ok(meltwatch_detector_create(&older, &mut detector));
        assert_ok(meltwatch_detector_flush(detector, &mut result));
        meltwatch_detector_free(detector);
    }
    assert_eq!((result.struct_size, result.ended_count, result.dropped_count), (16, 0, 9));
}
