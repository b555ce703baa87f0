//! Opens a report in headless Chromium and uses it as a reader would.

use std::path::Path;
use std::process::Command;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --enable-logging=stderr --virtual-time-budget=5000 --dump-dom";

/// Chromium advises this when the probe reads a canvas back.
const PROBE_HINT: &str = "willReadFrequently";

/// What happened in the browser.
pub struct Visit {
    /// Script errors, blocked requests and the probe's failed checks.
    pub errors: Vec<String>,
    /// The number of each control that the probe operated, such as `{"sliders": 1}`.
    pub counts: serde_json::Value,
}

/// Loads a page with `probe.js` appended.
pub fn visit_page(page: &Path) -> Visit {
    let directory = tempfile::tempdir().unwrap();
    let copy = directory.path().join("page.html");
    let html = std::fs::read_to_string(page).unwrap();
    std::fs::write(&copy, format!("{html}<script>{}</script>", include_str!("probe.js"))).unwrap();

    let mut chromium = Command::new("chromium");
    chromium
        .args(FLAGS.split_whitespace())
        .arg(format!("--user-data-dir={}", directory.path().join("profile").display()));
    // Chromium does not start as root with its sandbox on.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&copy.metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium.arg(&copy).output().expect("chromium must be on the PATH");
    let (dom, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(dom.contains("</html>"), "Chromium did not load the page: {log}");
    let counts = dom.split_once("<pre id=\"used\">").and_then(|(_, rest)| rest.split_once("</pre>"));
    Visit {
        errors: log
            .lines()
            .filter(|line| line.contains(":CONSOLE") && !line.contains(PROBE_HINT))
            .map(String::from)
            .collect(),
        counts: counts.map(|(json, _)| serde_json::from_str(json).unwrap()).unwrap_or_default(),
    }
}
