//! Registers a simulated CT scan to its layers, and asks how many of its pores the monitor saw.

use meltwatch::ct::{Anomalies, Pores, correlate};
use meltwatch::registration::{Solid, Volume, register};
use meltwatch::sim::ct::Specimen;

fn main() -> meltwatch::Result<()> {
    let specimen = Specimen::params().sawn(0.5).build()?;
    let pores = Pores::params().find(&specimen.scan())?;

    // The outline lies between the grey values of the bed and of the part.
    let layers = Volume::new(specimen.layers().mapv(f32::from), specimen.layer_spacing())?;
    let fit = register(&pores.solid()?, &Solid::of_layers(&layers, 10_000.0)?)?;
    // This fails, and says why, if the shape leaves the pose open.
    let ct_to_ot = fit.transform()?;
    println!("turned by {:.1} degrees", ct_to_ot.decompose().turn_degrees);

    let anomalies = Anomalies::of_masks(specimen.masks().view(), specimen.layer_spacing())?;
    let agreement = correlate(&pores, ct_to_ot, &anomalies)?;
    println!("{} of {} pores have an anomaly", agreement.pores.matched, agreement.pores.total);
    println!("{} of {} anomalies have a pore", agreement.anomalies.matched, agreement.anomalies.total);
    Ok(())
}
