//! The tables, the pore masks, the evidence pictures, and the files for ITK and ParaView.

use crate::ct::scan::{HEADINGS, OpenedScan, Physical};
use crate::ct::{pictures, pores};
use crate::output::OutputDirectory;
use meltwatch_core::{Frames, Image, Progress, Result};
use meltwatch_ct::{CorrelatedAnomaly, CorrelatedPore, CorrelationVolumes, Pore};
use meltwatch_io::{Layers, UNLABELLED, write_class_mask};
use meltwatch_registration::Affine;
use meltwatch_report::{Cell, row};
use ndarray::Zip;
use rayon::prelude::*;
use std::io::Write;

const MAX_EVIDENCE_COUNT: usize = 200;
const OT_HEADINGS: [&str; 5] = ["ot_x_mm", "ot_y_mm", "ot_z_mm", "layer", "matched"];
const PLATE_HEADINGS: [&str; 6] =
    ["id", "plate_x_mm", "plate_y_mm", "plate_z_mm", "part_name", "indication_id"];

const _: () = assert!(CorrelationVolumes::UNLABELLED == UNLABELLED);

pub(super) struct Exports<'a> {
    pub output: &'a OutputDirectory,
    pub scan: &'a OpenedScan,
    pub volumes: &'a CorrelationVolumes,
    pub pores: &'a [CorrelatedPore],
    pub progress: &'a Progress,
}

impl Exports<'_> {
    /// The files that need no pose.
    pub fn write_pores(&self, volume: &dyn Frames) -> Result<()> {
        let headings = HEADINGS.into_iter().chain(OT_HEADINGS).chain(["anomaly"]).chain(PLATE_HEADINGS);
        let mut table =
            self.output.csv("pores.csv", headings.chain(["first_layer", "last_layer", "uncertainty_mm"]))?;
        for (index, (measured, pore)) in self.volumes.pores.iter().zip(self.pores).enumerate() {
            let position = pore.ot_mm.map_or([None; 3], |mm| mm.map(Some)).map(Cell::from);
            let plate = row![
                pore.id,
                pore.plate_x_mm,
                pore.plate_y_mm,
                pore.plate_z_mm,
                pore.part_name.clone(),
                pore.indication_id
            ];
            let cells = self.scan.to_cells(index, measured).chain(position).chain(row![
                pore.layer,
                pore.matched,
                pore.anomaly
            ]);
            table.row(cells.chain(plate).chain(row![
                pore.first_layer,
                pore.last_layer,
                pore.uncertainty_mm
            ]))?;
        }
        table.finish()?;
        pores::write_cavities(self.output, &self.volumes.pores)?;
        self.write_evidence(volume)
    }

    /// The slices through the matched pores, and then through the largest others.
    fn write_evidence(&self, volume: &dyn Frames) -> Result<()> {
        let (voxel_size, window) =
            (self.volumes.pores.grid().cell_size(), pictures::compute_window(&self.volumes.pores));
        let mut selected: Vec<(&Pore, &CorrelatedPore)> = self.volumes.pores.iter().zip(self.pores).collect();
        let is_matched = |pore: &CorrelatedPore| pore.matched == Some(true);
        selected.sort_by(|(_, a), (_, b)| {
            is_matched(b).cmp(&is_matched(a)).then(b.largest_diameter_mm.total_cmp(&a.largest_diameter_mm))
        });
        selected.truncate(MAX_EVIDENCE_COUNT);
        let find_slice =
            |pore: &Pore| ((pore.centre.mm[2] / voxel_size[2]).round() as usize).min(volume.info().len - 1);
        selected.sort_by_key(|(pore, _)| find_slice(pore));
        selected.par_chunk_by(|a, b| find_slice(a.0) == find_slice(b.0)).try_for_each_init(
            Image::default,
            |slice, group| {
                self.progress.check_cancelled()?;
                volume.read_into(find_slice(group[0].0), slice)?;
                group.iter().try_for_each(|(pore, row)| {
                    self.output.write(
                        &format!("evidence/{}.png", row.id),
                        pictures::draw_pore(slice, pore, voxel_size, window).png(),
                    )
                })
            },
        )
    }

    /// The files that need the pose.
    pub fn write_registered(&self, anomalies: &[CorrelatedAnomaly], layers: &Layers) -> Result<()> {
        let headings =
            ["anomaly", "volume_mm3"].into_iter().chain(OT_HEADINGS).chain(["pore"]).chain(PLATE_HEADINGS);
        let mut table = self.output.csv("anomalies.csv", headings)?;
        for anomaly in anomalies {
            let CorrelatedAnomaly { id, ot_mm: [x, y, z], plate_x_mm, plate_y_mm, plate_z_mm, .. } = *anomaly;
            let plate = row![
                id,
                plate_x_mm,
                plate_y_mm,
                plate_z_mm,
                anomaly.part_name.clone(),
                anomaly.indication_id
            ];
            table.row(
                row![id, anomaly.volume_mm3, x, y, z, anomaly.layer, anomaly.matched, anomaly.pore]
                    .into_iter()
                    .chain(plate),
            )?;
        }
        table.finish()?;
        // ITK's points are in the header's frame and unit.
        let to_millimetres = Affine::<(), Physical>::from_scale([self.scan.millimetres_per_unit; 3])?;
        let transform =
            to_millimetres.then(&self.scan.to_physical.inverse()).then(self.volumes.best_transform());
        self.output.write("ct_to_ot.tfm", transform.to_itk())?;
        self.output.write_with("overlay.vtk", |file| self.write_overlay(file))?;
        layers.list().par_iter().enumerate().try_for_each(|(index, layer)| {
            self.progress.check_cancelled()?;
            let Some(labels) = self.volumes.compute_pore_mask(index) else { return Ok(()) };
            let path = self.output.register_output(&format!("pore-masks/{}.png", layer.stem))?;
            write_class_mask(path, labels.view(), &[[0; 3], [255; 3]])
        })
    }

    /// A legacy VTK volume on the layers' grid: 0 outside, 1 part, 2 anomaly, 3 pore, 4 both.
    fn write_overlay(&self, file: &mut dyn Write) -> Result<()> {
        let (grid, pores) = (self.volumes.outline().grid(), &self.volumes.pores);
        let anomalies = pictures::rasterise_anomalies(grid, &self.volumes.anomalies);
        let mut labels = Zip::from(self.volumes.outline_mask())
            .and(&anomalies)
            .map_collect(|&part, &is_anomalous| if is_anomalous { 2 } else { part });
        let points = pores.iter().flat_map(|pore| pores.points(pore));
        for [x, y, z] in points.filter_map(|point| grid.cell_at(self.volumes.map_to_layers(point)?)) {
            labels[(z, y, x)] = 3 + u8::from(anomalies[(z, y, x)]);
        }
        let format_triple = |numbers: [f64; 3]| numbers.map(|number| number.to_string()).join(" ");
        let [shape, origin, spacing] =
            [grid.shape().map(|count| count as f64), grid.point([0.0; 3]).mm, grid.cell_size()]
                .map(format_triple);
        write!(
            file,
            "# vtk DataFile Version 3.0\n0 outside, 1 part, 2 anomaly, 3 pore, 4 both; millimetres\nBINARY\n\
             DATASET STRUCTURED_POINTS\nDIMENSIONS {shape}\nORIGIN {origin}\nSPACING {spacing}\n\
             POINT_DATA {}\nSCALARS labels unsigned_char 1\nLOOKUP_TABLE default\n",
            labels.len()
        )?;
        Ok(file.write_all(&labels.into_raw_vec_and_offset().0)?)
    }
}
