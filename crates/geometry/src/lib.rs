//! The nominal build: named parts and supports, mesh slicing, polygon rasterisation and alignment to images.
//!
//! Coordinates are millimetres in the plate frame: x and y as in the build files, z up from the plate.
//!
//! | To | Call |
//! |---|---|
//! | Assemble a build from meshes, polygons or slices | [`Geometry::builder`] |
//! | Get the polygons at a height, or the part at a point | [`Geometry::section`], [`Section::part_at`] |
//! | Get each pixel's part, zone and coverage | [`Rasteriser`] |
//! | Find the calibration of layer images | [`align_layers`] |
//! | Correct the offset of nominal masks | [`align_masks`] |
//!
//! ```
//! use meltwatch_core::Calibration;
//! use meltwatch_geometry::{Geometry, Rasteriser, Role};
//!
//! let square = vec![[0.25, 0.25], [4.25, 0.25], [4.25, 4.25], [0.25, 4.25]];
//! let geometry = Geometry::builder().prism("cube", Role::Part, vec![square], [0.0, 4.0]).build()?;
//! assert_eq!(geometry.part_at([2.0, 2.0, 1.0], 0.0)?, geometry.part_index("cube"));
//!
//! let layer = Rasteriser::new(&geometry, &Calibration::from_pixel_size(0.5)?, (16, 16)).rasterise(1.0)?;
//! assert_eq!(layer.to_labels().sum(), 64);
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod align;
mod body;
mod builder;
mod geometry;
mod mesh;
mod outline;
mod raster;
mod section;
mod slices;

pub use align::{Alignment, MaskAlignment, align_layers, align_masks};
pub use body::{Body, Extent, MAX_COORDINATE_MM, Role};
pub use builder::GeometryBuilder;
pub use geometry::Geometry;
pub use mesh::Mesh;
pub use outline::{Outline, signed_area};
pub use raster::{LayerRaster, Rasteriser, Span, Zone};
pub use section::Section;
pub use slices::{Slice, SliceReader, estimate_bottom};
