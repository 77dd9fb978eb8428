//! Pascal VOC: an XML file for each photo.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};
use tomatobot::text::number;

use super::{Entry, Format};
use crate::data::Label;

/// The photo goes by the label file's own name, as `<filename>` is often stale.
pub fn parse(xml: &str, path: &Path) -> Result<Entry> {
    let document = Document::parse(xml.trim_start())?;
    let root = document.root_element();
    ensure!(root.has_tag_name("annotation"), "the root element is not Pascal VOC's <annotation>");
    let size = ["width", "height"].map(|side| child(root, "size").and_then(|size| value(size, side)).unwrap_or(0.0));
    let source = child(root, "source").and_then(|source| text(source, "database")).unwrap_or_default().into();
    let labels = root.children().filter(|node| node.has_tag_name("object")).map(label).collect::<Result<_>>()?;
    Ok(Entry { source, ..Entry::new(Format::Voc, path, size, labels) })
}

fn label(object: Node) -> Result<Label> {
    let corner = |name| value(child(object, "bndbox")?, name);
    Ok(Label::around(text(object, "name")?, &[[corner("xmin")?, corner("ymin")?], [corner("xmax")?, corner("ymax")?]]))
}

fn child<'a>(parent: Node<'a, 'a>, name: &str) -> Result<Node<'a, 'a>> {
    let found = parent.children().find(|node| node.has_tag_name(name));
    found.with_context(|| format!("<{}> has no <{name}>", parent.tag_name().name()))
}

fn text<'a>(parent: Node<'a, 'a>, name: &str) -> Result<&'a str> {
    let content = child(parent, name)?.text().map(str::trim).filter(|content| !content.is_empty());
    content.with_context(|| format!("<{name}> is empty"))
}

fn value(parent: Node, name: &str) -> Result<f32> {
    Ok(number(text(parent, name)?).with_context(|| format!("<{name}>"))? as f32)
}
