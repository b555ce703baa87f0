use crate::Run;

/// Calls `visit(i, j)` wherever `b[j]` lies `row_offset` rows below `a[i]` and shares a column with it once
/// widened by `margin` columns. Both lists are in raster order, so one pass suffices.
#[inline]
pub(crate) fn for_each_contact(
    a: &[Run],
    b: &[Run],
    row_offset: i64,
    margin: u32,
    mut visit: impl FnMut(usize, usize),
) {
    // A row stride larger than any margin makes each test one integer comparison.
    const ROW_STRIDE: i64 = 1 << 34;
    let key = |row: u32, column: u32| i64::from(row).wrapping_mul(ROW_STRIDE).wrapping_add(column.into());
    let (before, after) =
        (-row_offset * ROW_STRIDE - i64::from(margin), -row_offset * ROW_STRIDE + i64::from(margin));
    let mut first = 0;
    for (j, run) in b.iter().enumerate() {
        let start = key(run.row, run.start).wrapping_add(before);
        let end = key(run.row, run.end).wrapping_add(after);
        while a.get(first).is_some_and(|run| key(run.row, run.end) <= start) {
            first += 1;
        }
        let mut i = first;
        while a.get(i).is_some_and(|run| key(run.row, run.start) < end) {
            visit(i, j);
            i += 1;
        }
    }
}
