//! The charts of the CT reports.

use meltwatch_ct::{Correlation, PoreClass, Pores};
use meltwatch_report::{Chart, Colour};

const MAX_SCATTER_POINTS: usize = 2000;

/// The POD curve and its bound, over the detection rate of each size class and the rate by chance.
pub(super) fn plot_detection(correlation: &Correlation) -> Chart {
    let classes =
        || correlation.by_size.iter().map(|class| ((class.from_mm * class.to_mm).sqrt(), class.rate));
    let intervals = classes()
        .filter_map(|(x, rate)| rate.confidence_interval.map(|[low, high]| (x, 100.0 * low, 100.0 * high)));
    let mut chart = Chart::new("Probability of detection")
        .x("equivalent diameter (mm)")
        .y("pores with an anomaly (%)")
        .log_x()
        .y_range(0.0, 100.0);
    let curve = &correlation.pod.curve;
    if !curve.is_empty() {
        chart = chart
            .level("90%", 90.0, Colour::GREY)
            .line(
                "fitted curve",
                curve.iter().map(|point| (point.size, 100.0 * point.probability)),
                Colour::RED,
            )
            .line(
                "lower 95% bound",
                curve.iter().map(|point| (point.size, 100.0 * point.lower_bound)),
                Colour::ORANGE,
            );
    }
    chart
        .error_bars(intervals, Colour::BLUE)
        .points("observed", classes().filter_map(|(x, rate)| Some((x, 100.0 * rate.by_count?))), Colour::BLUE)
        .points(
            "by chance",
            classes().filter_map(|(x, rate)| Some((x, 100.0 * rate.chance_by_count?))),
            Colour::GREY,
        )
}

/// The number of pores that are at least as large as each diameter.
pub(super) fn plot_sizes(pores: &Pores) -> Chart {
    let ranked = pores.as_slice().iter().zip(1..).map(|(pore, rank)| (pore.diameter, f64::from(rank)));
    let step = pores.as_slice().len().div_ceil(1000).max(1);
    let points = ranked.clone().take(step).chain(ranked.skip(step).step_by(step));
    Chart::new("Pores of this size or more").x("diameter (mm)").y("pores").log_x().line(
        "",
        points,
        Colour::RED,
    )
}

/// Sphericity against diameter for the largest pores, by class.
pub(super) fn plot_shapes(pores: &Pores) -> Chart {
    let chart = Chart::new("Shapes").x("diameter (mm)").y("sphericity").log_x().y_range(0.0, 1.0);
    let colours = [Colour::GREEN, Colour::RED, Colour::BLUE, Colour::GREY];
    PoreClass::ALL.into_iter().zip(colours).fold(chart, |chart, (class, colour)| {
        let members = pores.as_slice().iter().take(MAX_SCATTER_POINTS).filter(|pore| pore.class == class);
        chart.points(&class.to_string(), members.map(|pore| (pore.diameter, pore.sphericity)), colour)
    })
}

pub(super) fn plot_porosity_by_height(pores: &Pores) -> Chart {
    let heights = (pores.first_slice()..).map(|z| z as f64 * pores.grid().cell_size()[2]);
    let points = heights.zip(pores.slices()).filter_map(|(z, slice)| Some((z, 100.0 * slice.porosity()?)));
    Chart::new("Closed porosity by height").x("z in the scan (mm)").y("porosity (%)").line(
        "",
        points,
        Colour::RED,
    )
}
