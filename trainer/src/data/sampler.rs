//! Draws training crops: which photos, where in them, and what their labels allow.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::Result;
use image::RgbImage;
use rand::Rng;
use rand::distr::{Distribution, weighted::WeightedIndex};
use tomatobot::detect::BBox;
use tomatobot::photo;

use super::LabelledPhoto;
use super::crop::View;
use super::equalise::equalise;
use super::foreground::keep_foreground;
use super::paste::paste;
use crate::recipe::{Recipe, Source};

/// The share of tiles that are placed at random instead of on an object, to show plain background.
const BACKGROUND_TILES: f64 = 0.2;
/// An object that a tile cuts to less than this is neither rewarded nor punished.
const MIN_VISIBLE: f32 = 0.3;
const MIN_SIDE_PIXELS: f32 = 5.0;

/// An object in a crop.
#[derive(Clone, Debug)]
pub struct Truth {
    pub bbox: BBox,
    /// For each class, whether the label allows it.
    pub classes: Vec<bool>,
    /// A teacher's probability for each class, or nothing.
    pub opinion: Vec<f32>,
}

pub struct Sample {
    pub image: RgbImage,
    pub objects: Vec<Truth>,
    pub ignored: Vec<BBox>,
    /// For each class, whether all its objects have boxes.
    pub boxed: Vec<bool>,
}

pub struct Sampler<'a> {
    photos: &'a [LabelledPhoto],
    recipe: &'a Recipe,
    classes: &'a [String],
    sources: Vec<Source>,
    any_photo: WeightedIndex<f64>,
    /// A mosaic takes its tiles from photos that box the same classes, so one mask fits the crop.
    alike_photos: HashMap<Vec<bool>, WeightedIndex<f64>>,
    class_counts: HashMap<&'a str, f64>,
}

fn boxed(source: &Source, classes: &[String]) -> Vec<bool> {
    classes.iter().map(|class| source.boxes(class)).collect()
}

impl<'a> Sampler<'a> {
    pub fn new(photos: &'a [LabelledPhoto], recipe: &'a Recipe, classes: &'a [String]) -> Result<Self> {
        let sources: Vec<_> = photos.iter().map(|photo| recipe.source(&photo.source)).collect();
        let mut alike_photos = HashMap::new();
        for mask in sources.iter().map(|source| boxed(source, classes)) {
            if let Entry::Vacant(entry) = alike_photos.entry(mask.clone()) {
                let weights = sources.iter().map(|s| if boxed(s, classes) == mask { s.weight } else { 0.0 });
                entry.insert(WeightedIndex::new(weights)?);
            }
        }
        let mut class_counts = HashMap::new();
        for label in photos.iter().flat_map(|photo| &photo.labels) {
            *class_counts.entry(label.class.as_str()).or_default() += 1.0;
        }
        let any_photo = WeightedIndex::new(sources.iter().map(|source| source.weight))?;
        Ok(Self { photos, recipe, classes, sources, any_photo, alike_photos, class_counts })
    }

    pub fn draw(&self, side: u32, rng: &mut impl Rng) -> Result<Sample> {
        let mut sample = Sample {
            image: RgbImage::new(side, side),
            objects: Vec::new(),
            ignored: Vec::new(),
            boxed: boxed(&self.sources[self.any_photo.sample(rng)], self.classes),
        };
        let tiles = if rng.random_bool(self.recipe.augment.mosaic) {
            let [x, y] = [(); 2].map(|()| rng.random_range(side / 4..side * 3 / 4) as f32);
            let end = side as f32;
            [[0.0, 0.0, x, y], [x, 0.0, end, y], [0.0, y, x, end], [x, y, end, end]].map(BBox::from).to_vec()
        } else {
            vec![BBox::of_image((side, side))]
        };
        for tile in tiles {
            let index = self.alike_photos[&sample.boxed].sample(rng);
            self.fill(&mut sample, &tile, index, rng)?;
        }
        (0..self.recipe.augment.pastes).for_each(|_| paste(&mut sample, rng));
        Ok(sample)
    }

    fn fill(&self, sample: &mut Sample, tile: &BBox, index: usize, rng: &mut impl Rng) -> Result<()> {
        let photo = &self.photos[index];
        let from = self.point_of_interest(photo, rng);
        let to = point_within(tile, 0.35, rng);
        let augment = &self.recipe.augment;
        // A larger crop shows the same scene larger.
        let zoom = (sample.image.width() * augment.crop_sides.len() as u32) as f32
            / augment.crop_sides.iter().sum::<u32>() as f32;
        let view = View::random(rng, augment, zoom * photo.scale_to(self.recipe.network.long_side), from, to);
        let mut pixels = photo::open(&photo.path)?.into_rgb8();
        if rng.random_bool(augment.equalise) {
            equalise(&mut pixels);
        }
        if rng.random_bool(augment.foreground) {
            keep_foreground(&mut pixels, &photo.labels);
        }
        view.paint(&pixels, &mut sample.image, tile);
        for label in &photo.labels {
            let whole = view.map(&label.bbox);
            let bbox = whole.clipped_to(tile);
            if bbox.area() >= MIN_VISIBLE * whole.area() && bbox.size().iter().all(|&side| side >= MIN_SIDE_PIXELS) {
                let classes = self.classes.iter().map(|class| self.sources[index].allows(&label.class, class));
                sample.objects.push(Truth { bbox, classes: classes.collect(), opinion: label.opinion.clone() });
            } else if bbox.area() > 0.0 {
                sample.ignored.push(bbox);
            }
        }
        Ok(())
    }

    /// Usually the centre of an object, with rare classes favoured.
    fn point_of_interest(&self, photo: &LabelledPhoto, rng: &mut impl Rng) -> [f32; 2] {
        let rarity = photo.labels.iter().map(|label| self.class_counts[label.class.as_str()].sqrt().recip());
        match WeightedIndex::new(rarity) {
            Ok(labels) if !rng.random_bool(BACKGROUND_TILES) => photo.labels[labels.sample(rng)].bbox.centre(),
            _ => point_within(&BBox::of_image(photo.size), 0.35, rng),
        }
    }
}

/// A point at most `reach` of the box's size from its centre.
fn point_within(bbox: &BBox, reach: f32, rng: &mut impl Rng) -> [f32; 2] {
    [0, 1].map(|axis| bbox.centre()[axis] + bbox.size()[axis] * rng.random_range(-reach..reach))
}
