//! Reads what the user knows of the pose: landmarks, or a transform.

use crate::ct::scan::Physical;
use meltwatch_core::{Error, Result};
use meltwatch_io::Table;
use meltwatch_registration::{Affine, Ct, Landmark, Ot, Point, Transform, TransformModel, fit_landmarks};
use std::io::Read;
use std::path::Path;

const MAX_TRANSFORM_BYTES: u64 = 1 << 24;

pub(super) fn read_landmarks(path: &Path, to_scan: &Affine<Physical, Ct>) -> Result<Vec<Landmark<Ct, Ot>>> {
    let names = ["ct", "ot"].map(|space| {
        ["x", "y", "z"].map(|axis| {
            [
                format!("{space}_{axis}"),
                format!("{space}_{axis}_mm"),
                format!("{axis}_{space}"),
                format!("{axis}_{space}_mm"),
            ]
        })
    });
    let names: Vec<[&str; 4]> =
        names.as_flattened().iter().map(|names| names.each_ref().map(String::as_str)).collect();
    let table = Table::read(path, &names.iter().map(|names| &names[..]).collect::<Vec<_>>())?;
    let columns = names.iter().map(|names| table.require(names)).collect::<Result<Vec<_>>>()?;
    let mut landmarks = Vec::new();
    for row in table.rows() {
        let mm = columns.iter().map(|&column| row.parse_f64(column)).collect::<Result<Vec<_>>>()?;
        landmarks
            .push(Landmark::new(to_scan.apply(Point::new([mm[0], mm[1], mm[2]])).mm, [mm[3], mm[4], mm[5]]));
    }
    fit_landmarks(&landmarks, TransformModel::Rigid).map(|_| landmarks)
}

pub(super) fn read_transform(path: &Path) -> Result<Affine<Ct, Ot>> {
    let text = std::io::read_to_string(std::fs::File::open(path)?.take(MAX_TRANSFORM_BYTES))?;
    let json = serde_json::from_str::<serde_json::Value>(&text).ok();
    let text = json.and_then(|json| Some(json.get("ct_to_ot")?.to_string())).unwrap_or(text);
    let words = text.split(|character: char| character.is_whitespace() || "[],;\u{feff}".contains(character));
    let numbers: Option<Vec<f64>> =
        words.filter(|word| !word.is_empty()).map(|word| word.parse().ok()).collect();
    let matrix = numbers
        .filter(|numbers| numbers.len() == 16)
        .and_then(|numbers| numbers.as_chunks().0.try_into().ok());
    Affine::from_matrix(
        matrix.ok_or_else(|| Error::corrupt_data("has neither a ct_to_ot key nor 4 rows of 4 numbers"))?,
    )
}
