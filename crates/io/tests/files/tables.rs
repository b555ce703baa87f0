use crate::support::*;
use meltwatch_core::Result;
use meltwatch_io::Table;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(u64, f64, f64)>> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("log.csv"), bytes).unwrap();
    let names: [&[&str]; 3] = [&["frame"], &["x", "x_mm"], &["y", "y_mm"]];
    let table = Table::read(directory.path().join("log.csv"), &names)?;
    let [frame, x, y] = names.map(|names| table.require(names).unwrap());
    table.rows().map(|row| Ok((row.parse_u64(frame)?, row.parse_f64(x)?, row.parse_f64(y)?))).collect()
}

#[test]
fn table_dialects_give_equal_rows() {
    let clean = "frame,x,y\n1,1.5,-2\n1000,1.125,40\n";
    let forms = [
        clean.into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', "\t"),
        clean.replace(',', "   "),
        clean.replace(',', " , ").replace('-', "−"),
        format!("\u{FEFF}Scan log, frame x y\n\nsep=;\n{}", clean.replace(',', ";").replace('.', ",")),
        format!("# {}# a remark\n,,\n", clean),
        "Y (mm),Note,\"X [mm]\",FRAME,\n-2,\"a, b\",\"1,5\",1,\n\n4e1,,\"1,125\",1000,\n".into(),
    ];
    let utf16: Vec<u8> = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in forms.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_eq!(read(&bytes).unwrap(), [(1, 1.5, -2.0), (1000, 1.125, 40.0)], "{}", bytes.escape_ascii());
    }
}

#[test]
fn invalid_cells_are_refused_with_line_number() {
    assert_error(
        read("frame,x,y\r\n\r\n1,1,2\r\n2,one,2\r\n"),
        InvalidInput,
        &["log.csv", "line 4", "x is \"one\""],
    );
    assert_error(
        read("frame,X (mm),y\n1,NaN,2\n"),
        InvalidInput,
        &["line 2", "X (mm) is", "must be a number"],
    );
    assert_error(read("frame,x,y\n#REF!,1,2\n"), InvalidInput, &["line 2", "#REF!"]);
    assert_error(read("frame,x,y\n1,2\n"), InvalidInput, &["line 2", "y is \"\""]);
    assert_error(read("frame,x,y\n1,1,5,2\n"), CorruptData, &["line 2", "semicolons"]);
    assert_error(read("frame,x,y\n1,\"1,234\",2\n"), InvalidInput, &["1,234", "thousands"]);
    assert_error(read("frame;x;y\n1;1.234;2,5\n"), InvalidInput, &["1.234", "thousands"]);
    assert_error(read("frame;x;y\n1.000;1;2\n"), InvalidInput, &["1.000", "integer"]);
    assert_error(read("frame;x;y\n1;999;2\n2;3.333;2\n"), InvalidInput, &["3.333", "thousands"]);
    assert_error(read("frame,x,y\n-1,1,2\n"), InvalidInput, &["integer"]);
    assert_error(read("frame,x (mil),y\n1,1,2\n"), InvalidInput, &["x (mil)", "unit"]);
    assert_error(read("frame,x,y,X\n1,1,2,3\n"), InvalidInput, &["2 columns for x"]);
    assert_error(read("1,1,2\n"), InvalidInput, &["header row with frame, x, y"]);
    assert_error(read(""), InvalidInput, &["empty"]);
}

fn read_time_and_length(heading: &[u8]) -> Result<(f64, f64)> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("log.csv"), [heading, b"\n2000,500\n"].concat()).unwrap();
    let names: [&[&str]; 2] = [&["time", "time_s"], &["x", "x_mm"]];
    let table = Table::read(directory.path().join("log.csv"), &names)?;
    let row = table.rows().next().unwrap();
    Ok((row.parse_f64(table.require(names[0])?)?, row.parse_f64(table.require(names[1])?)?))
}

#[test]
fn known_units_are_converted() {
    for (heading, expected) in [
        ("time,x", (2000.0, 500.0)),
        ("Time (\u{b5}s),X [\u{3bc}m]", (0.002, 0.5)),
        ("time_ms,x / cm", (2.0, 5000.0)),
        ("Time (seconds),x (microns)", (2000.0, 0.5)),
    ] {
        assert_eq!(read_time_and_length(heading.as_bytes()).unwrap(), expected, "{heading}");
    }
}

#[test]
fn unknown_units_are_refused() {
    assert_error(read_time_and_length(b"Time (\xb5s),x"), InvalidInput, &["unit", "UTF-8"]);
    for heading in ["time (ticks),x", "time,x (%)", "time,x (px)", "time (mm),x", "time,x_ms"] {
        assert_error(read_time_and_length(heading.as_bytes()), InvalidInput, &["unit"]);
    }
}
