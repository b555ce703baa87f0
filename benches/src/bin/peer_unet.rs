//! Our side of benches/peers/rows_unet.py.
//!
//! - `peer_unet train INPUTS.npy LABELS.npy STEPS OUT.json` times training, and writes the network.
//! - `peer_unet predict NETWORK.json INPUTS.npy OUT.npy` writes the probabilities of one image.
//! - `peer_unet export MODEL` prints a layer model as JSON.
//! - `peer_unet gemm` prints the nanoseconds per pixel of our forward pass, and of its convolutions by im2col and GEMM.

use meltwatch::layers::segmenter::Segmenter;
use meltwatch::ndarray::linalg::general_mat_mul;
use meltwatch::ndarray::{Array2, Array3, Array4, s};
use meltwatch::unet::{TrainingImage, UNet};
use meltwatch_benches::{Result, best_time};
use ndarray_npy::{read_npy, write_npy};

/// The (level, inputs, outputs) of each convolution of the default network.
#[rustfmt::skip]
const LAYERS: [(usize, usize, usize); 14] = [
    (0, 3, 8), (0, 8, 8), (1, 8, 16), (1, 16, 16), (2, 16, 32), (2, 32, 32), (3, 32, 64),
    (3, 64, 32), (2, 32, 32), (2, 32, 16), (1, 16, 16), (1, 16, 8), (0, 8, 8), (0, 8, 2),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["train", inputs, labels, steps, output] => {
            let (inputs, labels): (Array4<f32>, Array3<u8>) = (read_npy(inputs)?, read_npy(labels)?);
            let pairs = inputs.outer_iter().zip(labels.outer_iter());
            let images =
                pairs.map(|(inputs, labels)| TrainingImage::new(inputs.to_owned(), labels.to_owned()));
            let (images, params) =
                (images.collect::<meltwatch::Result<Vec<_>>>()?, UNet::params().steps(steps.parse()?));
            let (seconds, network) = best_time(1, || params.fit(&images, &[]))?;
            std::fs::write(output, serde_json::to_vec(&network)?)?;
            println!("{seconds}");
        }
        ["predict", network, inputs, output] => {
            let (network, inputs): (UNet, Array3<f32>) =
                (serde_json::from_slice(&std::fs::read(network)?)?, read_npy(inputs)?);
            write_npy(output, &network.probabilities(inputs.view(), None)?)?;
        }
        ["export", model] => {
            println!("{}", serde_json::to_string(&Segmenter::from_bytes(&std::fs::read(model)?)?)?)
        }
        ["gemm"] => println!("{:.0} {:.0}", time_forward_pass()?, time_gemm()?),
        _ => return Err("expected `train`, `predict`, `export` or `gemm`, with its arguments".into()),
    }
    Ok(())
}

/// Per output pixel, including the work on the margin.
fn time_forward_pass() -> Result<f64> {
    let labels = Array2::from_shape_fn((400, 400), |(row, column)| u8::from(row < column));
    let inputs =
        Array3::from_shape_fn((2, 400, 400), |(channel, row, column)| ((channel + row * column) % 7) as f32);
    let images = [TrainingImage::new(inputs, labels)?];
    let network = UNet::params().steps(1).fit(&images, &[])?;
    Ok(1e9 * best_time(5, || network.probabilities(images[0].inputs(), None))?.0 / (400.0 * 400.0))
}

/// The convolutions alone, with no margin, on a patch that stays in the cache.
fn time_gemm() -> Result<f64> {
    const PATCH_SIZE: usize = 64;
    let mut total_seconds = 0.0;
    for (level, input_count, output_count) in LAYERS {
        let side = PATCH_SIZE >> level;
        let (input, weights) = (
            Array3::<f32>::ones((input_count, side + 2, side + 2)),
            Array2::ones((output_count, 9 * input_count)),
        );
        let (mut columns, mut output) =
            (Array2::zeros((9 * input_count, side * side)), Array2::zeros((output_count, side * side)));
        let convolve = || {
            for (index, mut line) in columns.outer_iter_mut().enumerate() {
                let (plane, row, column) = (input.slice(s![index / 9, .., ..]), index % 9 / 3, index % 3);
                let rows = plane.as_slice().unwrap_or_default().chunks_exact(side + 2).skip(row);
                for (target, source) in
                    line.as_slice_mut().unwrap_or_default().chunks_exact_mut(side).zip(rows)
                {
                    target.copy_from_slice(&source[column..][..side]);
                }
            }
            general_mat_mul(1.0, &weights, &columns, 0.0, &mut output);
            Ok(())
        };
        total_seconds += best_time(20, convolve)?.0;
    }
    Ok(1e9 * total_seconds / PATCH_SIZE.pow(2) as f64)
}
