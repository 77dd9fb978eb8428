//! Draws training crops: which photos, where in them, and what their labels allow.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};

use anyhow::Result;
use image::RgbImage;
use rand::RngExt;
use rand::distr::{Distribution, weighted::WeightedIndex};
use rand::seq::{IteratorRandom, SliceRandom};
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

    /// This many crops. Decoding a photo costs more than painting a crop, so a mosaic's further tiles come from the
    /// photos that the other crops have opened.
    pub fn draw(&self, count: usize, side: u32, rng: &mut impl RngExt) -> Result<Vec<Sample>> {
        let firsts: Vec<_> = (0..count).map(|_| self.any_photo.sample(rng)).collect();
        let mut opened = BTreeMap::new();
        firsts.iter().try_for_each(|&index| self.open(index, &mut opened))?;
        firsts.into_iter().map(|first| self.crop(first, side, &mut opened, rng)).collect()
    }

    fn open(&self, index: usize, opened: &mut BTreeMap<usize, RgbImage>) -> Result<()> {
        opened.insert(index, photo::open(&self.photos[index].path)?.into_rgb8());
        Ok(())
    }

    fn crop(
        &self,
        first: usize,
        side: u32,
        opened: &mut BTreeMap<usize, RgbImage>,
        rng: &mut impl RngExt,
    ) -> Result<Sample> {
        let mut sample = Sample {
            image: RgbImage::new(side, side),
            objects: Vec::new(),
            ignored: Vec::new(),
            boxed: boxed(&self.sources[first], self.classes),
        };
        let mut tiles = if rng.random_bool(self.recipe.augment.mosaic) {
            let [x, y] = [(); 2].map(|()| rng.random_range(side / 4..side * 3 / 4) as f32);
            let end = side as f32;
            [[0.0, 0.0, x, y], [x, 0.0, end, y], [0.0, y, x, end], [x, y, end, end]].map(BBox::from).to_vec()
        } else {
            vec![BBox::of_image((side, side))]
        };
        let is_alike = |&index: &usize| index != first && boxed(&self.sources[index], self.classes) == sample.boxed;
        let mut chosen = opened.keys().copied().filter(is_alike).sample(rng, tiles.len() - 1);
        chosen.push(first);
        while chosen.len() < tiles.len() {
            let another = self.alike_photos[&sample.boxed].sample(rng);
            self.open(another, opened)?;
            chosen.push(another);
        }
        tiles.shuffle(rng);
        for (tile, index) in tiles.iter().zip(chosen) {
            self.fill(&mut sample, tile, index, &opened[&index], rng);
        }
        (0..self.recipe.augment.pastes).for_each(|_| paste(&mut sample, rng));
        Ok(sample)
    }

    fn fill(&self, sample: &mut Sample, tile: &BBox, index: usize, pixels: &RgbImage, rng: &mut impl RngExt) {
        let photo = &self.photos[index];
        let from = self.point_of_interest(photo, rng);
        let to = point_within(tile, 0.35, rng);
        let augment = &self.recipe.augment;
        // A larger crop shows the same scene larger.
        let zoom = (sample.image.width() * augment.crop_sides.len() as u32) as f32
            / augment.crop_sides.iter().sum::<u32>() as f32;
        let view = View::random(rng, augment, zoom * photo.scale_to(self.recipe.network.long_side), from, to);
        let mut pixels = Cow::Borrowed(pixels);
        if rng.random_bool(augment.equalise) {
            equalise(pixels.to_mut());
        }
        if rng.random_bool(augment.foreground) {
            keep_foreground(pixels.to_mut(), &photo.labels);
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
    }

    /// Usually the centre of an object, with rare classes favoured.
    fn point_of_interest(&self, photo: &LabelledPhoto, rng: &mut impl RngExt) -> [f32; 2] {
        let rarity = photo.labels.iter().map(|label| self.class_counts[label.class.as_str()].sqrt().recip());
        match WeightedIndex::new(rarity) {
            Ok(labels) if !rng.random_bool(BACKGROUND_TILES) => photo.labels[labels.sample(rng)].bbox.centre(),
            _ => point_within(&BBox::of_image(photo.size), 0.35, rng),
        }
    }
}

/// A point at most `reach` of the box's size from its centre.
fn point_within(bbox: &BBox, reach: f32, rng: &mut impl RngExt) -> [f32; 2] {
    [0, 1].map(|axis| bbox.centre()[axis] + bbox.size()[axis] * rng.random_range(-reach..reach))
}
