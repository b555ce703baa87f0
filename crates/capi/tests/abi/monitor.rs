use crate::{assert_invalid, assert_ok, read_string, sized, to_c_path};
use meltwatch::layers::monitor::Monitor;
use meltwatch::ndarray::{Array2, s};
use meltwatch_c::*;
use std::path::Path;
use std::ptr::{null, null_mut};

fn to_image(layer: &Array2<u16>) -> MeltwatchImage {
    let (height, width) = (layer.nrows() as u32, layer.ncols() as u32);
    MeltwatchImage {
        data: layer.as_ptr().cast(),
        pixel_type: MELTWATCH_PIXEL_U16,
        width,
        height,
        row_stride: 0,
    }
}

#[test]
fn masks_and_indications_equal_those_of_rust() {
    let mut rust = Monitor::params().pixel_size(0.125).layer_height(0.06).build().unwrap();
    let (mut monitor, mut mask) = (null_mut(), Array2::<u8>::zeros((80, 90)));
    let (mut result, mut build) = (sized!(MeltwatchLayerResult), sized!(MeltwatchBuildResult));
    let (mut indication, mut part) = (sized!(MeltwatchIndication), sized!(MeltwatchPartVerdict));
    unsafe {
        assert_ok(meltwatch_monitor_create(
            &sized!(MeltwatchMonitorParams, pixel_size: 0.125, layer_height: 0.06),
            &mut monitor,
        ));
        assert_eq!(
            meltwatch_monitor_copy_mask(monitor, mask.as_mut_ptr(), mask.len()),
            MeltwatchStatus::InvalidInput
        );
        for number in 1..=6 {
            let mut layer =
                Array2::from_shape_fn((80, 90), |(y, x)| ((x * x + 7 * y * number as usize) % 31) as u16);
            layer.slice_mut(s![10..70, 10..70]).mapv_inplace(|noise| 4000 + noise);
            if (3..=4).contains(&number) {
                layer.slice_mut(s![30..38, 40..48]).mapv_inplace(|value| value + 1500);
            }
            let expected = rust.push_layer(number, layer.view()).unwrap();
            assert_ok(meltwatch_monitor_push(monitor, number, f64::NAN, &to_image(&layer), 1, &mut result));
            assert_ok(meltwatch_monitor_copy_mask(monitor, mask.as_mut_ptr(), mask.len()));
            assert_eq!(
                (result.verdict, result.ended_count as usize),
                (expected.verdict.into(), expected.ended.len())
            );
            assert_eq!(mask, expected.mask());
            assert_eq!(mask[(34, 44)] != 0, (3..=4).contains(&number));
        }
        assert_invalid(meltwatch_monitor_copy_mask(monitor, mask.as_mut_ptr(), 80), "length");
        assert_invalid(meltwatch_monitor_copy_mask(monitor, null_mut(), mask.len()), "mask");

        assert_ok(meltwatch_monitor_push(
            monitor,
            7,
            f64::NAN,
            &to_image(&Array2::zeros((80, 90))),
            1,
            &mut result,
        ));
        assert_ok(meltwatch_monitor_copy_mask(monitor, mask.as_mut_ptr(), mask.len()));
        assert_eq!((result.verdict, mask[(34, 44)]), (MeltwatchVerdict::NotAssessed, MELTWATCH_UNASSESSED));
        assert_invalid(meltwatch_monitor_push(monitor, 8, f64::NAN, null(), 1, &mut result), "channels");

        assert_ok(meltwatch_monitor_summarise(monitor, &mut build));
        assert_eq!(
            (build.verdict, build.listed_count, build.part_count),
            (MeltwatchVerdict::Anomalous, 1, 1)
        );
        assert_ok(meltwatch_monitor_get_indication(monitor, 0, &mut indication));
        assert_ok(meltwatch_monitor_get_part_verdict(monitor, 0, &mut part));
        let expected = &rust.results().indications[0];
        assert_eq!((indication.id, indication.first_layer, indication.last_layer), (expected.id, 3, 4));
        assert_eq!(
            (Some(indication.plate_z_mm), indication.severity),
            (expected.plate_z_mm, expected.severity)
        );
        assert_eq!(
            (read_string(indication.class_name), part.verdict),
            ("hot".into(), MeltwatchVerdict::Anomalous)
        );
        meltwatch_monitor_free(monitor);
    }
}

#[test]
fn files_load_or_give_their_error_kind() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        to_c_path(&directory.path().join(name))
    };
    let table = write("camera.csv", "pixel_x,pixel_y,plate_x,plate_y\n0,0,0,0\n8,0,4,0\n8,8,4,4\n0,8,0,4\n");
    let (truncated, missing) =
        (write("job.cli", "$$HEADERSTART"), to_c_path(&directory.path().join("missing")));
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../meltwatch/tests/fixtures/format-1");
    let [hotspot_path, layer_path] =
        ["curves.model", "default.model"].map(|name| to_c_path(&fixtures.join(name)));
    let (mut calibration, mut geometry, mut hotspot_model, mut layer_model) =
        (null_mut(), null_mut(), null_mut(), null_mut());
    let (mut rms_mm, mut outlier_count) = (1.0, 1);
    unsafe {
        assert_ok(meltwatch_calibration_load(table.as_ptr(), &mut calibration));
        assert_ok(meltwatch_calibration_get_residual(calibration, &mut rms_mm, &mut outlier_count));
        assert!(rms_mm < 1e-9 && outlier_count == 0);
        meltwatch_calibration_free(calibration);
        assert_eq!(meltwatch_calibration_load(missing.as_ptr(), &mut calibration), MeltwatchStatus::Io);
        assert_invalid(meltwatch_calibration_load(null(), &mut calibration), "path");

        assert_eq!(
            meltwatch_geometry_load(&truncated.as_ptr(), 1, null(), 0, &mut geometry),
            MeltwatchStatus::CorruptData
        );
        assert_invalid(meltwatch_geometry_load(&null(), 1, null(), 0, &mut geometry), "nominal");

        assert_ne!(meltwatch_layer_model_load(hotspot_path.as_ptr(), &mut layer_model), MeltwatchStatus::Ok);
        assert_ok(meltwatch_layer_model_load(layer_path.as_ptr(), &mut layer_model));
        assert_ok(meltwatch_hotspot_model_load(hotspot_path.as_ptr(), &mut hotspot_model));
        let (mut monitor, mut detector) = (null_mut(), null_mut());
        assert_ok(meltwatch_monitor_create(
            &sized!(MeltwatchMonitorParams, model: layer_model),
            &mut monitor,
        ));
        let params =
            sized!(MeltwatchDetectorParams, width: 121, height: 71, fps: 20_000.0, model: hotspot_model);
        assert_eq!(meltwatch_detector_create(&params, &mut detector), MeltwatchStatus::ModelMismatch);
        meltwatch_layer_model_free(layer_model);
        meltwatch_hotspot_model_free(hotspot_model);
        meltwatch_monitor_free(monitor);
    }
}
