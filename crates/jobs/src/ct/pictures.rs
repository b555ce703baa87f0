//! The pictures of the CT reports.

use meltwatch_core::statistics::median;
use meltwatch_core::{Image, Result, Spacing, with_pixels};
use meltwatch_ct::{Anomalies, CorrelationVolumes, Pore, Pores};
use meltwatch_registration::{Affine, Ct, Grid, Ot, Point, Space, Transform, Volume};
use meltwatch_report::{Colour, DisplayMesh, Picture, Scene, Slider, Window, format_number};
use ndarray::{Array2, Array3, Axis, s};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The number of cells along the longest side of a part's mesh, and of the anomalies' mesh.
const PART_MESH_CELLS: usize = 72;
const ANOMALY_MESH_CELLS: usize = 200;
/// The number of slides that are evenly spaced, and that pass through the largest pores.
const EVEN_SLIDE_COUNT: usize = 16;
const PORE_SLIDE_COUNT: usize = 8;
/// The longest side in pixels of a section, and of a pore's evidence picture.
const SECTION_SIDE: usize = 300;
const EVIDENCE_SIDE: usize = 160;

/// The surface of the cells that exceed `level`, from a subsample.
fn extract_mesh<S: Space>(volume: &Volume<S>, level: f32) -> DisplayMesh {
    let (grid, origin) = (volume.grid(), volume.grid().point([0.0; 3]).mm);
    let [x, y, z] = grid.shape().map(|count| count.div_ceil(2 * PART_MESH_CELLS));
    let mask = volume.values().slice(s![..;z, ..;y, ..;x]).mapv(|value| value > level);
    let [width, height, depth] = grid.cell_size();
    DisplayMesh::from_mask(
        mask.view(),
        Spacing::new(width * x as f64, height * y as f64, depth * z as f64),
        PART_MESH_CELLS,
    )
    .map(|vertex| [0, 1, 2].map(|axis| vertex[axis] + origin[axis]))
}

fn add_pores(scene: Scene, pores: &Pores, map: impl Fn(Point<Ct>) -> [f64; 3]) -> Scene {
    let to_sphere = |pore: &Pore| (map(pore.centre), pore.diameter);
    let scene = scene.add_spheres("CT pores", pores.as_slice().iter().map(to_sphere), Colour::RED);
    // A sphere of the volume of a porous network would hide the part.
    let max_volume = 0.05 * pores.total().material as f64 * pores.grid().spacing().volume();
    let open: Vec<_> =
        pores.open_pores().iter().filter(|pore| pore.volume < max_volume).map(to_sphere).collect();
    if open.is_empty() { scene } else { scene.add_spheres("open pores", open, Colour::ORANGE) }
}

/// The part in grey with its pores in red, in the scan's space.
pub fn draw_scan_scene(pores: &Pores) -> Scene {
    // Where material fills the field, its surface is that of the pores, and would hide them.
    let level = pores.threshold().filter(|_| pores.has_air()).unwrap_or(f32::MIN);
    let scene = Scene::new().add_transparent_mesh(
        "part",
        extract_mesh(pores.downsampled_volume(), level),
        Colour::GREY,
    );
    add_pores(scene, pores, |point| point.mm)
}

/// The part in grey, the anomalies in blue and the pores in red, in the layers' space.
pub fn draw_overlay_scene(volumes: &CorrelationVolumes) -> Scene {
    let (grid, origin) = (volumes.outline().grid(), volumes.outline().grid().point([0.0; 3]).mm);
    let (part, anomalies) = rayon::join(
        || extract_mesh(volumes.outline(), 0.5),
        || {
            DisplayMesh::from_mask(
                rasterise_anomalies(grid, &volumes.anomalies).view(),
                grid.spacing(),
                ANOMALY_MESH_CELLS,
            )
        },
    );
    let anomalies = anomalies.map(|vertex| [0, 1, 2].map(|axis| vertex[axis] + origin[axis]));
    let scene = Scene::new().add_transparent_mesh("part", part, Colour::GREY).add_transparent_mesh(
        "OT anomalies",
        anomalies,
        Colour::BLUE,
    );
    add_pores(scene, &volumes.pores, |point| {
        volumes.map_to_layers(point).unwrap_or_else(|| volumes.best_transform().apply(point)).mm
    })
}

/// Whether each cell of `grid` holds an anomalous pixel.
pub(super) fn rasterise_anomalies(grid: &Grid<Ot>, anomalies: &Anomalies) -> Array3<bool> {
    let mut cells = Array3::default(grid.dim());
    let points = anomalies.as_slice().iter().flat_map(|anomaly| anomalies.points(anomaly));
    points.filter_map(|point| grid.cell_at(point)).for_each(|[x, y, z]| cells[(z, y, x)] = true);
    cells
}

/// A display window that is centred on the threshold.
pub(super) fn compute_window(pores: &Pores) -> Window {
    let values = pores.downsampled_volume().values();
    let sample = values.slice(s![..;values.dim().0.div_ceil(16), ..;4, ..;4]);
    let window = pores.threshold().and_then(|threshold| {
        let material =
            median(&mut sample.iter().copied().filter(|&value| value > threshold).collect::<Vec<_>>())?;
        Some(Window::new(threshold - 1.5 * (material - threshold), threshold + 1.5 * (material - threshold)))
    });
    window.unwrap_or(Window::new(0.0, 1.0))
}

/// A slider through slices of the scan, with the contour of the threshold.
pub fn draw_slices(pores: &Pores) -> Slider {
    let (volume, window) = (pores.downsampled_volume(), compute_window(pores));
    let len = volume.grid().dim().0;
    let mut is_flagged: BTreeMap<usize, bool> =
        (0..EVEN_SLIDE_COUNT).map(|index| ((2 * index + 1) * len / (2 * EVEN_SLIDE_COUNT), false)).collect();
    let largest =
        pores.as_slice().iter().take(PORE_SLIDE_COUNT).filter_map(|pore| volume.grid().cell_at(pore.centre));
    is_flagged.extend(largest.map(|[_, _, z]| (z, true)));
    let mut slider = Slider::new(is_flagged.len()).budget(4_000_000);
    let draw = |(&z, &is_flagged): (&usize, &bool)| {
        let slice = volume.values().index_axis_move(Axis(0), z);
        let voids = slice.mapv(|value| pores.threshold().map_or(value > 0.0, |threshold| value <= threshold));
        let picture =
            Picture::grey(slice, window).fit(slider.side().min(600)).outline(voids.view(), Colour::RED);
        let label = format!("z = {} mm", format_number(volume.grid().point([0.0, 0.0, z as f64]).mm[2]));
        slider.slide(label, &picture.key("threshold", Colour::RED)).flagged(is_flagged)
    };
    let slides: Vec<_> = is_flagged.par_iter().map(draw).collect();
    slides.into_iter().for_each(|slide| slider.push(slide));
    slider
}

/// The scan under `ct_to_ot`, with the layers' outline and anomalies drawn on it. The section passes through
/// `point`, normal to `normal_axis`: 0 (x), 1 (y) or 2 (z). The build direction is up.
pub fn draw_section(
    volumes: &CorrelationVolumes,
    ct_to_ot: &Affine<Ct, Ot>,
    point: Point<Ot>,
    normal_axis: usize,
) -> Result<Picture> {
    let (grid, normal_axis) = (volumes.outline().grid(), normal_axis.min(2));
    let size = [0, 1, 2]
        .map(|axis| grid.shape()[axis] as f64 * grid.cell_size()[axis] * if axis == 2 { 1.15 } else { 1.0 });
    let pixel_size = size.into_iter().fold(0.0, f64::max) / SECTION_SIDE as f64;
    let shape = [0, 1, 2].map(|axis| {
        if axis == normal_axis { 1 } else { (size[axis] / pixel_size).round().max(1.0) as usize }
    });
    let origin = [0, 1, 2].map(|axis| {
        if axis == normal_axis { point.mm[axis] } else { grid.centre().mm[axis] - 0.5 * size[axis] }
    });
    let plane = Grid::<Ot>::new(shape, [pixel_size; 3])?.with_origin(Point::new(origin));
    let (ot_to_ct, window) = (ct_to_ot.inverse(), compute_window(&volumes.pores));
    let scan = sample_plane(&plane, normal_axis, |point| {
        volumes.pores.downsampled_volume().sample(ot_to_ct.apply(point)).unwrap_or(window.low)
    });
    let part = sample_plane(&plane, normal_axis, |point| {
        volumes.outline().sample(point).is_some_and(|value| value > 0.5)
    });
    let anomalies = sample_plane(&plane, normal_axis, |point| volumes.anomalies.contains(point));
    Ok(Picture::grey(scan.view(), window)
        .outline(part.view(), Colour::ORANGE)
        .outline(anomalies.view(), Colour::BLUE)
        .key("part outline", Colour::ORANGE)
        .key("OT anomalies", Colour::BLUE))
}

fn sample_plane<T>(plane: &Grid<Ot>, normal_axis: usize, sample: impl Fn(Point<Ot>) -> T) -> Array2<T> {
    let [columns, rows, slices] = plane.shape();
    let dim = [(slices, rows), (slices, columns), (rows, columns)][normal_axis];
    Array2::from_shape_fn(dim, |(row, column)| {
        let height = dim.0 - 1 - row;
        let index = [[0, column, height], [column, 0, height], [column, row, 0]][normal_axis];
        sample(plane.point(index.map(|index| index as f64)))
    })
}

/// A crop of the full-resolution `slice` through `pore`, with a ring around it.
pub(super) fn draw_pore(slice: &Image, pore: &Pore, voxel_size: [f64; 3], window: Window) -> Picture {
    let ([x, y], radius) = (
        [0, 1].map(|axis| pore.centre.mm[axis] / voxel_size[axis]),
        0.5 * pore.largest_diameter / voxel_size[0],
    );
    let half_side = (2.0 * radius).max(20.0);
    let [columns, rows] = [(x, slice.dim().1), (y, slice.dim().0)].map(|(centre, count)| {
        (centre - half_side).round() as usize..count.min((centre + half_side).round() as usize)
    });
    let (left, top) = (columns.start as f64, rows.start as f64);
    let picture = with_pixels!(slice, |pixels| Picture::grey(pixels.slice(s![rows, columns]), window));
    picture.fit(EVIDENCE_SIDE).ring(x - left, y - top, radius + 3.0, Colour::RED)
}
