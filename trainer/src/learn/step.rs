//! The gradient of one batch. Its shards run on a thread each, which suits these small
//! convolutions better than splitting every one of them over the cores.

use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tomatobot::detect::{BBox, anchors};

use super::{loss, targets};
use crate::data::{Sample, Sampler};
use crate::network::{Forward, Network, Weights, contenders, is_statistic, moved_anchors, pixel_batch, proposals};
use crate::recipe::Recipe;

const STEPS_PER_SIDE: u64 = 10;

/// The crops of one thread, and the generator that goes on to choose its proposals.
pub struct Shard {
    number: usize,
    samples: Vec<Sample>,
    rng: ChaCha8Rng,
}

pub struct Stepper<'a> {
    network: &'a Network,
    sampler: Sampler<'a>,
    recipe: &'a Recipe,
    threads: usize,
}

impl<'a> Stepper<'a> {
    pub fn new(network: &'a Network, sampler: Sampler<'a>, recipe: &'a Recipe, threads: usize) -> Self {
        Self { network, sampler, recipe, threads }
    }

    /// Batch number `step`, which depends on the seed and on nothing before it.
    pub fn batch(&self, step: u64) -> Result<Vec<Shard>> {
        let training = &self.recipe.training;
        let draw = |number: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(training.seed);
            rng.set_stream(step * training.shards as u64 + number as u64);
            let samples = self.sampler.draw(training.crops_per_shard, self.crop_side(step), &mut rng)?;
            Ok(Shard { number, samples, rng })
        };
        (0..training.shards).map(draw).collect()
    }

    /// A batch's mean loss and gradients.
    pub fn gradients(&self, weights: &Weights, batch: &[Shard]) -> Result<(f64, Weights)> {
        let mut results = Vec::new();
        for wave in batch.chunks(self.threads) {
            std::thread::scope(|scope| {
                let mut workers = Vec::new();
                for shard in wave {
                    let own = weights.map(|name, tensor| match (is_statistic(name), shard.number) {
                        // Only the first shard's statistics are kept, so the threads never race.
                        (true, 0) => tensor.shallow_clone(),
                        (true, _) => tensor.copy(),
                        (false, _) => tensor.detach().set_requires_grad(true),
                    });
                    workers.push(scope.spawn(move || self.shard(&own, shard)));
                }
                results.extend(
                    workers.into_iter().map(|w| w.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
                );
            });
        }
        let add = |(a, sum): (f64, Weights), (b, more): (f64, Weights)| (a + b, sum.map(|name, g| g + &more.0[name]));
        let results = results.into_iter().collect::<Result<Vec<_>>>()?;
        let (loss, gradients) = results.into_iter().reduce(add).context("a batch needs a shard")?;
        ensure!(loss.is_finite(), "the loss became {loss}: lower the learning rate");
        Ok((loss, gradients))
    }

    /// Multi-scale training: every few steps another side, the same for all shards.
    fn crop_side(&self, step: u64) -> u32 {
        let sides = &self.recipe.augment.crop_sides;
        sides[ChaCha8Rng::seed_from_u64(step / STEPS_PER_SIDE).random_range(0..sides.len())]
    }

    fn shard(&self, weights: &Weights, Shard { samples, rng, .. }: &Shard) -> Result<(f64, Weights)> {
        let (network, training, mut rng) = (self.network, &self.recipe.training, rng.clone());
        let side = samples[0].image.width();
        tch::set_num_threads((self.threads / training.shards).max(1) as i32);

        let forward = Forward::training(network, weights);
        let maps = forward.maps(&pixel_batch(samples.iter().map(|sample| &sample.image)));
        let outputs = forward.anchor_outputs(&maps);
        let anchors = anchors::grid(&network.shape.anchors, (side, side));
        let values = Vec::<f32>::try_from(outputs.detach().view([-1]))?;
        let values: Vec<_> = values.chunks(anchors.len() * network.anchor_values).collect();
        let moved: Vec<_> = values.iter().map(|values| moved_anchors(network, &anchors, values)).collect();
        let mut loss = loss::anchor_loss(network, &outputs, &anchors, &moved, samples);
        if let Some(head) = &network.roi_head {
            let propose = |image: usize| {
                let all = contenders(network, &moved[image], values[image], &BBox::of_image((side, side)));
                let best = proposals(&all, training.rois_per_crop);
                targets::training_proposals(&best, &samples[image], training.rois_per_crop, &mut rng)
            };
            let boxes: Vec<_> = (0..samples.len()).map(propose).collect();
            let [logits, deltas] = forward.head(head, &maps, &boxes);
            loss += loss::head_loss(&logits, &deltas, &boxes, samples);
        }
        drop(maps);
        let loss = loss / training.shards as f64;
        loss.f_backward()?;
        let gradients = weights
            .0
            .iter()
            .filter(|(_, tensor)| tensor.requires_grad())
            .map(|(name, tensor)| (name.clone(), tensor.grad()));
        Ok((loss.double_value(&[]), Weights(gradients.filter(|(_, gradient)| gradient.defined()).collect())))
    }
}
