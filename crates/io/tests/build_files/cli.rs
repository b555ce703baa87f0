use crate::{list_names, measure_area, read_bytes};
use meltwatch_core::ErrorKind;

const ASCII: &str = "// costs $$5 // exported\r\n$$HEADERSTART\r\n$$ASCII\r\n$$UNITS/0.5 // half a mm //\r\n\
    $$LABEL/1,\"ring, left\"\r\n$$LABEL/2,S_ring\r\n$$LABEL/9,unused\r\n$$HEADEREND\r\n$$GEOMETRYSTART\r\n\
    $$LAYER/0\r\n$$LAYER/1 $$POWER/200\r\n// $$LAYER/77\r\n\
    $$POLYLINE/1,1,5,0,0,20,0,20,20,\r\n0,20,0,0\r\n$$POLYLINE/1,0,5,2,2,6,2,6,6,2,6,2,2\r\n$$HATCHES/1,1,0,4,20,4\r\n\
    $$POLYLINE/2,2,2,30,0,30,8\r\n$$LAYER/1\r\n$$HATCHES/2,2,32,0,32,8,34,0,34,8\r\n\
    $$LAYER/4\r\n$$POLYLINE/3,1,4,0,0,4,0,0,4,0,0\r\n$$GEOMETRYEND\r\n";

/// Two layers, of 1 and 2 mm, with a square of 10 mm at `x` and one hatch. Units are 0.01 mm.
fn write_binary(is_short: bool, x: i32, extra_header: &str) -> Vec<u8> {
    let mut bytes =
        format!("$$HEADERSTART\n$$BINARY\n$$UNITS/0.01\n$$LAYERS/2\n{extra_header}$$HEADEREND").into_bytes();
    let mut write = |codes: [u16; 2], integers: &[i32], reals: &[i32]| {
        bytes.extend(codes[usize::from(is_short)].to_le_bytes());
        if is_short {
            bytes.extend(integers.iter().chain(reals).flat_map(|&value| (value as u16).to_le_bytes()));
        } else {
            bytes.extend(integers.iter().flat_map(|value| value.to_le_bytes()));
            bytes.extend(reals.iter().flat_map(|&value| (value as f32).to_le_bytes()));
        }
    };
    for top in [100, 200] {
        write([127, 128], &[], &[top]);
        write([130, 129], &[1, 1, 5], &[x, 0, x + 1000, 0, x + 1000, 1000, x, 1000, x, 0]);
        write([132, 131], &[1, 1], &[x, 500, x + 1000, 500]);
    }
    bytes
}

#[test]
fn ascii_gives_labels_holes_lines_and_hatches() {
    let (info, _directory) = read_bytes("job.cli", ASCII).unwrap();
    assert_eq!(list_names(&info.geometry), [vec!["ring, left", "job_3"], vec!["S_ring"]]);
    assert_eq!((info.closed_polyline_count, info.open_polyline_count, info.hatch_count), (3, 1, 3));
    assert_eq!([0.25, 0.5, 1.0, 2.1].map(|z| measure_area(&info.geometry, z)), [96.0, 96.0, 2.0, 0.0]);
    let section = info.geometry.section(0.25).unwrap();
    assert_eq!(section.part_at([2.0, 2.0], 0.0), None);
    assert_eq!(section.supports().next().unwrap().1.lines.len(), 3);
    let bounds = info.geometry.parts()[1].bounds;
    assert_eq!((bounds.min, bounds.max), ([0.0, 0.0, 0.5], [2.0, 2.0, 2.0]));
}

#[test]
fn binary_commands_are_short_or_long_and_signed_or_unsigned() {
    let cases = [
        (false, -500, ""),
        (true, 300, ""),
        (true, -500, ""),
        (true, 32_500, ""),
        (true, -5000, "$$DIMENSION/-50,0,0,-40,10,2\n"),
        (true, 40_000, "$$DIMENSION/400,0,0,410,10,2\n"),
    ];
    for (is_short, x, header) in cases {
        let (info, _directory) = read_bytes("cube.cli", write_binary(is_short, x, header)).unwrap();
        assert_eq!((list_names(&info.geometry), info.hatch_count), ([vec!["cube"], vec![]], 2));
        assert!((measure_area(&info.geometry, 1.5) - 100.0).abs() < 1e-6);
        assert_eq!(
            info.geometry.part_at([f64::from(x) / 100.0 + 1.0, 1.0, 0.5], 0.0).unwrap(),
            Some(0),
            "x = {x}"
        );
    }
}

#[test]
fn truncated_files_are_refused() {
    let binary = write_binary(false, 0, "");
    // A cut between two commands of the last layer leaves a valid file.
    let valid_lengths = [binary.len() - 26, binary.len() - 26 - 54];
    let binary_cuts =
        (0..binary.len()).filter(|length| !valid_lengths.contains(length)).map(|length| &binary[..length]);
    for bytes in binary_cuts.chain((0..ASCII.len() - 2).map(|length| &ASCII.as_bytes()[..length])) {
        let error = read_bytes("cut.cli", bytes).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::CorruptData | ErrorKind::UnsupportedFormat), "{error}");
        assert!(error.path().is_some());
    }
}

#[test]
fn invalid_values_are_refused() {
    let mut oversized =
        b"$$HEADERSTART$$BINARY$$UNITS/1$$HEADEREND\x7f\0\0\0\0\0\x82\0\x01\0\0\0\x01\0\0\0".to_vec();
    oversized.extend(i32::MAX.to_le_bytes());
    let changes = [
        ("UNITS/0.5", "UNITS/0"),
        ("LAYER/4", "LAYER/0.5"),
        ("LAYER/4", "LAYER/NaN"),
        ("3,1,4,0", "3,1,4000000000,0"),
        ("3,1,4,0", "3,7,4,0"),
        ("3,1,4,0", "3,1,4,1e30"),
        ("$$LAYER/0\r\n$$LAYER/1 ", ""),
    ];
    for bytes in changes.map(|(from, to)| ASCII.replace(from, to).into_bytes()).into_iter().chain([oversized])
    {
        assert_eq!(read_bytes("bad.cli", bytes).unwrap_err().kind(), ErrorKind::CorruptData);
    }
}
