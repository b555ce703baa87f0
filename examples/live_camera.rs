//! A live loop: the driver lends a padded buffer for each frame, and drops some frames.

use meltwatch::camera_view;
use meltwatch::hotspots::Detector;
use meltwatch::ndarray::{Array2, s};
use meltwatch::sim::video::Video;

const DIM: (usize, usize) = (71, 121);
/// The pixels from the start of one row to the next.
const STRIDE: usize = 128;

/// Stands in for a camera's driver, and calls back with each frame's id and buffer.
fn grab(mut on_frame: impl FnMut(u64, &[u16]) -> meltwatch::Result<()>) -> meltwatch::Result<()> {
    let video = Video::params().bit_depth(12).hot_spots(3).build()?.to_array::<u16>();
    let mut buffer = Array2::from_elem((DIM.0, STRIDE), u16::MAX);
    for (id, frame) in (0..).zip(video.outer_iter()).filter(|(id, _)| !(400..405).contains(id)) {
        buffer.slice_mut(s![.., ..DIM.1]).assign(&frame);
        on_frame(id, buffer.as_slice().unwrap_or_default())?;
    }
    Ok(())
}

fn main() -> meltwatch::Result<()> {
    let mut detector = Detector::params().fps(300.0).build(DIM)?;
    grab(|id, buffer| {
        let outcome = detector.push(id, camera_view(buffer, DIM, STRIDE)?)?;
        if let Some(reason) = outcome.not_assessed() {
            println!("frame {id}: not assessed ({reason})");
        }
        for event in outcome.alarms() {
            println!("frame {id}: ALARM at ({:.0}, {:.0})", event.x, event.y);
        }
        for event in outcome.ended() {
            println!("frame {id}: it lasted {:.0} ms", 1000.0 * event.duration);
        }
        Ok(())
    })?;
    println!("end of the layer: {} still hot", detector.flush().ended().len());
    Ok(())
}
