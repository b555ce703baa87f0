use super::*;
use ndarray::s;

#[test]
fn eq_7_starts_below_the_papers_threshold_until_tau_is_8() {
    let first = |tau| (255.0 * HotSpot::new(0.0, 0.0, 9, 5, tau).brightness(5).unwrap()).round();
    assert_eq!([first(7), first(8)], [193.0, 201.0]);
}

#[test]
fn an_injected_hot_spot_covers_its_area_for_tau_frames() {
    let blank = Array3::<u8>::from_elem((20, 16, 16), 100);
    for area in [9, 20, 45] {
        let video = Injected::new(&blank, vec![HotSpot::new(8.0, 7.0, area, 3, 12)]);
        let lit = |index| video.read(index).unwrap().to_f32().iter().filter(|&&value| value > 100.0).count();
        assert_eq!([lit(2), lit(3), lit(14), lit(15)], [0, area, area, 0]);
    }
}

#[test]
fn hot_spots_start_under_the_laser_and_change_nothing_else() {
    let params = Video::params().varied(3).frames(200);
    let (clean, hot) = (params.clone().build().unwrap(), params.hot_spots(2).build().unwrap());
    let (before, after) = (clean.to_array::<u8>(), hot.to_array::<u8>());
    assert_ne!(before, after);
    for ((frame, y, x), value) in after.indexed_iter().filter(|(index, value)| before[*index] != **value) {
        let near = |spot: &HotSpot| (x as f64 - spot.x).hypot(y as f64 - spot.y) < 4.0;
        assert!(
            hot.hot_spots().iter().any(|spot| near(spot) && spot.brightness(frame as u64).is_some()),
            "{value}"
        );
    }
    for spot in hot.hot_spots() {
        assert_eq!(before[(spot.onset as usize - 1, spot.y as usize, spot.x as usize)], 255);
    }
    assert_eq!(hot.read(150).unwrap(), after.slice(s![150, .., ..]).to_owned().into());
}

#[test]
fn alarms_are_scored_by_position_and_time() {
    let truth = [HotSpot::new(10.0, 10.0, 9, 100, 20), HotSpot::new(50.0, 10.0, 9, 200, 20)];
    let score =
        Score::new(&truth, [(104, 13.0, 14.0), (110, 10.0, 10.0), (99, 10.0, 10.0), (205, 56.0, 10.0)]);
    assert_eq!(score, Score { delays: vec![Some(4), None], repeats: 1, false_alarms: 2 });
}

#[test]
fn invalid_parameters_are_rejected() {
    assert_eq!(Video::params().fps(f64::NAN).build().unwrap_err().parameter(), Some("fps"));
    assert_eq!(Video::params().frames(100).hot_spots(5).build().unwrap_err().parameter(), Some("hot_spots"));
}

#[test]
fn each_laser_is_drawn_at_its_logged_position() {
    let video = Video::params().frames(2).lasers(4).tilt(0.3).laser_radius(3.0).noise(0.0).build().unwrap();
    let frame = video.read(0).unwrap().to_f32().to_owned();
    let starts: Vec<_> = video.scan_log().iter().filter(|point| point.time == 0.0).collect();
    assert_eq!(starts.iter().map(|point| point.laser).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert!(starts.iter().all(|point| frame[(point.y.round() as usize, point.x.round() as usize)] == 255.0));
}

#[test]
fn tilt_scales_the_top_row_and_keeps_the_bottom_row() {
    let video = Video::params().dim((100, 200)).tilt(0.2).build().unwrap();
    assert_eq!(video.plate_to_pixel(0.0, 25.0), (0.0, 100.0));
    assert_eq!(video.plate_to_pixel(0.0, 0.0), (20.0, 20.0));
}
