use super::CHANNELS;

/// An EOS name: `JOB_LAYER_MM_UM_Int_32F` from OT, or `JOB_HEIGHT` from the powder-bed camera.
#[derive(Debug, PartialEq)]
pub(crate) struct EosName<'a> {
    pub job: &'a str,
    pub layer: Option<u64>,
    pub micrometres: u64,
}

impl<'a> EosName<'a> {
    pub fn parse(stem: &'a str) -> Option<Self> {
        let parse_number = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let is_job =
            |job: &str| job.strip_prefix("SI").is_some_and(|id| id.len() >= 14 && id.parse::<u128>().is_ok());
        let parts: Vec<&str> = stem.split('_').collect();
        let channel =
            parts.iter().rposition(|part| CHANNELS.iter().any(|name| part.eq_ignore_ascii_case(name)));
        match parts[..channel.unwrap_or(parts.len())] {
            [job, height] if is_job(job) && height.len() == 6 => {
                Some(Self { job, layer: None, micrometres: parse_number(height)? })
            }
            [.., job, layer, mm, um]
                if um.len() == 3 && (is_job(job) || channel.is_some() && mm.len() == 3) =>
            {
                let micrometres = 1000 * parse_number(mm)? + parse_number(um)?;
                Some(Self { job, layer: Some(parse_number(layer)?), micrometres })
            }
            _ => None,
        }
    }

    pub fn height_mm(&self) -> f64 {
        self.micrometres as f64 / 1000.0
    }
}
