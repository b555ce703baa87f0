//! `parts.csv`, `layers.csv` and `indications.csv`. Rows are appended, so a layer's cost does not grow with the build.

use crate::output::OutputDirectory;
use meltwatch_core::{Calibration, Error, Result};
use meltwatch_layers::monitor::{Indication, LayerReport, PartStatistics};
use meltwatch_report::{Cell, CsvWriter, row};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

/// The name and headings of each table.
const TABLES: [(&str, &str); 3] = [
    (
        "parts.csv",
        "layer,file,z_mm,part,x,y,x_mm,y_mm,pixels,area_mm2,level,level_p1,level_p99,spread,anomalous_pixels,\
         missed_pixels,level_change,absent_layers,departs,part_name,plate_x_mm,plate_y_mm,plate_z_mm",
    ),
    (
        "layers.csv",
        "layer,file,z_mm,parts,indications,level_departure,unassessed_pixels,not_assessed,verdict,gaps",
    ),
    (
        "indications.csv",
        "part,class,first_layer,last_layer,largest_layer,x,y,width,length,pixels,contrast,severity,x_mm,y_mm,z_mm,\
         width_mm,length_mm,height_mm,area_mm2,volume_mm3,id,part_name,other_parts,persistent,plate_x_mm,plate_y_mm,\
         plate_z_mm,largest_x,largest_y",
    ),
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tables {
    /// The bytes of each file that are final.
    lengths: [u64; 3],
    /// The final rows that are not yet written.
    pending: [Vec<u8>; 3],
}

impl Tables {
    pub fn add_layer(
        &mut self,
        stem: &str,
        report: &LayerReport,
        calibration: Option<Calibration>,
    ) -> Result<()> {
        let [parts, layers, indications] = &mut self.pending;
        append_rows(parts, report.parts.iter().map(|part| to_part_row(stem, report, part, calibration)))?;
        // A count of 0 would read as "nothing found".
        let counts = report.failure.is_none().then_some((report.parts.len(), report.active_indication_count));
        let (part_count, indication_count) = counts.unzip();
        let gaps: Vec<_> = report.coverage.gaps().map(|(reason, _)| reason.label()).collect();
        let cells = row![
            report.number,
            stem,
            report.height_mm,
            part_count,
            indication_count,
            report.departure,
            counts.map(|_| report.coverage.gap_count()),
            report.failure.as_ref().map(|failure| &failure.message),
            report.verdict.as_str(),
            gaps.join(";")
        ];
        append_rows(layers, [cells])?;
        append_rows(indications, report.ended.iter().map(to_indication_row))
    }

    /// Writes the pending rows. The `active` indications follow the final ones until the next call.
    pub fn flush(&mut self, output: &OutputDirectory, active: &[Indication]) -> Result<()> {
        let mut provisional = [Vec::new(), Vec::new(), Vec::new()];
        append_rows(&mut provisional[2], active.iter().map(to_indication_row))?;
        for (index, (name, headings)) in TABLES.into_iter().enumerate() {
            let mut bytes = Vec::new();
            if self.lengths[index] == 0 {
                CsvWriter::new(&mut bytes, headings.split(','))?.flush()?;
            }
            bytes.append(&mut self.pending[index]);
            let (path, offset) = (output.register_output(name)?, self.lengths[index]);
            self.lengths[index] += bytes.len() as u64;
            bytes.append(&mut provisional[index]);
            let write = || {
                let mut file = File::options().create(true).truncate(false).write(true).open(&path)?;
                file.seek(SeekFrom::Start(offset))?;
                file.write_all(&bytes)?;
                file.set_len(offset + bytes.len() as u64)
            };
            write().map_err(|error| Error::from(error).in_file(&path))?;
        }
        Ok(())
    }

    /// Whether the files in `output` still hold all the final rows.
    pub fn are_intact(&self, output: &OutputDirectory) -> bool {
        let get_length =
            |name: &str| output.path().join(name).metadata().map_or(0, |metadata| metadata.len());
        TABLES.iter().zip(self.lengths).all(|((name, _), length)| get_length(name) >= length)
    }
}

fn append_rows<R: IntoIterator<Item = Cell>>(
    bytes: &mut Vec<u8>,
    rows: impl IntoIterator<Item = R>,
) -> Result<()> {
    let mut writer = CsvWriter::continuing(bytes);
    rows.into_iter().try_for_each(|row| writer.row(row))?;
    writer.flush()
}

fn to_part_row(
    stem: &str,
    report: &LayerReport,
    part: &PartStatistics,
    calibration: Option<Calibration>,
) -> impl Iterator<Item = Cell> + use<> {
    let pixel_size = calibration.map(|calibration| calibration.pixel_size_at([part.x, part.y]));
    let [plate_x, plate_y] =
        [0, 1].map(|axis| calibration.map(|map| map.pixel_to_plate([part.x, part.y])[axis]));
    let plate_z = report.height_mm.map(|top| top - report.thickness_mm.unwrap_or(0.0) / 2.0);
    let [x_mm, y_mm] = [part.x, part.y].map(|pixels| pixel_size.map(|size| size * pixels));
    let (area, (low, high)) = (pixel_size.map(|size| size * size * part.pixels as f64), part.range.unzip());
    let position =
        row![report.number, stem, report.height_mm, part.part, part.x, part.y, x_mm, y_mm, part.pixels, area];
    let levels = row![part.level, low, high, part.spread];
    let faults =
        row![part.anomalous_pixels, part.missed_pixels, part.level_change, part.absent_layers, part.departs];
    position.into_iter().chain(levels).chain(faults).chain(row![
        part.part_name.as_ref(),
        plate_x,
        plate_y,
        plate_z
    ])
}

fn to_indication_row(indication: &Indication) -> impl Iterator<Item = Cell> + use<> {
    let Indication {
        part,
        first_layer,
        last_layer,
        largest_layer,
        x,
        y,
        span,
        pixels,
        contrast,
        severity,
        ..
    } = *indication;
    let Indication { x_mm, y_mm, z_mm, span_mm, height_mm, area_mm2, volume_mm3, .. } = *indication;
    let Indication { id, persistent, largest_pixel, plate_x_mm, plate_y_mm, plate_z_mm, .. } = *indication;
    let (class, (width, length)) =
        (if indication.channel { "channel" } else { &indication.class_name }, span_mm.unzip());
    let in_pixels = row![
        part,
        class,
        first_layer,
        last_layer,
        largest_layer,
        x,
        y,
        span.0,
        span.1,
        pixels,
        contrast,
        severity
    ];
    let in_mm = row![x_mm, y_mm, z_mm, width, length, height_mm, area_mm2, volume_mm3];
    let names = row![id, indication.part_name.as_ref(), indication.other_parts.join(";"), persistent];
    in_pixels.into_iter().chain(in_mm).chain(names).chain(row![
        plate_x_mm,
        plate_y_mm,
        plate_z_mm,
        largest_pixel.0,
        largest_pixel.1
    ])
}
