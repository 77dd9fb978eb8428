//! The frame around every HTML report.

use minijinja::value::Serde;
use minijinja::{Environment, Error, UndefinedBehavior};
use serde::Serialize;

use super::draw::class_colour;

/// Fills a template that extends `page.html`. Every value is escaped, so names from users' files stay text.
pub fn render_page(template: &str, values: impl Serialize) -> Result<String, Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .add_filter("fixed", |value: Option<f64>, digits: usize| value.map_or("-".into(), |v| format!("{v:.digits$}")));
    environment.add_filter("colour", |class: &str| {
        let [r, g, b] = class_colour(class);
        format!("#{r:02x}{g:02x}{b:02x}")
    });
    environment.add_template("page.html", include_str!("page.html"))?;
    environment.render_named_str("report.html", template, Serde(values))
}
