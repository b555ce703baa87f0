//! Times `push` in Rust and through the C interface, in alternation, on the same frames of 121 x 71.

#![allow(unsafe_code, reason = "it calls the C interface")]

use meltwatch::hotspots::Detector;
use meltwatch::ndarray::Array3;
use meltwatch::sim::video::Video;
use meltwatch_c::*;
use std::hint::black_box;
use std::time::Instant;

const FRAME_COUNT: usize = 300;

fn time_rust(video: &Array3<u8>) -> meltwatch::Result<f64> {
    let mut detector = Detector::params().fps(300.0).build((71, 121))?;
    let start = Instant::now();
    for (id, frame) in (0..).zip(video.outer_iter()) {
        black_box(detector.push(id, frame)?.verdict());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn time_c(video: &Array3<u8>) -> f64 {
    let struct_size = size_of::<MeltwatchDetectorParams>() as u32;
    let params =
        MeltwatchDetectorParams { struct_size, width: 121, height: 71, fps: 300.0, ..Default::default() };
    let mut result =
        MeltwatchFrameResult { struct_size: size_of::<MeltwatchFrameResult>() as u32, ..Default::default() };
    // A function pointer cannot be inlined, like a call into a shared library.
    let push: unsafe extern "C" fn(_, _, _, _, _) -> _ = black_box(meltwatch_detector_push);
    let mut detector = std::ptr::null_mut();
    // SAFETY: every pointer refers to a local or to a frame of `video`, and the handle is freed once.
    unsafe {
        assert_eq!(meltwatch_detector_create(&params, &mut detector), MeltwatchStatus::Ok);
        let start = Instant::now();
        for (id, frame) in (0..).zip(video.outer_iter()) {
            let data = frame.as_ptr().cast();
            let image = MeltwatchImage {
                data,
                pixel_type: MELTWATCH_PIXEL_U8,
                width: 121,
                height: 71,
                row_stride: 0,
            };
            assert_eq!(push(detector, id, f64::NAN, &raw const image, &raw mut result), MeltwatchStatus::Ok);
        }
        let seconds = start.elapsed().as_secs_f64();
        meltwatch_detector_free(detector);
        seconds
    }
}

fn main() -> meltwatch::Result<()> {
    let video = Video::params().frames(FRAME_COUNT).hot_spots(2).build()?.to_array::<u8>();
    let (mut rust, mut c) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..1000 {
        (rust, c) = (rust.min(time_rust(&video)?), c.min(time_c(&video)));
    }
    let [rust_ns, c_ns] = [rust, c].map(|seconds| seconds * 1e9 / FRAME_COUNT as f64);
    println!("Rust: {rust_ns:.0} ns a frame. C: {c_ns:.0} ns, {:+.1}%", 100.0 * (c / rust - 1.0));
    Ok(())
}
