//! Distinguishes the air around a part from the pores that the scan's border cuts.

use super::field::FieldOfView;
use meltwatch_regions::Region;

/// A void is air if it covers this fraction of a face of the scan that is mostly void.
const MIN_FACE_FRACTION: f64 = 0.05;
/// If there is air, so is a void on the border with this fraction of the material's volume, such as a bore.
const MIN_VOLUME_FRACTION: f64 = 0.01;

/// The contact of a void with the border of the scan.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BorderContact {
    pub is_cut: bool,
    /// Its voxel counts at the start and end of rows, in the first and last row, and in the first and last slice.
    faces: [u64; 6],
}

impl BorderContact {
    pub fn add(&mut self, other: Self) {
        self.is_cut |= other.is_cut;
        self.faces = std::array::from_fn(|face| self.faces[face] + other.faces[face]);
    }
}

pub(super) struct ScanBorder<'a> {
    field: &'a FieldOfView,
    /// The first and last row, unless they are the tips of a circular field.
    end_rows: [Option<usize>; 2],
    slice_count: usize,
}

impl<'a> ScanBorder<'a> {
    pub fn new(field: &'a FieldOfView, slice_count: usize) -> Self {
        let rows = || field.rows.iter();
        let max_width = rows().map(|row| row.len()).max().unwrap_or(0);
        let ends = [rows().position(|row| !row.is_empty()), rows().rposition(|row| !row.is_empty())];
        let end_rows = ends.map(|end| end.filter(|&row| 2 * field.rows[row].len() > max_width));
        Self { field, end_rows, slice_count }
    }

    pub fn measure_contact(&self, region: Region, z: usize) -> BorderContact {
        let mut contact = BorderContact::default();
        for &run in region.runs().iter().filter(|&&run| self.field.is_on_border(run)) {
            let (row, columns) = (run.row as usize, run.columns());
            let [first, last] =
                self.end_rows.map(|end| if end == Some(row) { columns.len() as u64 } else { 0 });
            let [start, end] =
                [columns.start == self.field.rows[row].start, columns.end == self.field.rows[row].end];
            contact.add(BorderContact { is_cut: true, faces: [start.into(), end.into(), first, last, 0, 0] });
        }
        // A single slice is a 2D image, whose pores are cut only at its sides.
        if self.slice_count > 1 && (z == 0 || z + 1 == self.slice_count) {
            contact.is_cut = true;
            contact.faces[if z == 0 { 4 } else { 5 }] = region.area() as u64;
        }
        contact
    }

    /// Whether each void on the border, given with its voxel count, is outside air.
    pub fn classify_air(
        &self,
        voids: &[(BorderContact, u64)],
        material_count: u64,
        data_slice_count: usize,
    ) -> Vec<bool> {
        let row_count = self.field.rows.iter().filter(|row| !row.is_empty()).count();
        let [first, last] = self.end_rows.map(|end| end.map_or(0, |row| self.field.rows[row].len()));
        let [start, end, first, last] =
            [row_count, row_count, first, last].map(|length| (length * data_slice_count) as u64);
        let areas = [start, end, first, last, self.field.area(), self.field.area()];
        let is_mostly_void = |&face: &usize| {
            2 * voids.iter().map(|(contact, _)| contact.faces[face]).sum::<u64>() > areas[face]
        };
        let void_faces: Vec<usize> = (0..6).filter(is_mostly_void).collect();
        let is_air = |&(contact, voxel_count): &(BorderContact, u64)| {
            void_faces
                .iter()
                .any(|&face| contact.faces[face] as f64 >= MIN_FACE_FRACTION * areas[face] as f64)
                || (!void_faces.is_empty()
                    && voxel_count as f64 >= MIN_VOLUME_FRACTION * material_count as f64)
        };
        voids.iter().map(is_air).collect()
    }
}
