//! Starts a network from an exported model, whose classes may differ.

use anyhow::Result;
use tch::Tensor;

use crate::export::StoredModel;
use crate::network::{Network, Weights};
use crate::recipe::Recipe;

/// An exported model has its normalisation folded in, so nothing absorbs a large step.
const LEARNING_RATE: f64 = 1.5e-4;

/// The model's own network, trained as `asked` says, or else gently by its own recipe.
pub fn recipe(original: &Recipe, asked: Option<Recipe>) -> Recipe {
    let mut recipe = asked.unwrap_or_else(|| {
        let mut gentle = original.clone();
        gentle.training.learning_rate = LEARNING_RATE;
        // The model's weights have had it applied.
        gentle.export.temperature = None;
        gentle
    });
    recipe.network = original.network.clone();
    recipe.network.fixed_norm = true;
    recipe
}

/// Copies the model into fresh weights. Outputs are matched by class name, and those of new classes stay fresh.
pub fn inherit(weights: &Weights, network: &Network, model: &StoredModel) -> Result<()> {
    let (old, new) = (&model.origin.shape, &network.shape);
    let old_values = Network::new(&model.origin.recipe.network, old.clone()).anchor_values;
    let classes: Vec<_> = new.classes.iter().map(|name| old.classes.iter().position(|known| known == name)).collect();
    // Objects of a new kind are best proposed by what found the most kinds before.
    let broadest = (0..old.group_count()).max_by_key(|&group| old.groups.iter().filter(|&&g| g == group).count());
    let group = |group| {
        let known = classes
            .iter()
            .zip(&new.groups)
            .filter(|&(_, &g)| g == group)
            .filter_map(|(class, _)| class.map(|c| old.groups[c]));
        known.max_by_key(|&group| Some(group) == broadest).or(broadest)
    };
    let objectness = (0..new.group_count()).map(|g| group(g).map(|g| 4 + g));
    let class_logits = classes.iter().map(|class| class.map(|c| 4 + old.group_count() + c));
    let of_anchor: Vec<_> =
        (0..4).map(Some).chain(objectness).chain(class_logits).take(network.anchor_values).collect();

    let copy = |layer: &str, bias_layer: &str, gain: f64, rows: Option<Vec<Option<usize>>>| -> Result<()> {
        for (mut target, part) in [(weights.get(layer, "weight"), "weight"), (weights.get(bias_layer, "bias"), "bias")]
            .map(|(t, p)| (t.shallow_clone(), p))
        {
            let stored: Tensor = model.tensor(&format!("{layer}.{part}"))? / gain;
            let Some(rows) = &rows else {
                target.f_copy_(&stored)?;
                continue;
            };
            for (row, source) in rows.iter().enumerate().filter_map(|(row, source)| Some((row, (*source)?))) {
                target.get(row as i64).f_copy_(&stored.f_get(source as i64)?.f_view_as(&target.get(0))?)?;
            }
        }
        Ok(())
    };
    for (id, _, conv) in network.graph.convs() {
        let anchors = 0..conv.outputs as usize / network.anchor_values;
        let rows = anchors.flat_map(|anchor| of_anchor.iter().map(move |row| row.map(|row| anchor * old_values + row)));
        copy(
            &conv.name,
            conv.norm.as_ref().unwrap_or(&conv.name),
            1.0,
            network.anchor_maps.contains(&id).then(|| rows.collect()),
        )?;
    }
    let with_background: Vec<_> = classes.iter().copied().chain([Some(old.classes.len())]).collect();
    if let Some(head) = &network.roi_head {
        for dense in head.layers() {
            copy(
                &dense.name,
                &dense.name,
                dense.gain,
                (dense.name == head.classifier.name).then(|| with_background.clone()),
            )?;
        }
    }
    Ok(())
}
