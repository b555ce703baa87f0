use super::*;
use ndarray::{Axis, array};

/// Where the picture has exactly this colour, as (row, column).
fn find_pixels(picture: &Picture, colour: Colour) -> Vec<(usize, usize)> {
    let has = picture.to_rgb().map_axis(Axis(2), |pixel| pixel.to_vec() == colour.channels());
    has.indexed_iter().filter(|(_, has)| **has).map(|(index, _)| index).collect()
}

fn black(dim: (usize, usize)) -> Picture {
    Picture::grey(Array2::<u8>::zeros(dim).view(), Window::new(0.0, 255.0))
}

#[test]
fn window_maps_values_and_marks_nan() {
    let picture =
        Picture::grey(array![[-5.0, 100.0, 120.0, 900.0, f32::NAN]].view(), Window::new(100.0, 200.0));
    assert_eq!(picture.to_rgb().slice(ndarray::s![0, ..4, 0]).to_vec(), [0, 0, 51, 255]);
    assert_eq!(find_pixels(&picture, Colour::NOT_ASSESSED), [(0, 4)]);
}

#[test]
fn window_ignores_a_stuck_pixel() {
    let mut image = Array2::from_shape_fn((100, 100), |(_, x)| if x < 50 { 100u16 } else { 1100 });
    image[(3, 3)] = u16::MAX;
    assert_eq!(Window::from_pixels(image.view()), Window::new(100.0, 1300.0));
}

#[test]
fn downsampling_preserves_one_marked_pixel() {
    let mut mask = Array2::from_elem((1000, 701), false);
    mask[(999, 349)] = true;
    let before = black(mask.dim()).fill(mask.view(), Colour::RED).shrink(143);
    let after = black(mask.dim()).shrink(143).fill(mask.view(), Colour::RED);
    assert_eq!(find_pixels(&before, Colour::RED), [(142, 49)]);
    assert_eq!(find_pixels(&after, Colour::RED), [(142, 49)]);
}

#[test]
fn downsampling_averages_partial_blocks() {
    let picture = Picture::grey(array![[0u8, 100, 40], [100, 200, 60]].view(), Window::new(0.0, 255.0));
    assert_eq!(picture.shrink(2).shades, array![[100, 50]]);
}

#[test]
fn outline_is_one_pixel_wide_after_enlarging() {
    let picture =
        black((3, 3)).enlarge(2).outline(array![[0u8, 0, 0], [0, 7, 0], [0, 0, 0]].view(), Colour::RED);
    assert_eq!(
        find_pixels(&picture, Colour::RED),
        [(1, 2), (1, 3), (2, 1), (2, 4), (3, 1), (3, 4), (4, 2), (4, 3)]
    );
}

#[test]
fn png_matches_rgb_output() {
    let ramp = Array2::from_shape_fn((16, 16), |(y, x)| (16 * y + x) as u8);
    let plain = Picture::grey(ramp.view(), Window::new(0.0, 255.0));
    let marked = plain.clone().classes(ramp.mapv(|v| v % 4).view()).cross(8.0, 8.0, Colour::GREEN);
    for (picture, tolerance) in [(plain, 0), (marked, 4)] {
        let mut decoder = png::Decoder::new(std::io::Cursor::new(picture.png()));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut decoded = [0; 16 * 16 * 3];
        decoder.read_info().unwrap().next_frame(&mut decoded).unwrap();
        assert!(decoded.iter().zip(&picture.to_rgb()).all(|(a, b)| a.abs_diff(*b) <= tolerance));
    }
}

#[test]
fn empty_images_and_out_of_bounds_marks_draw_nothing() {
    let empty = Array2::<f32>::zeros((0, 4));
    let picture = Picture::grey(empty.view(), Window::from_pixels(empty.view())).fit(100);
    assert!(picture.outline(array![[true]].view(), Colour::RED).png().starts_with(b"\x89PNG"));
    let red = Colour::RED;
    let picture = black((4, 4))
        .ring(f64::NAN, 1.0, f64::NAN, red)
        .cross(-1e30, 1e30, red)
        .frame(-9.0, -9.0, 1e18, 9.0, red);
    assert_eq!(find_pixels(&picture, red), []);
}
