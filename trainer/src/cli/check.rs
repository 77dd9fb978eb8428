//! `check` and `anchors`: what is in a data set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Data, FOR_TRAINING};
use crate::data::{self, DataSet, Split};
use crate::pictures::contact_sheet;
use crate::recipe::Recipe;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    data: Data,
    /// Where to write a picture of sample photos with their labels
    #[arg(long, value_name = "FILE", default_value = "contact-sheet.jpg")]
    sheet: PathBuf,
    /// Also name the photos with several boxes in which this model sees nothing
    #[arg(long, value_name = "MODEL")]
    screen: Option<String>,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let mut set = DataSet::read(&self.data.data, &self.data.renames)?;
        if let Some(model) = &self.screen {
            set.problems.extend(data::screen(&mut set.photos.clone(), model, Default::default())?);
        }
        for split in [Split::Training, Split::Validation, Split::Test] {
            let photos = set.only(split);
            let mut counts = BTreeMap::<_, usize>::new();
            photos
                .iter()
                .flat_map(|photo| &photo.labels)
                .for_each(|label| *counts.entry(&label.class).or_default() += 1);
            if !photos.is_empty() {
                let empty = photos.iter().filter(|photo| photo.labels.is_empty()).count();
                println!("{split:?}: {} photos, {empty} of them without objects", photos.len());
                counts.iter().for_each(|(class, count)| println!("  {count:7} {class}"));
            }
        }
        let copies = data::copies_across_splits(&set.photos)?;
        set.problems.iter().for_each(|problem| println!("{problem}"));
        copies.iter().for_each(|[one, other]| {
            println!("{} looks like a copy of {}, in another split", other.display(), one.display())
        });
        println!(
            "{} problems, {} copies across splits, {} photos without a label file",
            set.problems.len(),
            copies.len(),
            set.unlabelled
        );
        ensure!(!set.photos.is_empty(), "{} holds no labelled photo", self.data.data.display());
        contact_sheet(&set.photos)?
            .save(&self.sheet)
            .with_context(|| format!("cannot write {}", self.sheet.display()))?;
        println!("contact sheet: {}", self.sheet.display());
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Anchors {
    #[command(flatten)]
    data: Data,
    /// organs, organs-large, diseases, or a TOML file
    #[arg(long, default_value = "organs")]
    recipe: String,
}

impl Anchors {
    pub fn run(self) -> Result<()> {
        let mut network = Recipe::load(&self.recipe)?.network;
        network.anchors = None;
        for level in data::anchor_levels(&self.data.open()?.first_of(FOR_TRAINING), &network) {
            println!("stride {}: {:.0?}", level.stride, level.sizes);
        }
        Ok(())
    }
}
