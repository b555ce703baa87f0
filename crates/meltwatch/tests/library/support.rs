use meltwatch::hotspots::CurveSet;
use meltwatch::layers::segmenter::LabelledLayer;
use meltwatch::ndarray::{Array3, s};
use meltwatch::sim::{layers::Build, video::Video};
use meltwatch::{Frames, Image, Pixel};
use std::path::PathBuf;

/// The path of a file of the real data.
pub fn get_real_path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MELTWATCH_DATA").expect("MELTWATCH_DATA is not set")).join(name)
}

/// A complete video or volume of the real data.
pub fn read_real_stack<P: Pixel>(name: &str) -> Array3<P> {
    let source = meltwatch::io::open(get_real_path(name), &Default::default()).unwrap();
    let (info, mut image) = (source.info(), Image::default());
    let mut stack = Array3::default((info.len, info.dim.0, info.dim.1));
    for index in 0..info.len {
        source.read_into(index, &mut image).unwrap();
        stack.slice_mut(s![index, .., ..]).assign(&image.to_f32().mapv(P::from_f32));
    }
    stack
}

/// Runs `work` on this many threads.
pub fn run_on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The labelled curves of a simulated video for each seed.
pub fn curves(seeds: std::ops::Range<u64>) -> CurveSet {
    let mut set = CurveSet::params().build().unwrap();
    for seed in seeds {
        let video = Video::params().varied(seed).hot_spots(9).build().unwrap();
        set.add_video(&video, |frame, x, y| Some(video.is_hot(frame, x, y))).unwrap();
    }
    set
}

/// Simulated crops with their truth.
pub fn crops(count: usize, seed: u64) -> Vec<LabelledLayer> {
    let crops = Build::params().seed(seed).samples(count).unwrap();
    crops.iter().map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect()
}
