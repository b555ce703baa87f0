#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(table) = meltwatch_io::Table::read(meltwatch_fuzz::write("input.csv", bytes), &[&["x"]]) else {
        return;
    };
    let x = table.require(&["x"]).unwrap();
    for row in table.rows() {
        assert!(row.parse_f64(x).ok().is_none_or(f64::is_finite));
        let _ = row.parse_u64(x);
    }
});
