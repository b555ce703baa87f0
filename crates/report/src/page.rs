use crate::{Cell, Colour};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use meltwatch_core::Verdict;
use serde::Serialize;
use serde_json::Value;

const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(include_str!("assets/page.js"), include_str!("assets/scene.js"));
/// The browser itself then keeps the page from reaching the network.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A chart, table, picture, slider or 3D view, ready for a [`Page`].
#[derive(Clone, Debug)]
pub struct Block(pub(crate) Markup);

/// One self-contained HTML page. It leads with the verdict and what was not assessed, and ends with
/// the version, model and settings, in whichever order they were given. All text is escaped.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    subject: String,
    verdict: (Option<Verdict>, String),
    not_assessed: Vec<String>,
    figures: Vec<(String, Cell)>,
    sections: Vec<String>,
    body: String,
    settings: Vec<(String, Cell)>,
}

impl Page {
    /// An empty page. The `subject` says what was examined, such as the input's name.
    pub fn new(title: impl ToString, subject: impl ToString) -> Self {
        Self {
            title: title.to_string(),
            subject: subject.to_string(),
            verdict: (Some(Verdict::NotAssessed), "No verdict was given".into()),
            not_assessed: Vec::new(),
            figures: Vec::new(),
            sections: Vec::new(),
            body: String::new(),
            settings: Vec::new(),
        }
    }

    /// Sets the conclusion, in one sentence. `None` is for a page of measurements that has no verdict.
    pub fn verdict(&mut self, verdict: impl Into<Option<Verdict>>, text: impl ToString) -> &mut Self {
        self.verdict = (verdict.into(), text.to_string());
        self
    }

    /// Lists something that the verdict does not cover.
    pub fn not_assessed(&mut self, text: impl ToString) -> &mut Self {
        self.not_assessed.push(text.to_string());
        self
    }

    /// Adds a key figure below the verdict.
    pub fn figure(&mut self, name: impl ToString, value: impl Into<Cell>) -> &mut Self {
        self.figures.push((name.to_string(), value.into()));
        self
    }

    /// Starts a section.
    pub fn section(&mut self, heading: impl ToString) -> &mut Self {
        let heading = heading.to_string();
        self.append(html! { h2 id={ "s" (self.sections.len()) } { (heading) } });
        self.sections.push(heading);
        self
    }

    /// Adds a heading within a section.
    pub fn subheading(&mut self, heading: impl ToString) -> &mut Self {
        self.append(html! { h3 { (heading.to_string()) } })
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: impl ToString) -> &mut Self {
        self.append(html! { p { (text.to_string()) } })
    }

    /// Adds commands, to be copied.
    pub fn code(&mut self, text: impl ToString) -> &mut Self {
        self.append(html! { pre { (text.to_string()) } })
    }

    /// Adds a link to a file, whose `path` starts at this page's directory.
    pub fn link(&mut self, text: impl ToString, path: impl ToString) -> &mut Self {
        self.append(html! { p { a href={ "./" (path.to_string()) } { (text.to_string()) } } })
    }

    /// Adds a chart, table, captioned picture, slider or 3D view.
    pub fn add(&mut self, block: impl Into<Block>) -> &mut Self {
        self.append(block.into().0)
    }

    /// Adds blocks side by side, in as many rows as they need.
    pub fn grid(&mut self, blocks: impl IntoIterator<Item = impl Into<Block>>) -> &mut Self {
        self.append(html! { div.grid { @for block in blocks { (block.into().0) } } })
    }

    /// Adds up to three blocks side by side, each a third of the page wide.
    pub fn columns(&mut self, blocks: impl IntoIterator<Item = impl Into<Block>>) -> &mut Self {
        self.append(html! { div.columns { @for block in blocks { (block.into().0) } } })
    }

    /// Records one setting.
    pub fn setting(&mut self, name: impl ToString, value: impl Into<Cell>) -> &mut Self {
        self.settings.push((name.to_string(), value.into()));
        self
    }

    /// Records each field of a struct as a setting, apart from those that are `None`.
    pub fn settings(&mut self, settings: &impl Serialize) -> &mut Self {
        match serde_json::to_value(settings) {
            Ok(value) => self.record("", value),
            Err(error) => self.record("settings", format!("not recorded: {error}").into()),
        }
        self
    }

    /// Records the model that made the results.
    pub fn model(&mut self, name: impl ToString, checksum: impl ToString) -> &mut Self {
        self.setting("model", name.to_string()).setting("model checksum", checksum.to_string())
    }

    /// The complete document.
    pub fn html(&self) -> String {
        let version = concat!("meltwatch ", env!("CARGO_PKG_VERSION"));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) " · " (self.subject) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header { div {
                        h1 { (self.title) }
                        p { (self.subject) }
                        nav {
                            @for (n, heading) in self.sections.iter().enumerate() { a href={ "#s" (n) } { (heading) } }
                        }
                    } }
                    main {
                        (self.render_header())
                        (PreEscaped(&self.body))
                        h2 { "How this was made" }
                        dl.settings {
                            div { dt { "version" } dd { (version) } }
                            @for (name, value) in &self.settings { div { dt { (name) } dd { (value) } } }
                        }
                    }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        };
        page.into_string()
    }

    fn render_header(&self) -> Markup {
        let (verdict, text) = &self.verdict;
        let (class, word) = match verdict {
            Some(Verdict::Normal) => ("normal", "Normal"),
            Some(Verdict::Anomalous) => ("anomalous", "Anomalous"),
            Some(Verdict::NotAssessed) => ("unassessed", "Not assessed"),
            None => ("measured", "Result"),
        };
        html! {
            section class={ "verdict " (class) } {
                b { (word) }
                p { (text) }
                @if !self.not_assessed.is_empty() {
                    div.gaps { b { "Not assessed" } ul { @for gap in &self.not_assessed { li { (gap) } } } }
                } @else if *verdict != Some(Verdict::NotAssessed) {
                    small { "Everything was assessed." }
                }
            }
            dl.figures { @for (name, value) in &self.figures { div { dt { (name) } dd { (value) } } } }
        }
    }

    fn append(&mut self, markup: Markup) -> &mut Self {
        self.body.push_str(&markup.0);
        self
    }

    fn record(&mut self, name: &str, value: Value) {
        let cell = match value {
            Value::Null => return,
            Value::Object(fields) => {
                for (field, value) in fields {
                    self.record(format!("{name} {}", field.replace('_', " ")).trim_start(), value);
                }
                return;
            }
            Value::String(text) => text.into(),
            // Through f32, so that 0.1 is not recorded as 0.10000000149.
            Value::Number(number) if number.is_f64() => {
                number.as_f64().map(|v| (v as f32).to_string()).into()
            }
            other => other.to_string().into(),
        };
        self.settings.push((name.into(), cell));
    }
}

/// Names beside their colours, below a picture.
pub(crate) fn legend(keys: &[(String, Colour)]) -> Markup {
    html! { @for (name, colour) in keys { span.key { i style={ "background:" (colour) } {} (name) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdict_and_gaps_precede_sections() {
        let mut page = Page::new("Layers", "build");
        page.settings(&serde_json::json!({"pixel_size": 0.1f32, "model": null})).section("Parts");
        page.not_assessed("layer 11 is missing").verdict(Verdict::NotAssessed, "No anomalies");
        let html = page.html();
        let order = ["No anomalies", "layer 11 is missing", "<h2", "<dt>pixel size</dt><dd>0.1</dd>"];
        assert!(order.map(|text| html.find(text).expect(text)).is_sorted());
        assert!(!html.contains("Everything was assessed") && !html.contains("<dt>model"));
    }
}
