//! Reads the result directory of a job.

use super::AssessedInput;
use crate::output::{SUMMARY, lock_for_reading};
use meltwatch_assessment::{DetectionRecord, Sensor, SensorResult, SummaryRecord};
use meltwatch_core::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The keys of `summary.json` that identify a run.
#[derive(Deserialize)]
struct Provenance {
    meltwatch: Option<String>,
    job: Option<String>,
    finished: Option<bool>,
    #[serde(default)]
    nominal_files: Vec<PathBuf>,
    #[serde(default)]
    support_files: Vec<PathBuf>,
}

/// The job that writes a sensor's result: its name in `summary.json`, its command, and its table.
fn describe_job(sensor: Sensor) -> [&'static str; 3] {
    match sensor {
        Sensor::Video => ["hotspots", "hotspots detect", "events.csv"],
        Sensor::Layers => ["segment", "layers segment", "indications.csv"],
        Sensor::Ct => ["ct-correlate", "ct correlate", "pores.csv"],
    }
}

pub(super) fn read_result(sensor: Sensor, directory: &Path) -> Result<(AssessedInput, SensorResult)> {
    let [job, command, table_name] = describe_job(sensor);
    let refuse = |cause: String| Err(Error::input(cause).in_file(directory));
    let _lock = lock_for_reading(directory)?;
    if !directory.join(SUMMARY).is_file() {
        return refuse(format!("has no {SUMMARY}, so it holds no finished run of \"{command}\""));
    }
    let mut checksums = BTreeMap::new();
    let mut read_file = |name: &str| {
        let bytes = std::fs::read(directory.join(name))
            .map_err(|error| Error::from(error).in_file(directory.join(name)))?;
        checksums.insert(name.to_owned(), format!("{:08x}", crc32fast::hash(&bytes)));
        Ok::<_, Error>(bytes)
    };
    let json = read_file(SUMMARY)?;
    let Provenance { meltwatch, job: actual_job, finished, nominal_files, support_files } =
        parse_summary(&json, directory)?;
    match (meltwatch, actual_job) {
        (None, _) => return refuse(format!("its {SUMMARY} was not written by meltwatch")),
        (Some(version), None) => {
            return refuse(format!(
                "was written by meltwatch {version}, which records no plate frame: rerun \"{command}\""
            ));
        }
        (_, Some(actual)) if actual != job => {
            return refuse(format!("holds the results of the job {actual}, not of \"{command}\""));
        }
        _ if finished == Some(false) => {
            return refuse(format!("holds an unfinished run: let \"{command}\" run to the last layer"));
        }
        _ => {}
    }
    let summary: SummaryRecord = parse_summary(&json, directory)?;
    let table = read_file(table_name)?;
    let rows: Result<Vec<DetectionRecord>, _> = csv::Reader::from_reader(&table[..]).deserialize().collect();
    let result = (rows.map_err(|error| Error::corrupt_data(&error).with_source(error)))
        .and_then(|rows| SensorResult::from_records(sensor, summary, rows));
    let mut result = result.map_err(|error| error.in_file(directory.join(table_name)))?;
    result.label = directory.display().to_string();
    let (name, directory, tolerance) = (sensor.to_string(), directory.into(), Default::default());
    Ok((
        AssessedInput { sensor, name, directory, checksums, tolerance, nominal_files, support_files },
        result,
    ))
}

fn parse_summary<T: DeserializeOwned>(json: &[u8], directory: &Path) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::corrupt_data(&error).with_source(error).in_file(directory.join(SUMMARY)))
}
