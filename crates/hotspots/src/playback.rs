//! Reads a recording in order, one batch ahead of its consumer.

use meltwatch_core::{Frames, Image, ImageMetadata, PixelView, Progress, Result};

/// Frames are read ahead in batches of about this many pixels, which stay in the cache.
const BATCH_PIXELS: usize = 1 << 19;

/// The current frame of a recording, and those before it that are still in memory.
pub(crate) struct RecentFrames<'a> {
    video: &'a dyn Frames,
    index: usize,
    previous_batch: &'a [Image],
    /// The current batch, up to and including the current frame.
    batch: &'a [Image],
    pub id: u64,
    pub metadata: ImageMetadata,
}

impl RecentFrames<'_> {
    pub fn view(&self) -> PixelView<'_> {
        self.batch[self.batch.len() - 1].view()
    }

    #[cfg(feature = "paper")]
    pub fn is_last(&self) -> bool {
        self.index + 1 == self.video.info().len
    }

    /// The id and pixels of the frame `count` frames earlier, or else of the earliest one in memory.
    pub fn earlier(&self, count: usize) -> (u64, &Image) {
        let count = count.min(self.previous_batch.len() + self.batch.len() - 1);
        let image = self
            .previous_batch
            .iter()
            .chain(self.batch)
            .nth_back(count)
            .expect("count is within the batches");
        (self.video.id(self.index - count), image)
    }
}

/// Calls `consume` for each frame, while another thread reads the next batch. If `fps` is not the video's own
/// rate, its timestamps are scaled to match.
pub(crate) fn for_each_frame(
    video: &dyn Frames,
    fps: f64,
    progress: &Progress,
    consume: &mut (dyn FnMut(&RecentFrames) -> Result<()> + Send),
) -> Result<()> {
    let info = video.info();
    let batch_length = (BATCH_PIXELS / (info.dim.0 * info.dim.1).max(1)).max(2);
    let time_scale = info.fps.map_or(1.0, |stated| stated / fps);
    let metadata = ImageMetadata::default().white_level(info.white_level);
    let (mut batches, mut start): ([Vec<Image>; 3], usize) = Default::default();
    while start < info.len {
        let [previous_batch, current, next] = &mut batches;
        let end = start + current.len();
        next.resize_with(batch_length.min(info.len - end), Image::default);
        let consume_batch = || {
            (start..end).try_for_each(|index| {
                let (id, metadata) = (
                    video.id(index),
                    metadata.timestamp(video.timestamp(index).map(|time| time * time_scale)),
                );
                consume(&RecentFrames {
                    video,
                    index,
                    previous_batch,
                    batch: &current[..=index - start],
                    id,
                    metadata,
                })
            })
        };
        let read_batch = || (end..).zip(next).try_for_each(|(index, image)| video.read_into(index, image));
        let (consumed, read) = rayon::join(consume_batch, read_batch);
        consumed.and(read)?;
        progress.report("frames", end, info.len)?;
        batches.rotate_left(1);
        start = end;
    }
    Ok(())
}
