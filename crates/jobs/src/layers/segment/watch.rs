//! Follows a directory as the machine fills it.
//!
//! Each layer depends on those below it, so a layer that arrives late or is rewritten restarts the build. A checkpoint
//! lets a later watch continue where this one ended.

use super::build::{BuildRun, RunState};
use super::inputs::{Inputs, Setup};
use super::{JOB, SegmentOptions, SegmentSummary};
use crate::output::OutputDirectory;
use meltwatch_core::{Error, ErrorKind, Progress, Result};
use meltwatch_io::has_images;
use meltwatch_layers::monitor::MonitorState;
use meltwatch_report::Slider;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The report is rewritten after every layer, so its slider is small: this many pictures in this many bytes.
const SLIDER_SIZE: (usize, usize) = (40, 1_200_000);
/// Each poll checks this many processed layers for changes: the newest, and as many others in rotation.
const RECHECKED_LAYERS: usize = 16;
/// The checkpoint is saved when nothing has arrived for this long, and on exit.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(2);
const CHANNEL_DELAY: Duration = Duration::from_secs(2);
const CHECKPOINT_FILE: &str = ".checkpoint";

/// The length and modification time of a file.
type FileStamp = Option<(u64, SystemTime)>;
/// A layer's stem, and the stamp of each of its files.
type LayerStamp = (String, Vec<FileStamp>);

fn stamp_file(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn stamp_layer(inputs: &Inputs, index: usize) -> LayerStamp {
    (
        inputs.list()[index].stem.clone(),
        inputs.list_layer_files(index).map(|path| stamp_file(path?)).collect(),
    )
}

/// As [`segment`](super::segment), but continues as layers arrive, and resumes an earlier watch of the same directory.
///
/// After each change the results are updated, and `on_update` gets the summary. It ends when it is cancelled, or
/// when nothing has changed for `idle`.
pub fn watch(
    options: &SegmentOptions,
    idle: Option<Duration>,
    mut on_update: impl FnMut(&SegmentSummary) -> Result<()>,
    progress: &Progress,
) -> Result<SegmentSummary> {
    if let Some(path) = options.layers.iter().find(|path| !path.is_dir()) {
        return Err(Error::input("is not a directory, so it cannot be watched").in_file(path));
    }
    let setup = Setup::load(options)?;
    // Invalid parameters are reported before the first layer arrives, which may state the pixel size.
    match setup.build_monitor(options, None, true) {
        Err(error) if error.kind() != ErrorKind::AmbiguousInput => return Err(error),
        _ => {}
    }
    let has_timed_out =
        |last_change: Instant| idle.is_some_and(|idle| last_change.elapsed() > idle.max(3 * POLL_INTERVAL));
    let start = Instant::now();
    while !options
        .layers
        .iter()
        .try_fold(true, |all, path| has_images(path, &options.read).map(|has| all && has))?
    {
        progress.check_cancelled()?;
        if has_timed_out(start) {
            return Err(Error::input("no layer arrived").in_file(&options.layers[0]));
        }
        std::thread::sleep(POLL_INTERVAL);
    }

    let directory_stamps = stamp_directories(options, &setup);
    // The other channels of the first layer may still be on their way.
    let inputs = Inputs::open(options, &setup).or_else(|_| {
        std::thread::sleep(CHANNEL_DELAY);
        Inputs::open(options, &setup)
    })?;
    let output = OutputDirectory::resume(&options.output_directory, JOB, inputs.files(options))?;
    let run = create_run(options, &setup, &output, &inputs)?;
    let (processed, pending, last_change) = (Vec::new(), Vec::new(), Instant::now());
    let mut watcher = Watcher {
        options,
        setup: &setup,
        output: &output,
        inputs,
        run,
        directory_stamps,
        processed,
        pending,
        poll_count: 0,
        last_change,
    };
    if watcher.load_checkpoint() {
        on_update(&watcher.run.publish(&watcher.inputs, false)?)?;
    }
    let mut is_saved = true;
    let outcome = loop {
        match watcher.poll(progress) {
            Ok(true) => {
                on_update(&watcher.run.publish(&watcher.inputs, false)?)?;
                (is_saved, watcher.last_change) = (false, Instant::now());
            }
            Ok(false) if has_timed_out(watcher.last_change) => break Ok(()),
            Ok(false) if !is_saved && watcher.last_change.elapsed() > CHECKPOINT_DELAY => {
                watcher.save_checkpoint()?;
                is_saved = true;
            }
            Ok(false) => {}
            Err(error) if error.kind() == ErrorKind::Cancelled => break Err(error),
            Err(error) => return Err(error),
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    if !is_saved {
        watcher.save_checkpoint()?;
    }
    outcome?;
    if watcher.processed.is_empty() {
        return Err(Error::input("no complete layer arrived").in_file(&options.layers[0]));
    }
    watcher.run.publish(&watcher.inputs, true)
}

fn stamp_directories(options: &SegmentOptions, setup: &Setup) -> Vec<FileStamp> {
    options.layers.iter().chain(&setup.plate.masks).map(|path| stamp_file(path)).collect()
}

fn create_run<'a>(
    options: &'a SegmentOptions,
    setup: &'a Setup,
    output: &'a OutputDirectory,
    inputs: &Inputs,
) -> Result<BuildRun<'a>> {
    let state = RunState::new(Slider::new(SLIDER_SIZE.0).budget(SLIDER_SIZE.1));
    Ok(BuildRun::new(options, setup, output, setup.build_monitor(options, Some(inputs), true)?, state))
}

struct Watcher<'a> {
    options: &'a SegmentOptions,
    setup: &'a Setup,
    output: &'a OutputDirectory,
    inputs: Inputs,
    run: BuildRun<'a>,
    directory_stamps: Vec<FileStamp>,
    processed: Vec<LayerStamp>,
    /// The layers after those, as the last poll saw them.
    pending: Vec<LayerStamp>,
    poll_count: usize,
    last_change: Instant,
}

impl Watcher<'_> {
    /// Processes the layers that are ready, and returns whether there were any.
    fn poll(&mut self, progress: &Progress) -> Result<bool> {
        progress.check_cancelled()?;
        self.poll_count += 1;
        let stamps = stamp_directories(self.options, self.setup);
        // Some file systems keep times to a second or two, so the directory is listed now and then regardless.
        if stamps != self.directory_stamps || self.poll_count.is_multiple_of(50) {
            (self.directory_stamps, self.inputs) = (stamps, Inputs::open(self.options, self.setup)?);
        }
        let count = self.processed.len();
        let rotating = (0..RECHECKED_LAYERS)
            .filter_map(|step| (self.poll_count * RECHECKED_LAYERS + step).checked_rem(count));
        if !self
            .is_unchanged(&self.processed, (count.saturating_sub(RECHECKED_LAYERS)..count).chain(rotating))
        {
            self.run = create_run(self.options, self.setup, self.output, &self.inputs)?;
            self.processed.clear();
        }

        let current: Vec<_> = (self.processed.len()..self.inputs.list().len())
            .map(|index| stamp_layer(&self.inputs, index))
            .collect();
        // A layer is ready once it is unchanged from one poll to the next, and all its files are present.
        let steady_count =
            current.iter().zip(&self.pending).take_while(|(now, before)| now == before).count();
        let is_complete = |(_, files): &LayerStamp| files.iter().all(Option::is_some);
        let ready_count = current[..steady_count].iter().rposition(is_complete).map_or(0, |last| last + 1);
        if current != self.pending {
            self.last_change = Instant::now();
        }
        self.pending = current;
        if ready_count == 0 {
            return Ok(false);
        }
        if self.processed.is_empty() {
            self.output.remove_where(|name| name.contains('/') || name == CHECKPOINT_FILE)?;
        }
        let outcome = self.run.extend(&self.inputs, self.processed.len() + ready_count, progress);
        let done_count = self.run.state.layer_count - self.processed.len();
        self.processed.extend(self.pending.drain(..done_count));
        outcome.map(|()| true)
    }

    /// Whether the listed layers start with `stamps`, of which the files at `indices` are compared.
    fn is_unchanged(&self, stamps: &[LayerStamp], mut indices: impl Iterator<Item = usize>) -> bool {
        stamps.len() <= self.inputs.list().len()
            && indices.all(|index| stamp_layer(&self.inputs, index) == stamps[index])
    }

    /// Everything but the layers that the results depend on.
    fn create_checkpoint_key(&self) -> String {
        let SegmentOptions { pixel_size, layer_height, contrast, significance, probabilities, read, .. } =
            self.options;
        let plate = &self.setup.plate;
        let build_files: Vec<_> =
            self.options.plate.files().filter(|path| path.is_file()).map(|path| stamp_file(path)).collect();
        let geometry =
            plate.geometry.as_ref().map(|geometry| (geometry.fingerprint(), geometry.supports().len()));
        let parameters = (pixel_size, layer_height, contrast, significance, probabilities, read);
        format!(
            "{:?}",
            (env!("CARGO_PKG_VERSION"), parameters, &self.setup.model_checksum, geometry, build_files)
        )
    }

    fn save_checkpoint(&self) -> Result<()> {
        let checkpoint =
            (self.create_checkpoint_key(), &self.processed, self.run.monitor.state(), &self.run.state);
        let mut bytes = postcard::to_stdvec(&checkpoint).map_err(std::io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        self.output.write(CHECKPOINT_FILE, bytes)
    }

    /// Continues from the checkpoint, if it is of the same inputs and parameters and its outputs are intact.
    fn load_checkpoint(&mut self) -> bool {
        let bytes = std::fs::read(self.output.path().join(CHECKPOINT_FILE)).unwrap_or_default();
        let payload =
            bytes.split_last_chunk().filter(|(payload, sum)| crc32fast::hash(payload).to_le_bytes() == **sum);
        let checkpoint: Option<(String, Vec<LayerStamp>, MonitorState, RunState)> =
            payload.and_then(|(payload, _)| postcard::from_bytes(payload).ok());
        let Some((key, stamps, monitor, state)) = checkpoint else { return false };
        let is_valid = key == self.create_checkpoint_key()
            && !stamps.is_empty()
            && self.is_unchanged(&stamps, 0..stamps.len())
            && state.are_outputs_intact(self.output);
        if is_valid {
            self.run.monitor.restore(monitor);
            (self.processed, self.run.state) = (stamps, state);
        }
        is_valid
    }
}
