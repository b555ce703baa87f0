from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Final, Literal, Self, SupportsIndex, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

from meltwatch._record import Record

__all__ = [
    "UNLABELLED",
    "Bank",
    "Calibration",
    "Detector",
    "Forest",
    "FrameResult",
    "Frames",
    "Geometry",
    "HotspotModel",
    "KMeans",
    "LayerRecords",
    "Layers",
    "Masks",
    "Monitor",
    "Segmenter",
    "Solid",
    "__version__",
    "align_layers",
    "assess",
    "correlate",
    "detect_hotspots",
    "evaluate_segmenter",
    "find_otsu_threshold",
    "find_pores",
    "fit_calibration",
    "fit_landmarks",
    "fit_pod",
    "label_regions",
    "read_image",
    "register_solids",
    "register_volumes",
    "resample_volume",
    "run_assess",
    "run_ct_correlate",
    "run_ct_pores",
    "run_demo",
    "run_hotspots_detect",
    "run_hotspots_train",
    "run_info",
    "run_layers_evaluate",
    "run_layers_segment",
    "run_layers_train",
    "score_labels",
    "simulate_layers",
    "simulate_plate",
    "simulate_specimen",
    "simulate_video",
    "split_folds",
]

__version__: Final[str]
UNLABELLED: Final[int]

_Path: TypeAlias = str | PathLike[str]
_Paths: TypeAlias = _Path | Sequence[_Path]
_Pixels: TypeAlias = NDArray[np.uint8 | np.uint16 | np.float32]
_Channels: TypeAlias = _Pixels | Sequence[_Pixels]
_Stack: TypeAlias = _Pixels | Frames | _Path
_MaskStack: TypeAlias = _Stack | NDArray[np.bool_]
_Spacing: TypeAlias = float | Sequence[float]
_Calibration: TypeAlias = Calibration | Mapping[str, Any]
# A DataFrame, a mapping of columns, or a sequence of rows.
_Table: TypeAlias = Any
_Progress: TypeAlias = Callable[[str, int, int], object] | None
_Classifier: TypeAlias = Literal["kmeans", "svm", "mlp"]
_Voting: TypeAlias = Literal["all", "majority"]
_DetectionMethod: TypeAlias = Literal["stillness", "kmeans", "svm", "mlp", "all", "average", "t-pca", "st-pca"]
_SegmenterMethod: TypeAlias = Literal["forest", "unet"]
_TransformModel: TypeAlias = Literal["rigid", "similarity", "affine"]

@type_check_only
class _ReadOptions(TypedDict, total=False):
    raw_shape: str | None
    raw_type: str | None
    raw_offset: int | None
    big_endian: bool | None
    channel: str | None
    colour: Literal["luma", "red", "green", "blue"] | None
    number_step: int | None
    mask_values: str | Sequence[str] | None

@final
class Frames:
    def __new__(cls, path: _Path, **options: Unpack[_ReadOptions]) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> _Pixels: ...
    def __iter__(self) -> Iterator[_Pixels]: ...
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def ids(self) -> list[int]: ...
    @property
    def timestamps(self) -> list[float] | None: ...
    @property
    def fps(self) -> float | None: ...
    @property
    def spacing(self) -> tuple[float, float, float] | None: ...
    @property
    def bit_depth(self) -> int: ...
    @property
    def white_level(self) -> float | None: ...
    @property
    def notes(self) -> list[str]: ...
    def to_array(self, *, progress: _Progress = None) -> _Pixels: ...

@final
class Layers:
    def __new__(cls, path: _Path, *, collection: bool = False, **options: Unpack[_ReadOptions]) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> _Pixels: ...
    def __iter__(self) -> Iterator[_Pixels]: ...
    @property
    def files(self) -> list[Record]: ...
    @property
    def pixel_size(self) -> float | None: ...
    @property
    def layer_height(self) -> float | None: ...
    @property
    def notes(self) -> list[str]: ...

@final
class Masks:
    def __new__(
        cls,
        path: _Path,
        *,
        role: Literal["labels", "sparse_labels", "anomalies", "pores", "nominal"] | None = None,
        mask_values: str | Sequence[str] | None = None,
        number_step: int | None = None,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> NDArray[np.uint8]: ...
    def __iter__(self) -> Iterator[NDArray[np.uint8]]: ...
    @property
    def files(self) -> list[Record]: ...
    def pair_images(self, images: Layers) -> list[int | None]: ...

def read_image(path: _Path, **options: Unpack[_ReadOptions]) -> _Pixels: ...

@type_check_only
class _DetectorOptions(TypedDict, total=False):
    fps: float | None
    roi: Sequence[int] | None
    threshold: float | None
    hits: int | None
    min_cooling_time: float | None
    min_evidence: float | None
    min_pause: float | None
    max_pause: float | None
    max_runs: int | None
    model: HotspotModel | None
    bit_depth: int | None
    scan_log: _Table | None
    clock_offset: float | None
    calibration: _Calibration | None
    geometry: Geometry | None
    first_layer: int | None
    layer_height: float | None

@final
class Detector:
    def __new__(cls, shape: Sequence[int], **options: Unpack[_DetectorOptions]) -> Self: ...
    def push(
        self, id: int, frame: _Pixels, *, timestamp: float | None = None, white_level: float | None = None
    ) -> FrameResult: ...
    def flush(self) -> FrameResult: ...
    def assign_part(self, event: Record) -> Record: ...
    @property
    def layer(self) -> int | None: ...

@final
class FrameResult:
    @property
    def alarms(self) -> list[Record]: ...
    @property
    def ended(self) -> list[Record]: ...
    @property
    def not_assessed(self) -> str | None: ...
    @property
    def verdict(self) -> Literal["normal", "not_assessed", "anomalous"]: ...
    @property
    def dropped(self) -> int: ...

def detect_hotspots(
    video: _Stack,
    *,
    progress: _Progress = None,
    method: _DetectionMethod | None = None,
    recursive: bool | None = None,
    **options: Unpack[_DetectorOptions],
) -> Record: ...

@final
class HotspotModel:
    @staticmethod
    def fit(
        videos: Iterable[_Stack],
        zones: Iterable[_Table] | None = None,
        *,
        progress: _Progress = None,
        methods: _Classifier | Sequence[_Classifier] | None = None,
        voting: _Voting | None = None,
        length: int | None = None,
        fps: float | None = None,
        threshold: float | None = None,
        scan_log: _Table | None = None,
        clock_offset: float | None = None,
        seed: int | None = None,
    ) -> HotspotModel: ...
    @property
    def fps(self) -> float: ...
    @property
    def bit_depth(self) -> int: ...
    @staticmethod
    def load(path: _Path) -> HotspotModel: ...
    def save(self, path: _Path) -> None: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

@final
class Monitor:
    def __new__(
        cls,
        *,
        pixel_size: float | None = None,
        layer_height: float | None = None,
        geometry: Geometry | None = None,
        calibration: _Calibration | None = None,
        contrast: float | None = None,
        significance: float | None = None,
        segmenter: Segmenter | None = None,
        probabilities: bool | None = None,
        departure: float | None = None,
        channel_layers: int | None = None,
        first_layer: int | None = None,
        use_history: bool | None = None,
        retain_layers: bool | None = None,
    ) -> Self: ...
    def push_layer(
        self,
        number: int,
        image: _Channels,
        *,
        height: float | None = None,
        thickness: float | None = None,
        nominal_mask: ArrayLike | None = None,
        white_level: float | None = None,
    ) -> Record: ...
    def push_unreadable(self, number: int, message: str) -> Record: ...
    def align_layers(
        self, numbers: Iterable[int], images: Iterable[_Channels], *, progress: _Progress = None
    ) -> None: ...
    def get_results(self) -> Record: ...
    def finish(self) -> list[Record]: ...
    def get_state(self) -> bytes: ...
    def restore_state(self, state: bytes) -> None: ...
    @property
    def active_indications(self) -> list[Record]: ...
    @property
    def classes(self) -> dict[int, str]: ...
    @property
    def calibration(self) -> Calibration | None: ...

@final
class LayerRecords:
    def __len__(self) -> int: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

@type_check_only
class _SegmenterOptions(TypedDict, total=False):
    method: _SegmenterMethod | None
    threshold: float | None
    smoothing: float | None
    bank: Bank | None
    full_image: bool | None
    class_names: Sequence[str] | None
    channel_names: Sequence[str] | None
    pixel_size: float | None
    seed: int | None
    paper: bool | None
    trees: int | None
    pixels: int | None
    sampling: Literal["focused", "uniform"] | None
    select: int | None
    steps: int | None
    widths: Sequence[int] | None
    batch_size: int | None
    patch_size: int | None
    learning_rate: float | None
    weight_decay: float | None

@final
class Segmenter:
    @staticmethod
    def fit(
        images: Iterable[_Channels],
        labels: Iterable[ArrayLike],
        *,
        progress: _Progress = None,
        **options: Unpack[_SegmenterOptions],
    ) -> Segmenter: ...
    def segment(self, image: _Channels) -> Record: ...
    def predict_proba(self, image: _Channels) -> NDArray[np.float32]: ...
    @property
    def classes(self) -> list[Record]: ...
    @property
    def threshold(self) -> float: ...
    @property
    def pixel_size(self) -> float | None: ...
    @property
    def importances(self) -> list[tuple[str, float]] | None: ...
    @staticmethod
    def load(path: _Path) -> Segmenter: ...
    def save(self, path: _Path) -> None: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

def evaluate_segmenter(
    images: Iterable[_Channels],
    labels: Iterable[ArrayLike],
    *,
    progress: _Progress = None,
    folds: int | None = None,
    hold_out: float | None = None,
    grouping: Literal["block", "image", "part"] | Sequence[str] | None = None,
    **options: Unpack[_SegmenterOptions],
) -> Record: ...

@type_check_only
class _PoreOptions(TypedDict, total=False):
    threshold: float | None
    material_level: float | None
    roi: Sequence[int] | None
    connectivity: Literal[6, 26] | None
    min_voxels: int | None
    min_feature_size: float | None
    gas_diameter: float | None
    round: float | None

@type_check_only
class _ArrayPoreOptions(_PoreOptions, total=False):
    spacing: _Spacing | None
    pore_mask: _MaskStack | None
    resolved_voxels: int | None
    open_pores: bool | None

def find_pores(scan: _Stack, *, progress: _Progress = None, **options: Unpack[_ArrayPoreOptions]) -> Record: ...
def correlate(
    scan: _Stack,
    layers: _Stack,
    results: Record | ArrayLike,
    *,
    progress: _Progress = None,
    part: str | Sequence[int] | None = None,
    pixel_size: float | None = None,
    layer_height: float | None = None,
    geometry: Geometry | None = None,
    calibration: _Calibration | None = None,
    nominal_masks: _MaskStack | None = None,
    landmarks: tuple[ArrayLike, ArrayLike] | None = None,
    transform: ArrayLike | None = None,
    left_handed: bool | None = None,
    tolerance: tuple[int, int] | None = None,
    seed: int | None = None,
    training_labels: bool | None = None,
    **options: Unpack[_ArrayPoreOptions],
) -> Record: ...
def assess(
    *,
    hotspots: Record | Sequence[Record] | None = None,
    layers: Record | None = None,
    ct: Record | Sequence[Record] | None = None,
    limits: Mapping[str, Any] | None = None,
    geometry: Geometry | None = None,
    tolerances: Mapping[str, tuple[float, float]] | None = None,
) -> Record: ...

@final
class Solid:
    @staticmethod
    def from_scan(volume: _MaskStack, level: float, *, spacing: _Spacing | None = None) -> Solid: ...
    @staticmethod
    def from_layers(volume: _MaskStack, level: float, *, spacing: _Spacing | None = None) -> Solid: ...

@type_check_only
class _RegistrationOptions(TypedDict, total=False):
    model: _TransformModel | None
    landmarks: tuple[ArrayLike, ArrayLike] | None
    start: ArrayLike | None

def register_solids(
    moving: Solid,
    fixed: Solid,
    *,
    progress: _Progress = None,
    mirrored: bool | None = None,
    **options: Unpack[_RegistrationOptions],
) -> Record: ...
def register_volumes(
    moving: _MaskStack,
    fixed: _MaskStack,
    *,
    progress: _Progress = None,
    moving_spacing: _Spacing | None = None,
    fixed_spacing: _Spacing | None = None,
    similarity: Literal["mutual_information", "cross_correlation", "overlap"] | None = None,
    **options: Unpack[_RegistrationOptions],
) -> Record: ...
def fit_landmarks(moving: ArrayLike, fixed: ArrayLike, *, model: _TransformModel | None = None) -> Record: ...
def resample_volume(
    volume: _MaskStack,
    transform: ArrayLike,
    target_shape: Sequence[int],
    target_spacing: _Spacing,
    *,
    spacing: _Spacing | None = None,
    interpolation: Literal["nearest", "linear", "average"] | None = None,
) -> NDArray[np.float32]: ...

@final
class Calibration:
    @staticmethod
    def from_pixel_size(pixel_size: float) -> Calibration: ...
    @staticmethod
    def from_homography(homography: ArrayLike) -> Calibration: ...
    @staticmethod
    def from_record(record: Mapping[str, Any]) -> Calibration: ...
    @property
    def homography(self) -> NDArray[np.float64]: ...
    @property
    def distortion(self) -> Record | None: ...
    def pixel_to_plate(self, points: ArrayLike) -> NDArray[np.float64]: ...
    def plate_to_pixel(self, points: ArrayLike) -> NDArray[np.float64]: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...
    def __eq__(self, other: object, /) -> bool: ...

def fit_calibration(pixels: ArrayLike, positions: ArrayLike) -> Record: ...

_Meshes: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]
_Prisms: TypeAlias = Mapping[str, tuple[Sequence[ArrayLike], tuple[float, float]]]

@final
class Geometry:
    @staticmethod
    def read(nominal: _Paths, supports: _Paths | None = None) -> Geometry: ...
    @staticmethod
    def from_meshes(parts: _Meshes, supports: _Meshes | None = None) -> Geometry: ...
    @staticmethod
    def from_prisms(parts: _Prisms, supports: _Prisms | None = None) -> Geometry: ...
    @property
    def parts(self) -> list[Record]: ...
    @property
    def supports(self) -> list[Record]: ...
    @property
    def fingerprint(self) -> str: ...
    def get_layer_range(self, number: int) -> tuple[float, float] | None: ...
    def find_part(self, point: ArrayLike, tolerance_mm: float = 0.0) -> str | None: ...
    def compute_section(self, z: float) -> list[Record]: ...
    def rasterise_layer(
        self,
        z: float,
        calibration: _Calibration,
        shape: Sequence[int],
        *,
        contour_width: float | None = None,
        skin_depth: float | None = None,
        track_width: float | None = None,
    ) -> Record: ...

def align_layers(
    geometry: Geometry,
    heights: Iterable[float],
    images: Iterable[_Pixels],
    pixel_size: float,
    *,
    progress: _Progress = None,
) -> Record: ...
def label_regions(
    image: _Pixels | NDArray[np.bool_], threshold: float = 0.0, *, connectivity: Literal[4, 8] = 8
) -> Record: ...
def find_otsu_threshold(image: _Pixels) -> float | None: ...

@final
class Bank:
    def __new__(cls, *, paper: bool = False) -> Self: ...
    @property
    def names(self) -> list[str]: ...
    def select_features(self, indices: Iterable[SupportsIndex]) -> Bank: ...
    def compute_features(self, image: _Pixels) -> NDArray[np.float32]: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

@final
class Forest:
    @staticmethod
    def fit(
        rows: ArrayLike,
        labels: ArrayLike,
        *,
        progress: _Progress = None,
        weights: ArrayLike | None = None,
        trees: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int | None = None,
        features_per_split: int | None = None,
        split_sample: int | None = None,
        bootstrap_fraction: float | None = None,
        leaf_vote: Literal["soft", "hard"] | None = None,
        seed: int | None = None,
    ) -> Forest: ...
    def predict(self, rows: ArrayLike) -> NDArray[np.uint8]: ...
    def predict_proba(self, rows: ArrayLike) -> NDArray[np.float32]: ...
    @property
    def importances(self) -> NDArray[np.float64]: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

@final
class KMeans:
    @staticmethod
    def fit(
        curves: ArrayLike,
        *,
        progress: _Progress = None,
        clusters: int | None = None,
        norm: float | None = None,
        restarts: int | None = None,
        seed: int | None = None,
    ) -> KMeans: ...
    def predict(self, curves: ArrayLike) -> NDArray[np.int64]: ...
    @property
    def centroids(self) -> NDArray[np.float32]: ...
    @property
    def sizes(self) -> list[int]: ...
    @property
    def separation(self) -> float | None: ...
    @classmethod
    def from_bytes(cls, data: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...

def score_labels(truth: ArrayLike, predicted: ArrayLike, *, class_count: int = 2) -> Record: ...
def fit_pod(sizes: ArrayLike, hits: ArrayLike) -> Record: ...
def split_folds(groups: Iterable[object], fold_count: int, *, seed: int = 0) -> list[Record]: ...
def simulate_video(
    *,
    frames: int | None = None,
    shape: Sequence[int] | None = None,
    fps: float | None = None,
    bit_depth: int | None = None,
    background: float | None = None,
    noise: float | None = None,
    tilt: float | None = None,
    shutter: float | None = None,
    overexposure: float | None = None,
    outline: Literal["rectangle", "triangle", "disc"] | None = None,
    lasers: int | None = None,
    parts: int | None = None,
    angle: float | None = None,
    hatch: float | None = None,
    speed: float | None = None,
    dwell: float | None = None,
    pause: float | None = None,
    laser_radius: float | None = None,
    cooling: float | None = None,
    plume: float | None = None,
    spatter_rate: float | None = None,
    spatter_speed: float | None = None,
    glints: int | None = None,
    dust: int | None = None,
    recoater: bool | None = None,
    hot_spots: int | None = None,
    areas: Sequence[int] | None = None,
    tau: tuple[int, int] | None = None,
    gaussian_hot_spots: bool | None = None,
    seed: int | None = None,
    varied: int | None = None,
) -> Record: ...
def simulate_layers(
    *,
    shape: Sequence[int] | None = None,
    layers: int | None = None,
    parts: int | None = None,
    fill: float | None = None,
    bored_parts: int | None = None,
    level: float | None = None,
    level_spread: float | None = None,
    bed: float | None = None,
    noise: float | None = None,
    stripes: float | None = None,
    drift: float | None = None,
    anomalous: float | None = None,
    patch_layers: int | None = None,
    missed_patches: int | None = None,
    patch_width: tuple[float, float] | None = None,
    patch_contrast: tuple[float, float] | None = None,
    seed: int | None = None,
) -> Record: ...
def simulate_specimen(
    *,
    shape: Literal["bracket", "wedge", "cone", "angle", "notched_cylinder", "cylinder", "block"] | None = None,
    size: tuple[float, float] | None = None,
    sawn: float | None = None,
    machined_side: float | None = None,
    warp: float | None = None,
    pores: int | None = None,
    pore_diameters: tuple[float, float] | None = None,
    matched_fraction: float | None = None,
    false_anomalies: int | None = None,
    voxel_size: float | None = None,
    pixel_size: float | None = None,
    layer_height: float | None = None,
    noise: float | None = None,
    beam_hardening: float | None = None,
    fixture: float | None = None,
    seed: int | None = None,
) -> Record: ...
def simulate_plate(*, seed: int = 0) -> Record: ...

@type_check_only
class _PlateOptions(_ReadOptions, total=False):
    nominal: _Paths | None
    supports: _Paths | None
    calibration: _Path | None

@type_check_only
class _TrainingOptions(_ReadOptions, total=False):
    clean: _Paths | None
    sparse: bool | None
    method: _SegmenterMethod | None
    paper: bool | None
    bank: Literal["default", "paper"] | None
    trees: int | None
    linfa_trees: bool | None
    pixels: int | None
    select: int | None
    steps: int | None
    threshold: float | None
    classes: Sequence[str] | None
    pixel_size: float | None
    seed: int | None

@type_check_only
class _ScanOptions(_PoreOptions, _ReadOptions, total=False):
    voxel_size: _Spacing | None
    pore_mask: _Path | None
    reverse_slices: bool | None

@type_check_only
class _CorrelateOptions(_ScanOptions, _PlateOptions, total=False): ...

def run_hotspots_detect(
    video: _Path,
    output_directory: _Path,
    *,
    progress: _Progress = None,
    fps: float | None = None,
    method: _DetectionMethod | None = None,
    model: _Path | None = None,
    scan_log: _Path | None = None,
    clock_offset: float | None = None,
    hits: int | None = None,
    threshold: float | None = None,
    recursive: bool | None = None,
    zones: _Path | None = None,
    roi: Sequence[int] | None = None,
    min_cooling_time: float | None = None,
    min_pause: float | None = None,
    max_pause: float | None = None,
    first_layer: int | None = None,
    layer_height: float | None = None,
    **options: Unpack[_PlateOptions],
) -> Record: ...
def run_hotspots_train(
    videos: _Paths,
    model: _Path,
    classifiers: _Classifier | Sequence[_Classifier],
    *,
    progress: _Progress = None,
    voting: _Voting | None = None,
    zones: _Path | None = None,
    test: _Paths | None = None,
    fps: float | None = None,
    length: int | None = None,
    threshold: float | None = None,
    paper: bool | None = None,
    seed: int | None = None,
    output_directory: _Path | None = None,
    **options: Unpack[_ReadOptions],
) -> Record: ...
def run_layers_segment(
    layers: _Paths,
    output_directory: _Path,
    *,
    progress: _Progress = None,
    model: _Path | None = None,
    pixel_size: float | None = None,
    layer_height: float | None = None,
    contrast: float | None = None,
    significance: float | None = None,
    probabilities: bool | None = None,
    watch: bool | None = None,
    idle: float | None = None,
    on_update: Callable[[Record], object] | None = None,
    **options: Unpack[_PlateOptions],
) -> Record: ...
def run_layers_train(
    images: _Paths, masks: _Path, model: _Path, *, progress: _Progress = None, **options: Unpack[_TrainingOptions]
) -> Record: ...
def run_layers_evaluate(
    images: _Paths,
    masks: _Path,
    output_directory: _Path,
    *,
    progress: _Progress = None,
    folds: int | None = None,
    hold_out: float | None = None,
    group_by: Literal["block", "image", "part", "build"] | None = None,
    **options: Unpack[_TrainingOptions],
) -> Record: ...
def run_ct_pores(
    volume: _Path, output_directory: _Path, *, progress: _Progress = None, **options: Unpack[_ScanOptions]
) -> Record: ...
def run_ct_correlate(
    volume: _Path,
    layers: _Path,
    masks: _Path,
    output_directory: _Path,
    *,
    progress: _Progress = None,
    pixel_size: float | None = None,
    layer_height: float | None = None,
    part: str | Sequence[int] | None = None,
    landmarks: _Path | None = None,
    transform: _Path | None = None,
    tolerance: tuple[int, int] | None = None,
    layer_channel: str | None = None,
    layer_raw_shape: str | None = None,
    **options: Unpack[_CorrelateOptions],
) -> Record: ...
def run_assess(
    output_directory: _Path,
    *,
    progress: _Progress = None,
    hotspots: _Paths | None = None,
    layers: _Path | None = None,
    ct: _Paths | None = None,
    limits: _Path | None = None,
    nominal: _Paths | None = None,
    tolerance: float | None = None,
) -> Record: ...
def run_info(path: _Path, *, progress: _Progress = None, **options: Unpack[_ReadOptions]) -> list[tuple[str, str]]: ...
def run_demo(output_directory: _Path, *, seed: int = 0, progress: _Progress = None) -> Record: ...
