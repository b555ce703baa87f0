//! Our side of benches/peers/rows_hotspots.py.
//!
//! - `peer_hotspots simulate VIDEO.tif ROWS COLUMNS BITS FPS FRAMES LASERS` writes a simulated video, and
//!   prints the positions of its hot-spots. Several lasers have plumes, and hatch stripes.
//! - `peer_hotspots push VIDEO.tif` pushes its frames from memory, and prints the time for one.
//! - `peer_hotspots latency` prints a table of the times that single frames take.

use meltwatch::hotspots::Detector;
use meltwatch::io::{self, StackScale};
use meltwatch::ndarray::{Array2, s};
use meltwatch::sim::video::{Video, VideoParams};
use meltwatch::{Frames, Image, with_pixels};
use meltwatch_benches::{Result, best_time};
use serde_json::json;
use std::hint::black_box;
use std::time::Instant;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["simulate", path, rows, columns, bits, fps, frames, lasers] => {
            let (fps, frames): (f64, usize) = (fps.parse()?, frames.parse()?);
            let camera =
                Video::params().dim((rows.parse()?, columns.parse()?)).bit_depth(bits.parse()?).fps(fps);
            let camera = if lasers == "1" { camera } else { production_machine(camera, lasers.parse()?) };
            let video =
                camera.frames(frames).hot_spots((1.2 * frames as f64 / fps) as usize).seed(9001).build()?;
            io::write_tiff(path, &video, StackScale::Fps(fps))?;
            let spots = video.hot_spots().iter().map(|spot| json!([spot.onset, spot.end(), spot.x, spot.y]));
            println!("{}", spots.collect::<serde_json::Value>());
            Ok(())
        }
        ["push", path] => push(path),
        ["latency"] => latency(),
        _ => Err("expected `simulate`, `push` or `latency`, with its arguments".into()),
    }
}

fn production_machine(camera: VideoParams, lasers: usize) -> VideoParams {
    let scan =
        camera.lasers(lasers).parts(12).stripe_width(18.0).hatch(0.5).speed(4500.0).dwell(0.0).cooling(0.002);
    let light =
        scan.laser_radius(4.5).overexposure(5.0).plume(0.5).spatter_rate(200.0).background(40.0).tilt(0.2);
    light.gaussian_hot_spots(true).areas(vec![10, 16]).tau(35..=60)
}

fn push(path: &str) -> Result<()> {
    let video = io::open(path, &Default::default())?;
    let info = video.info();
    let mut frames = vec![Image::default(); info.len];
    frames.iter_mut().enumerate().try_for_each(|(index, frame)| video.read_into(index, frame))?;
    let params = Detector::params().fps(info.fps.unwrap_or(300.0));
    let (pushing, alarms) = best_time(10, || {
        let (mut detector, mut alarms) = (params.build(info.dim)?, Vec::new());
        for (id, frame) in (0..).zip(&frames) {
            let outcome = with_pixels!(frame, |pixels| detector.push(id, pixels.view()))?;
            alarms.extend(outcome.alarms().map(|event| (id, event.x, event.y)));
        }
        Ok(alarms)
    })?;
    println!("{}", json!({ "seconds": pushing / info.len as f64, "alarms": alarms }));
    Ok(())
}

/// Each frame is copied just before it is pushed, as a camera's driver would.
fn latency() -> Result<()> {
    const DIM: (usize, usize) = (512, 512);
    const FRAME_COUNT: usize = 20_000;
    let scan = Video::params().dim(DIM).bit_depth(16).fps(20_000.0).frames(401).build()?.to_array::<u16>();
    let checkerboard = Array2::from_shape_fn(DIM, |(row, column)| u16::MAX * ((row + column) % 2) as u16);
    // Spots that cool with a time constant of 0.15 s, and are reheated every 0.25 s.
    let draw_spots = |frame: &mut Array2<u16>, index: usize| {
        let level = 25_700 + (39_000.0 * (-((index % 5000) as f64) / 3000.0).exp()) as u16;
        for (row, column) in meltwatch::ndarray::indices((15, 15)) {
            let (top, left) = (10 + 34 * row, 10 + 34 * column);
            frame.slice_mut(s![top..top + 4, left..left + 4]).mapv_inplace(|value| value.max(level));
        }
    };
    type Overlay<'a> = &'a dyn Fn(&mut Array2<u16>, usize);
    let cases: [(&str, Overlay); 4] = [
        ("A simulated scan", &|_, _| ()),
        ("All white", &|frame, _| frame.fill(u16::MAX)),
        ("A checkerboard", &|frame, _| {
            frame.zip_mut_with(&checkerboard, |value, &white| *value = white.max(*value))
        }),
        ("225 cooling spots", &draw_spots),
    ];
    println!(
        "| Frames of 512 x 512, 16 bits | Mean | 99.9th percentile | Worst | Alarms |\n|---|--:|--:|--:|--:|"
    );
    for (name, overlay) in cases {
        let mut detector = Detector::params().fps(20_000.0).build(DIM)?;
        let (mut frame, mut times, mut alarm_count) = (Array2::zeros(DIM), Vec::new(), 0);
        for index in 0..FRAME_COUNT {
            frame.assign(&scan.slice(s![index % scan.dim().0, .., ..]));
            // The first frames show the detector the scene and the laser.
            if let Some(age) = index.checked_sub(1000) {
                overlay(&mut frame, age);
            }
            let start = Instant::now();
            alarm_count += black_box(detector.push(index as u64, frame.view())?).alarms().len();
            times.push(1e6 * start.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        let (mean, tail) =
            (times.iter().sum::<f64>() / FRAME_COUNT as f64, times[FRAME_COUNT - FRAME_COUNT / 1000]);
        println!(
            "| {name} | {mean:.1} µs | {tail:.0} µs | {:.0} µs | {alarm_count} |",
            times[FRAME_COUNT - 1]
        );
    }
    Ok(())
}
