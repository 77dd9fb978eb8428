//! COCO, one file for many photos, and LabelMe, a file for each.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Entry, Format};
use crate::data::Label;

pub fn parse(text: &str, path: &Path) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Keys {
        shapes: Option<IgnoredAny>,
        annotations: Option<IgnoredAny>,
    }
    let entries = match serde_json::from_str(text)? {
        Keys { shapes: Some(_), .. } => vec![label_me(serde_json::from_str(text)?, path)?],
        Keys { annotations: Some(_), .. } => coco(serde_json::from_str(text)?, path)?,
        _ => Vec::new(),
    };
    let mut corners = entries.iter().flat_map(|entry| &entry.labels).flat_map(|label| <[f32; 4]>::from(label.bbox));
    ensure!(corners.all(f32::is_finite), "a coordinate is too large");
    Ok(entries)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LabelMe {
    shapes: Vec<Shape>,
    image_width: Option<f32>,
    image_height: Option<f32>,
}

#[derive(Deserialize)]
struct Shape {
    label: String,
    points: Vec<[f32; 2]>,
    shape_type: Option<String>,
}

fn label_me(file: LabelMe, path: &Path) -> Result<Entry> {
    let label = |Shape { label, points, shape_type }| match (shape_type.as_deref().unwrap_or("polygon"), &points[..]) {
        ("polygon", [_, _, _, ..]) => Ok(Label::outlined(&label, points)),
        ("rectangle" | "mask" | "rotation" | "oriented_rectangle", [_, _, ..]) => Ok(Label::around(&label, &points)),
        ("circle", &[[x, y], [rim_x, rim_y]]) => {
            let radius = (rim_x - x).hypot(rim_y - y);
            Ok(Label::around(&label, &[[x - radius, y - radius], [x + radius, y + radius]]))
        }
        (kind, _) => bail!("the {kind} {label:?} of {} points encloses nothing", points.len()),
    };
    // Key points and lines, such as stems, are not objects.
    let encloses =
        |shape: &Shape| !matches!(shape.shape_type.as_deref(), Some("point" | "points" | "line" | "linestrip"));
    let labels = file.shapes.into_iter().filter(encloses).map(label).collect::<Result<_>>()?;
    Ok(Entry::new(Format::LabelMe, path, [file.image_width, file.image_height].map(Option::unwrap_or_default), labels))
}

#[derive(Deserialize)]
struct Coco {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

/// A number of any size, or text.
type Id = serde_json::Value;

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<f32>,
    height: Option<f32>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: String,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    category_id: Id,
    bbox: [f32; 4],
    segmentation: Option<Segmentation>,
    #[serde(default)]
    iscrowd: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Segmentation {
    Polygons(Vec<Vec<f32>>),
    RunLengths(IgnoredAny),
}

fn coco(file: Coco, path: &Path) -> Result<Vec<Entry>> {
    let names: HashMap<_, _> = file.categories.iter().map(|category| (&category.id, &category.name)).collect();
    let mut labels: HashMap<_, _> = file.images.iter().map(|image| (&image.id, Vec::new())).collect();
    ensure!(labels.len() == file.images.len(), "two images have the same id");
    for Annotation { image_id, category_id, bbox: [x, y, width, height], segmentation, iscrowd } in &file.annotations {
        let class = names.get(category_id).with_context(|| format!("no category has the id {category_id}"))?;
        let mut label = Label::boxed(class, [*x, *y, x + width, y + height].into());
        if let Some(Segmentation::Polygons(polygons)) = segmentation {
            label.outline =
                polygons.iter().filter(|flat| flat.len() >= 6).map(|flat| flat.as_chunks().0.to_vec()).collect();
        }
        let of_image = labels.get_mut(image_id).with_context(|| format!("no image has the id {image_id}"))?;
        // A crowd's box holds many objects.
        of_image.extend((*iscrowd != 1 && *iscrowd != true).then_some(label));
    }
    let entry = |image: &Image| {
        let size = [image.width, image.height].map(Option::unwrap_or_default);
        Entry::new(
            Format::Coco,
            &path.with_file_name(image.file_name.replace('\\', "/")),
            size,
            labels.remove(&image.id).unwrap_or_default(),
        )
    };
    Ok(file.images.iter().map(entry).collect())
}
