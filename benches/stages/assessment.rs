//! The assessment of many pores against many indications, beside parsing their tables.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use meltwatch::assessment::{Assessment, DetectionRecord, Sensor, SensorResult};
use serde_json::json;

/// The columns that the assessment reads, for `count` detections in a part whose height is proportional to `scale`.
fn format_table(sensor: Sensor, count: usize, scale: usize) -> String {
    let (headings, sizes) = match sensor {
        Sensor::Ct => {
            ("diameter_mm,largest_diameter_mm,surface_distance_mm", "0.2069693846,0.2844994432,1.307292288")
        }
        _ => ("width_mm,length_mm,height_mm", "1.125193566,0.8750000001,0.18"),
    };
    // A Kronecker sequence, shifted for each sensor.
    let coordinate = |id: usize, step: f64| {
        (step * (id + 7919 * sensor as usize) as f64 + 0.3 * sensor as usize as f64).fract()
    };
    let format_row = |id| {
        let [x, y, z] = [0.819_172_513, 0.671_043_607, 0.549_700_478].map(|step| coordinate(id, step));
        format!("{id},part,{:.8},{:.8},{:.8},40,42,{sizes}\n", 100.0 * x, 100.0 * y, z * scale as f64 / 4e4)
    };
    format!("id,part_name,plate_x_mm,plate_y_mm,plate_z_mm,first_layer,last_layer,{headings}\n")
        + &(1..=count).map(format_row).collect::<String>()
}

fn parse_result(sensor: Sensor, count: usize, table: &str) -> SensorResult {
    let summary = json!({
        "plate_frame": {"source": "calibration"},
        "coverage": {"assessed": 1, "unassessed": {}},
        "part_verdicts": [],
        "resolution_mm": 0.1,
        "indications": count,
    });
    let rows =
        csv::Reader::from_reader(table.as_bytes()).into_deserialize::<DetectionRecord>().map(Result::unwrap);
    SensorResult::from_records(sensor, serde_json::from_value(summary).unwrap(), rows).unwrap()
}

fn bench_assessment(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("assessment");
    group.sample_size(10);
    for pore_count in [10_000, 100_000] {
        let tables = [(Sensor::Layers, pore_count / 10), (Sensor::Ct, pore_count)]
            .map(|(sensor, count)| (sensor, count, format_table(sensor, count, 10 * pore_count)));
        let parse = || tables.each_ref().map(|(sensor, count, table)| parse_result(*sensor, *count, table));
        let results = parse();
        group.throughput(Throughput::Elements(pore_count as u64));
        group.bench_function(BenchmarkId::new("parse", pore_count), |bencher| bencher.iter(parse));
        group.bench_function(BenchmarkId::new("run", pore_count), |bencher| {
            bencher.iter(|| Assessment::params().run(&results).unwrap())
        });
    }
}

criterion_group!(benches, bench_assessment);
criterion_main!(benches);
