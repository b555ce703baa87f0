//! The paper's classifiers of brightness curves.

use crate::convert::{
    Keywords, Reduced, Table, call_setters, collect_items, ensure_same_length, from_choices, from_class,
    reduce_model,
};
use crate::detector::parse_scan_log;
use crate::error::{Result, invalid_parameter};
use crate::execution::{run_cancellable, run_detached};
use crate::frames::FramesArgument;
use meltwatch::hotspots::{CurveSet, CurveSetParams, DefectZone, Method, Model, Voting, Zones};
use meltwatch::io::{HOTSPOT_MODEL, load_model, save_model};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use std::path::PathBuf;

from_choices!(Method; "kmeans" => KMeans, "svm" => Svm, "mlp" => Mlp);
from_choices!(Voting; "all" => All, "majority" => Majority);
from_class!(HotspotModel => Model);

fn read_zones(table: &Bound<PyAny>) -> Result<Zones> {
    let mut table = Table::new(table, "zones");
    let (x, y, radii) =
        (table.require_column("x")?, table.require_column("y")?, table.require_column("radius")?);
    let first_frames = table.find_column("first_frame")?.unwrap_or_else(|| vec![0; x.len()]);
    let last_frames = table.find_column("last_frame")?.unwrap_or_else(|| vec![u64::MAX; x.len()]);
    let to_zone = |index: usize| {
        DefectZone::disc(x[index], y[index], radii[index]).during(first_frames[index]..=last_frames[index])
    };
    Ok(Zones { zones: (0..x.len()).map(to_zone).collect(), ..Zones::default() })
}

/// Classifiers of brightness curves, for one frame rate and bit depth. Make one with `fit` or `load`.
#[pyclass(frozen, module = "meltwatch")]
pub struct HotspotModel(Model);

#[pymethods]
impl HotspotModel {
    /// Trains on a sequence of videos. zones has a table for each: discs of x, y, radius and optionally first_frame
    /// and last_frame, in which a region is hot. Only k-means needs no zones.
    ///
    /// Options:
    ///     methods: any of "kmeans", "svm" (the default) and "mlp".
    ///     voting: "all" (the default) or "majority".
    ///     length: the samples in a curve. Default: 10.
    ///     fps, threshold, scan_log, clock_offset: as for `Detector`.
    ///     seed: the seed of everything random.
    #[staticmethod]
    #[pyo3(signature = (videos, zones=None, *, progress=None, **options))]
    fn fit(
        videos: &Bound<PyAny>,
        zones: Option<&Bound<PyAny>>,
        progress: Option<&Bound<PyAny>>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Self> {
        let py = videos.py();
        let (curve_params, model_params, fps, methods) = Keywords::parse(options, |keywords| {
            let (mut curve_params, mut model_params) = (CurveSet::params(), Model::params());
            call_setters!(keywords, curve_params; length, threshold, fps);
            call_setters!(keywords, model_params; voting, seed);
            let curve_params =
                parse_scan_log(keywords)?.into_iter().fold(curve_params, CurveSetParams::scan_log);
            Ok((curve_params, model_params, keywords.get("fps")?, keywords.get::<Vec<Method>>("methods")?))
        })?;
        let videos =
            collect_items(videos, "videos", |video| FramesArgument::borrow(video, "each of videos"))?;
        let zones = match zones {
            Some(zones) => collect_items(zones, "zones", read_zones)?,
            None if methods.as_deref() == Some(&[Method::KMeans]) => vec![Zones::default(); videos.len()],
            None => return Err(invalid_parameter("zones", "None", "given unless `methods` is \"kmeans\"")),
        };
        ensure_same_length(("videos", videos.len()), ("zones", zones.len()))?;
        let frames = videos.iter().map(|video| video.view_video(py, fps)).collect::<Result<Vec<_>>>()?;
        run_cancellable(py, progress, |progress| {
            let mut curves = curve_params.progress(progress).build()?;
            for (frames, zones) in frames.iter().zip(&zones) {
                curves.add_video(&**frames, |frame, x, y| zones.label(frame, x, y))?;
            }
            let model_params = methods.iter().fold(model_params, |params, methods| params.methods(methods));
            model_params.progress(progress).fit(&curves).map(Self)
        })
    }

    /// The frame rate that it was trained at.
    #[getter]
    fn fps(&self) -> f64 {
        self.0.fps()
    }

    /// The bit depth that it was trained at.
    #[getter]
    fn bit_depth(&self) -> u8 {
        self.0.bit_depth()
    }

    /// Reads a model file, as `meltwatch hotspots train` writes it.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        run_detached(py, || load_model(path, HOTSPOT_MODEL).map(Self))
    }

    /// Writes a model file. It replaces only a model of the same kind.
    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        run_detached(py, || save_model(path, HOTSPOT_MODEL, &self.0))
    }

    /// Reads the contents of a model file.
    #[classmethod]
    fn from_bytes(_class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        Ok(Self(Model::from_bytes(data)?))
    }

    /// The contents of its model file.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(self.0.to_bytes()?)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }

    fn __repr__(&self) -> String {
        format!("<meltwatch.HotspotModel: {}>", self.0)
    }
}
