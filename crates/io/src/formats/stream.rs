//! Random, concurrent access to a source that only decodes forwards.
//!
//! Decoded images are appended to a temporary file, so that each is decoded once in any order of access. If the
//! file would not fit, a backward access restarts the decoder.

use super::Reader;
use crate::colour::SampleLayout;
use crate::file::{read_exact_at, write_all_at};
use crate::sample::Raster;
use meltwatch_core::{Image, Result};
use std::collections::VecDeque;
use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};

/// Without a cache file, decoders are kept open so that threads at different indices do not restart each other's.
const MAX_DECODERS: usize = 16;
/// Without a cache file, the memory for skipped images, which a neighbouring thread is about to request.
const MAX_SKIPPED_BYTES: u64 = 64 << 20;

/// One pass over the images.
pub(super) trait Decoder: Send {
    /// Fills `bytes` with the next image.
    fn read_next(&mut self, bytes: &mut [u8]) -> Result<()>;
    /// Verifies the end of the stream, after the last image.
    fn finish(&mut self) -> Result<()>;
}

pub(super) struct Stream {
    raster: Raster,
    len: usize,
    start: Box<dyn Fn() -> Result<Box<dyn Decoder>> + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each decoder with the index of its next image, the least recently used first.
    decoders: Vec<(usize, Box<dyn Decoder>)>,
    skipped: VecDeque<(usize, Vec<u8>)>,
    /// Holds the first `cached_count` images.
    cache: Option<Arc<File>>,
    cached_count: usize,
    is_started: bool,
}

impl Stream {
    pub fn new(
        raster: Raster,
        len: usize,
        start: impl Fn() -> Result<Box<dyn Decoder>> + Send + Sync + 'static,
    ) -> Self {
        Self { raster, len, start: Box::new(start), state: Mutex::default() }
    }

    /// An unnamed file, if the images take at most half of the available space.
    fn create_cache(&self) -> Option<Arc<File>> {
        let required = self.raster.byte_count().saturating_mul(self.len as u64);
        let fits = self.len > 1 && required <= fs4::available_space(std::env::temp_dir()).ok()? / 2;
        fits.then(tempfile::tempfile)?.ok().map(Arc::new)
    }

    fn read_bytes(&self, index: usize, bytes: &mut [u8]) -> Result<()> {
        let image_len = self.raster.byte_count();
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut state.is_started, true) {
            state.cache = self.create_cache();
        }
        if let Some(cache) = state.cache.clone().filter(|_| index < state.cached_count) {
            drop(state);
            return Ok(read_exact_at(&cache, index as u64 * image_len, bytes)?);
        }
        let State { decoders, skipped, cache, cached_count, .. } = &mut *state;
        let position = skipped.iter().position(|(skipped_index, _)| *skipped_index == index);
        if let Some((_, image)) = position.and_then(|position| skipped.remove(position)) {
            bytes.copy_from_slice(&image);
            return Ok(());
        }
        let usable = (0..decoders.len()).filter(|&position| decoders[position].0 <= index);
        let (next_index, mut decoder) = match usable.max_by_key(|&position| decoders[position].0) {
            Some(position) => decoders.remove(position),
            None => (0, (self.start)()?),
        };
        let capacity = (MAX_SKIPPED_BYTES / image_len).clamp(1, 256) as usize;
        for current in next_index..=index {
            decoder.read_next(bytes)?;
            if current + 1 == self.len {
                decoder.finish()?;
            }
            // The cache is only an optimisation, so a failed write releases it.
            cache.take_if(|file| write_all_at(file, current as u64 * image_len, bytes).is_err());
            *cached_count = (current + 1).max(*cached_count);
            if cache.is_none() && (1..=capacity).contains(&(index - current)) {
                skipped.drain(..(skipped.len() + 1).saturating_sub(capacity));
                skipped.push_back((current, bytes.to_vec()));
            }
        }
        if index + 1 < self.len {
            decoders.drain(..(decoders.len() + 1).saturating_sub(MAX_DECODERS));
            decoders.push((index + 1, decoder));
        }
        Ok(())
    }
}

impl Reader for Stream {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        self.raster.decode(image, &mut |bytes| self.read_bytes(index, bytes))?;
        Ok(SampleLayout::Channels(self.raster.channels))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    struct CountingDecoder(u8, Arc<AtomicUsize>);

    impl Decoder for CountingDecoder {
        fn read_next(&mut self, bytes: &mut [u8]) -> Result<()> {
            bytes.fill(self.0);
            self.0 += 1;
            self.1.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }

        fn finish(&mut self) -> Result<()> {
            Ok(())
        }
    }

    #[test]
    fn each_image_is_decoded_once_with_a_cache_and_correctly_without() {
        for has_cache in [true, false] {
            let decode_count = Arc::new(AtomicUsize::new(0));
            let counter = decode_count.clone();
            let start =
                move || -> Result<Box<dyn Decoder>> { Ok(Box::new(CountingDecoder(0, counter.clone()))) };
            let stream = Stream::new(Raster::packed((2, 2), 8), 50, start);
            stream.state.lock().unwrap().is_started = !has_cache;
            for index in (0..50).rev().chain(0..50).chain([30, 3]) {
                let mut bytes = [0; 4];
                stream.read_bytes(index, &mut bytes).unwrap();
                assert_eq!(bytes, [index as u8; 4]);
            }
            assert_eq!(decode_count.load(Ordering::Relaxed) == 50, has_cache);
        }
    }
}
