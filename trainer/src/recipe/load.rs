//! Reads a recipe and those it extends, and refuses values that cannot work.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use toml::{Table, Value};

use super::Recipe;
use crate::network::SIDE_MULTIPLE;

const BUILT_IN: [(&str, &str); 3] = [
    ("organs", include_str!("../../recipes/organs.toml")),
    ("organs-large", include_str!("../../recipes/organs-large.toml")),
    ("diseases", include_str!("../../recipes/diseases.toml")),
];
const MAX_EXTENDS: usize = 16;

impl Recipe {
    /// The built-in recipe with this name, or else the file at this path.
    pub fn load(recipe: &str) -> Result<Self> {
        let read = || -> Result<Self> {
            let parsed = table(recipe, Path::new(""), 0)?.try_into::<Self>();
            let recipe = parsed.map_err(|error| anyhow!("{}", error.to_string().trim().replace('\n', " ")))?;
            recipe.check().map(|()| recipe)
        };
        read().with_context(|| format!("cannot use the recipe {recipe}"))
    }

    pub fn check(&self) -> Result<()> {
        let Self { network, training, augment, export, sources } = self;
        let smallest = f64::from(2 * SIDE_MULTIPLE);
        let [low_scale, high_scale] = augment.scale.unwrap_or([1.0; 2]).map(f64::from);
        let mut ranges = vec![
            ("neck_channels", network.neck_channels as f64, 8.0, 1024.0),
            ("anchors_per_level", network.anchors_per_level as f64, 1.0, 16.0),
            ("long_side", f64::from(network.long_side), smallest, 4096.0),
            ("steps", training.steps as f64, 1.0, 1e9),
            ("shards", training.shards as f64, 1.0, 256.0),
            ("crops_per_shard", training.crops_per_shard as f64, 2.0, 256.0),
            ("rois_per_crop", training.rois_per_crop as f64, 8.0, 1024.0),
            ("learning_rate", training.learning_rate, 1e-9, 1.0),
            ("backbone_rate", training.backbone_rate, 0.0, 10.0),
            ("weight_decay", training.weight_decay, 0.0, 1.0),
            ("the length of crop_sides", augment.crop_sides.len() as f64, 1.0, 64.0),
            ("mosaic", augment.mosaic, 0.0, 1.0),
            ("scale[0]", low_scale, 0.05, 20.0),
            ("scale[1]", high_scale, low_scale, 20.0),
            ("stretch", f64::from(augment.stretch), 0.0, 1.0),
            ("rotation_degrees", f64::from(augment.rotation_degrees), 0.0, 180.0),
            ("colour", f64::from(augment.colour), 0.0, 1.0),
            ("temperature", export.temperature.unwrap_or(1.0), 0.1, 10.0),
            ("equalise", augment.equalise, 0.0, 1.0),
            ("foreground", augment.foreground, 0.0, 1.0),
        ];
        if let Some(head) = network.roi_head {
            ranges.push(("bins", head.bins as f64, 1.0, 14.0));
            ranges.push(("width", head.width as f64, 8.0, 4096.0));
            ranges.push(("proposals", head.proposals as f64, 1.0, 1000.0));
        }
        ranges.extend(augment.crop_sides.iter().map(|&side| ("a crop side", f64::from(side), smallest, 2048.0)));
        ranges.extend(
            network.anchors.iter().flatten().flatten().map(|&side| ("an anchor side", f64::from(side), 1.0, 4096.0)),
        );
        ranges.extend(export.limits.iter().map(|limit| ("share", limit.share, 0.0, 1.0)));
        ranges.extend(sources.values().map(|source| ("weight", source.weight, 1e-6, 1e6)));
        for (key, value, low, high) in ranges {
            ensure!((low..=high).contains(&value), "{key} is {value}, outside {low} to {high}");
        }
        let (sides, strides, offered) = (&augment.crop_sides, &network.strides, network.backbone.strides());
        ensure!(
            sides.iter().all(|side| side % SIDE_MULTIPLE == 0),
            "crop_sides {sides:?} must be multiples of {SIDE_MULTIPLE}"
        );
        let is_run = !strides.is_empty() && offered.windows(strides.len()).any(|run| run == strides);
        ensure!(is_run, "strides {strides:?} must be consecutive ones of this backbone's {offered:?}");
        let needed = strides.len() * network.anchors_per_level;
        ensure!(network.anchors.as_ref().is_none_or(|sizes| sizes.len() == needed), "anchors must list {needed} sizes");
        Ok(())
    }
}

fn table(name: &str, folder: &Path, depth: usize) -> Result<Table> {
    ensure!(depth <= MAX_EXTENDS, "it extends itself, or more than {MAX_EXTENDS} others");
    let path = folder.join(name);
    let text = match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
        Some((_, text)) => (*text).to_owned(),
        None => tomatobot::text::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut own: Table = toml::from_str(&text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow!("line {line} of {name}: {}", error.message())
    })?;
    let Some(base) = own.remove("extends") else { return Ok(own) };
    let mut base =
        table(base.as_str().context("extends must be a name in quotes")?, path.parent().unwrap_or(folder), depth + 1)?;
    for (section, values) in own {
        match (base.get_mut(&section), values) {
            (Some(Value::Table(inherited)), Value::Table(values)) => inherited.extend(values),
            (_, values) => _ = base.insert(section, values),
        }
    }
    Ok(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_inherits_what_it_does_not_set() {
        let (small, large) = (Recipe::load("organs").unwrap(), Recipe::load("organs-large").unwrap());
        assert_ne!(small.network.backbone, large.network.backbone);
        assert_eq!((small.network.long_side, small.sources), (large.network.long_side, large.sources));
    }

    #[test]
    fn bad_keys_and_values_are_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("own.toml");
        for (text, named) in [
            ("extends = 'organs'\n[augment]\nmosiac = 1", "mosiac"),
            ("extends = 'organs'\n[training]\nshards = 0", "shards is 0"),
            ("extends = 'organs'\n[network]\nstrides = [8, 32]", "consecutive"),
            ("extends = 'organs'\n[network", "line 2"),
            ("extends = 'own.toml'", "extends itself"),
        ] {
            std::fs::write(&path, text).unwrap();
            let error = format!("{:#}", Recipe::load(path.to_str().unwrap()).unwrap_err());
            assert!(error.contains(named), "{error}");
        }
    }
}
