use super::*;
use meltwatch_core::ErrorKind;

/// A grid of 9 x 9 points, projected by OpenCV.
fn load_points(is_distorted: bool) -> Vec<CalibrationPoint> {
    let parse = |line: &str| {
        let values: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
        let column = if is_distorted { 4 } else { 2 };
        CalibrationPoint { pixel: [values[column], values[column + 1]], plate: [values[0], values[1]] }
    };
    include_str!("opencv_points.csv").lines().skip(1).map(parse).collect()
}

fn select_subgrid(points: &[CalibrationPoint], step: usize) -> Vec<CalibrationPoint> {
    points.chunks(9).step_by(step).flat_map(|row| row.iter().step_by(step).copied()).collect()
}

fn measure_max_error(fit: &CalibrationFit, points: &[CalibrationPoint]) -> f64 {
    let errors =
        points.iter().map(|point| measure_distance(fit.calibration.plate_to_pixel(point.plate), point.pixel));
    errors.fold(0.0, f64::max)
}

#[test]
fn mapped_points_agree_with_opencv() {
    for (is_distorted, step) in [(false, 8), (false, 2), (true, 2), (true, 1)] {
        let points = load_points(is_distorted);
        let fit = fit_calibration(&select_subgrid(&points, step)).unwrap();
        let error = measure_max_error(&fit, &points);
        assert!(
            error < 0.1 && fit.rms_mm < 0.01 && fit.outliers.is_empty(),
            "step {step}: {error} pixels, {fit:?}"
        );
        assert_eq!(fit.calibration.distortion().is_some(), is_distorted);
    }
}

#[test]
fn one_bad_point_is_rejected_at_any_index() {
    let (pinhole, distorted) = (load_points(false), load_points(true));
    let six = [0, 8, 72, 80, 21, 59].map(|index| pinhole[index]).to_vec();
    let tables = [
        (six, &pinhole),
        (select_subgrid(&pinhole, 4), &pinhole),
        (select_subgrid(&distorted, 2), &distorted),
    ];
    for (table, expected) in tables {
        for (index, error_mm) in (0..table.len()).zip([1.0, -30.0, 900.0].into_iter().cycle()) {
            let mut points = table.clone();
            points[index].plate[index % 2] += error_mm;
            let fit = fit_calibration(&points).unwrap();
            assert_eq!(fit.outliers, [index], "{} points", points.len());
            assert!(measure_max_error(&fit, expected) < 0.1);
            assert!((fit.residuals_mm[index] - f64::abs(error_mm)).abs() < 0.02);
        }
    }
}

#[test]
fn noise_is_neither_distortion_nor_an_outlier() {
    let mut points = select_subgrid(&load_points(false), 2);
    for (index, point) in points.iter_mut().enumerate() {
        point.pixel = [0, 1].map(|axis| point.pixel[axis] + 0.7 * (((2 * index + axis).pow(2)) as f64).sin());
    }
    let fit = fit_calibration(&points).unwrap();
    assert!(fit.outliers.is_empty() && fit.calibration.distortion().is_none(), "{fit:?}");
}

#[test]
fn degenerate_and_inconsistent_tables_are_rejected() {
    let points = load_points(false);
    let select = |indices: &[usize]| indices.iter().map(|&index| points[index]).collect::<Vec<_>>();
    let (mut swapped, mut mistyped) = (select(&[0, 8, 72, 80]), select(&[0, 8, 72, 80, 31]));
    (swapped[0].plate, swapped[1].plate) = (swapped[1].plate, swapped[0].plate);
    mistyped[4].plate[0] += 10.0;
    // Three of these are collinear, so omitting point 0 fits the rest as well as omitting point 1.
    let mut unidentifiable = select(&[0, 8, 72, 80, 22, 47]);
    unidentifiable[1].plate[1] -= 30.0;
    let cases = [
        (unidentifiable, "no camera fits"),
        (select(&[0, 8, 72]), "at least 4"),
        (select(&[0, 10, 20, 30, 40]), "collinear"),
        (select(&[0, 2, 4, 6, 80]), "collinear"),
        (select(&[0, 0, 8, 8, 80, 80]), "collinear"),
        (swapped, "no camera fits"),
        (mistyped, "no camera fits"),
    ];
    for (table, expected) in cases {
        let error = fit_calibration(&table).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(expected), "{error}");
    }
}
