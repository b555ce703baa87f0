//! Small linear systems.

use ndarray::Array2;

/// Solves `matrix` x = `right` by Gaussian elimination; `None` unless `matrix` is positive definite.
pub(crate) fn solve_positive_definite(mut matrix: Array2<f64>, mut right: Vec<f64>) -> Option<Vec<f64>> {
    let size = right.len();
    for pivot in 0..size {
        let diagonal = Some(matrix[(pivot, pivot)]).filter(|&value| value > 0.0)?;
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = matrix[(row, pivot)] / diagonal;
            (pivot..size).for_each(|column| matrix[(row, column)] -= factor * matrix[(pivot, column)]);
            right[row] -= factor * right[pivot];
        }
    }
    Some(right.iter().zip(matrix.diag()).map(|(value, diagonal)| value / diagonal).collect())
}
