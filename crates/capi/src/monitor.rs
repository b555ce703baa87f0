//! The layer monitor.

use crate::pointers::{
    ResultWriter, borrow_slice, create_handle, filter_nonzero, free_handle, get_item, read_params, require,
    set_optional,
};
use crate::status::{StringPool, run_guarded};
use crate::{
    MeltwatchBuildResult, MeltwatchCalibration, MeltwatchGeometry, MeltwatchImage, MeltwatchIndication,
    MeltwatchLayerModel, MeltwatchLayerResult, MeltwatchPartVerdict, MeltwatchStatus,
};
use meltwatch::layers::monitor::{Indication, LayerInput, LayerReport, Monitor, MonitorParams};
use meltwatch::{Error, ImageMetadata, PartVerdict, Result, check};

/// The value in a mask of a pixel that was not assessed.
pub const MELTWATCH_UNASSESSED: u8 = 255;

/// Finds anomalies in the layers of a build.
pub struct MeltwatchMonitor {
    monitor: Monitor,
    white_level: Option<f32>,
    /// The report of the last push, if that succeeded.
    report: Option<LayerReport>,
    /// The lists of the last push or summary.
    indications: Vec<Indication>,
    part_verdicts: Vec<PartVerdict>,
    strings: StringPool,
}

/// The parameters of a monitor. None is required.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchMonitorParams {
    /// Set this to `sizeof(MeltwatchMonitorParams)`.
    pub struct_size: u32,
    /// The grey value at which the sensor saturates. Default: from the images.
    pub white_level: f32,
    /// The fraction by which the faintest flaw to be found is off its expected signal.
    pub contrast: f32,
    /// The number of standard deviations from which a deviation is flagged.
    pub significance: f32,
    /// The side of a pixel in millimetres. Default: unknown.
    pub pixel_size: f64,
    /// The thickness of a layer in millimetres. Default: unknown.
    pub layer_height: f64,
    /// Optional: a model that replaces the search for hot and cold regions.
    pub model: *const MeltwatchLayerModel,
    /// Optional: the map to the plate. Default: found from `geometry` and `pixel_size`.
    pub calibration: *const MeltwatchCalibration,
    /// Optional: the nominal build, which names the parts and explains designed holes.
    pub geometry: *const MeltwatchGeometry,
}

impl MeltwatchMonitorParams {
    unsafe fn build(&self) -> Result<MeltwatchMonitor> {
        // SAFETY: by the contract, each handle is null or live.
        let (model, calibration, geometry) =
            unsafe { (self.model.as_ref(), self.calibration.as_ref(), self.geometry.as_ref()) };
        let mut params = Monitor::params()
            .retain_layers(false)
            .pixel_size(filter_nonzero(self.pixel_size))
            .layer_height(filter_nonzero(self.layer_height))
            .calibration(calibration.map(|fit| fit.0.calibration))
            .geometry(geometry.map(|geometry| geometry.0.clone()));
        params = set_optional(params, filter_nonzero(self.contrast), MonitorParams::contrast);
        params = set_optional(params, filter_nonzero(self.significance), MonitorParams::significance);
        params = set_optional(params, model.map(|model| model.0.clone()), MonitorParams::segmenter);
        let (report, indications, part_verdicts, strings) = Default::default();
        let white_level = filter_nonzero(self.white_level);
        Ok(MeltwatchMonitor {
            monitor: params.build()?,
            white_level,
            report,
            indications,
            part_verdicts,
            strings,
        })
    }
}

/// Runs `body` on a monitor, and writes its value to `output`.
unsafe fn call_monitor<T: Copy>(
    monitor: *mut MeltwatchMonitor,
    (output, name): (*mut T, &'static str),
    body: impl FnOnce(&mut MeltwatchMonitor) -> Result<T>,
) -> MeltwatchStatus {
    run_guarded(|| {
        // SAFETY: by the contract, each pointer is null or valid, and no other thread uses the monitor.
        let (handle, output) =
            unsafe { (require(monitor.as_mut(), "monitor")?, ResultWriter::new(output, name)?) };
        output.write(body(handle)?);
        Ok(())
    })
}

/// Creates a monitor. Its memory does not grow with the number of layers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_create(
    params: *const MeltwatchMonitorParams,
    monitor: *mut *mut MeltwatchMonitor,
) -> MeltwatchStatus {
    // SAFETY: the contract covers both pointers, and the parameters are numbers and pointers alone.
    unsafe { create_handle(monitor, "monitor", || read_params(params)?.build()) }
}

/// Assesses layer `number`, which must be higher than the last. `top_mm` is the height of its top, or NaN to derive
/// that from the number. `channels` is an array of one image, or of as many as the model takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_push(
    monitor: *mut MeltwatchMonitor,
    number: u64,
    top_mm: f64,
    channels: *const MeltwatchImage,
    channel_count: u32,
    result: *mut MeltwatchLayerResult,
) -> MeltwatchStatus {
    let push = |handle: &mut MeltwatchMonitor| {
        (handle.report, handle.indications) = (None, Vec::new());
        check::ensure(channel_count > 0, "channel_count", channel_count, "at least 1")?;
        // SAFETY: by the contract, `channels` has `channel_count` images, each with its pixels.
        let views: Result<Vec<_>> = unsafe {
            borrow_slice(channels, channel_count as usize, "channels")?
                .iter()
                .map(|image| image.view())
                .collect()
        };
        let layer = LayerInput::from_channels(views?).height((!top_mm.is_nan()).then_some(top_mm));
        let layer = layer.metadata(ImageMetadata::default().white_level(handle.white_level));
        let report = handle.report.insert(handle.monitor.push_layer(number, layer)?);
        handle.indications = handle.monitor.active_indications();
        let result = MeltwatchLayerResult::new(report, handle.indications.len());
        handle.indications.append(&mut report.ended);
        Ok(result)
    };
    // SAFETY: the contract covers both pointers.
    unsafe { call_monitor(monitor, (result, "result"), push) }
}

/// Copies the last layer's mask, row by row without padding, into `length` bytes: 0 where it is normal, else a
/// `class_id` or `MELTWATCH_UNASSESSED`. `length` must be its width times its height.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_copy_mask(
    monitor: *const MeltwatchMonitor,
    mask: *mut u8,
    length: usize,
) -> MeltwatchStatus {
    run_guarded(|| {
        // SAFETY: by the contract, the handle is null or live.
        let handle = require(unsafe { monitor.as_ref() }, "monitor")?;
        let target = require(std::ptr::NonNull::new(mask), "mask")?;
        let report =
            handle.report.as_ref().ok_or_else(|| Error::input("there is no mask until a push succeeds"))?;
        let (rows, columns) = report.dim;
        check::ensure(length == rows * columns, "length", length, format_args!("{columns} x {rows}"))?;
        let mut pixels: Vec<u8> = report.mask().into_iter().collect();
        for run in report.unassessed_runs() {
            pixels[run.row as usize * columns..][run.columns()].fill(MELTWATCH_UNASSESSED);
        }
        // SAFETY: by the contract, `mask` has `length` bytes, as `pixels` does.
        unsafe { target.as_ptr().copy_from_nonoverlapping(pixels[..length].as_ptr(), length) };
        Ok(())
    })
}

/// Summarises the build as if it ended with the last layer. More layers may follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_summarise(
    monitor: *mut MeltwatchMonitor,
    result: *mut MeltwatchBuildResult,
) -> MeltwatchStatus {
    let summarise = |handle: &mut MeltwatchMonitor| {
        let results = handle.monitor.results();
        let summary = MeltwatchBuildResult::from(&results);
        (handle.indications, handle.part_verdicts) = (results.indications, results.part_verdicts);
        Ok(summary)
    };
    // SAFETY: the contract covers both pointers.
    unsafe { call_monitor(monitor, (result, "result"), summarise) }
}

/// Gets an indication of the last push or summary.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_get_indication(
    monitor: *mut MeltwatchMonitor,
    index: u32,
    indication: *mut MeltwatchIndication,
) -> MeltwatchStatus {
    let convert = |handle: &mut MeltwatchMonitor| {
        Ok(MeltwatchIndication::new(get_item(&handle.indications, index)?, &mut handle.strings))
    };
    // SAFETY: the contract covers both pointers.
    unsafe { call_monitor(monitor, (indication, "indication"), convert) }
}

/// Gets the verdict on a part from the last summary.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_get_part_verdict(
    monitor: *mut MeltwatchMonitor,
    index: u32,
    verdict: *mut MeltwatchPartVerdict,
) -> MeltwatchStatus {
    let convert = |handle: &mut MeltwatchMonitor| {
        Ok(MeltwatchPartVerdict::new(get_item(&handle.part_verdicts, index)?, &mut handle.strings))
    };
    // SAFETY: the contract covers both pointers.
    unsafe { call_monitor(monitor, (verdict, "verdict"), convert) }
}

/// Frees a monitor. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_monitor_free(monitor: *mut MeltwatchMonitor) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(monitor) }
}
